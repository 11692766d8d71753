"""Searches of real services, each cut down to the trials that the test is about."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tomli_w
from support import EXAMPLES, service_run, start_cli, wait_for, write

import workbench as wb
from workbench.api.running import run_suite
from workbench.engine.interrupts import Interrupts

WORKER = """
import os, time, pika
from pika.exceptions import AMQPError, NackError
seen, connections = set(), 0
{setup}

def publish(name):
    properties = pika.BasicProperties(message_id=name, delivery_mode=2)
    channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], "", properties)

def on_message(_, method, properties, body):
    name, ack = properties.message_id, lambda: channel.basic_ack(method.delivery_tag)
    try:
        {work}
    except NackError:
        {on_nack}

while (connections := connections + 1) <= {connections}:
    try:
        channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"])).channel()
        {confirms}
        channel.basic_consume(os.environ["WORKBENCH_INPUT_QUEUE"], on_message)
        channel.start_consuming()
    except (AMQPError, OSError):
        pass
time.sleep(600)
"""
SOUND = {
    "setup": "",
    "work": "publish(name); ack()",
    "on_nack": "channel.basic_nack(method.delivery_tag)",
    "connections": 99,
    "confirms": "channel.confirm_delivery()",
}


def service(contract=(), **changes):
    write("worker.py", WORKER.format(**SOUND | changes))
    table = {
        "service": {"command": ["{python}", "worker.py"]},
        "contract": {"recover_within": "3s", **dict(contract)},
    }
    return write("service.toml", tomli_w.dumps(table))


@pytest.fixture
def search(shared):
    return lambda file, **options: run_suite(file, shared, Interrupts(), "runs", False, **options)


def names(suite):
    return [cause.name for cause in suite.causes]


@pytest.mark.parametrize(
    ("changes", "only", "cause"),
    [
        ({"confirms": "pass"}, "drop_publish before publish, among", "no_confirms"),
        ({"on_nack": "ack()"}, "nack_publish", "nack_ignored"),
        ({"work": "ack(); publish(name)"}, "service_kill after ack, among", "ack_before_publish"),
        (
            {"work": "name in seen or seen.add(name) or publish(name); ack()"},
            "reset before publish",
            "skipped_on_redelivery",
        ),
        ({"connections": 1}, "reset while idle", "never_reconnects"),
        ({"connections": 3}, "three times", "gives_up_reconnecting"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value and " " not in value else "",
)
def test_a_bug_gets_its_cause_and_a_file_that_shows_it_again(search, shared, changes, only, cause):
    suite = search(service(**changes), only=[only])
    assert (suite.verdict, names(suite)) == ("fail_contract", [cause]), str(suite)
    assert suite.causes[0].advice in " ".join(str(suite).split())
    assert service_run(shared, None, suite.causes[0].scenario).verdict == "fail_contract"


def test_a_sound_service_passes_side_by_side_and_says_what_was_left_out(search):
    suite = search(service(), only="nack_publish,drop_publish", skip="among others")
    assert (suite.verdict, suite.causes, suite.findings.why_in_turns) == ("pass", [], None), str(suite)
    data = suite.document().data
    assert (data["coverage"]["planned"], data["coverage"]["witnessed"], len(data["runs"])) == (2, 2, 3)
    assert {one["why"] for one in data["coverage"]["left_out"]} == {"--only", "--skip"}
    cases = ElementTree.fromstring(suite.junit()).findall("testsuite/testcase")
    assert [case.get("name") for case in cases if not len(case)] == [run.summary.scenario for run in suite]
    assert {run.folder for run in suite} <= {run.folder for run in wb.runs()}


def test_a_service_that_fails_with_no_fault_gets_no_trials(search):
    work = "publish(name); ack() if method.redelivered else channel.basic_nack(method.delivery_tag)"
    suite = search(service(work=work))
    assert (suite.verdict, names(suite), suite.coverage["planned"]) == (
        "fail_contract",
        ["requeues_done_work"],
        0,
    )


def test_an_accepted_cause_does_not_fail_and_the_others_do(search):
    file = service({"accept": {"nack_ignored": "our queues have no limit"}}, on_nack="ack()", connections=1)
    assert search(file, only="nack_publish").verdict == "pass_with_expected_degradation"
    assert search(file, only="nack_publish,reset while idle").verdict == "fail_contract"


def test_an_application_with_a_file_of_its_own_takes_turns_and_is_spared_variants(search):
    file = service(setup="state = open('state.db', 'a')", connections=1)
    suite = search(file, only="reset before")
    assert "state.db" in suite.findings.why_in_turns
    assert (names(suite), suite.causes[0].trials) == (["never_reconnects"], 2)
    assert any("take turns" in one["why"] for one in suite.coverage["left_out"])


def test_fail_fast_starts_no_more_trials(search):
    suite = search(
        service(setup="state = open('state.db', 'a')", connections=1), only="reset", fail_fast=True
    )
    assert (suite.verdict, suite.coverage["planned"]) == ("fail_contract", 1)


def test_a_dry_run_gives_the_plan_and_a_misspelt_choice_is_refused(search):
    suite = search(service(), dry_run=True)
    assert (len(suite.runs), len(suite.document().data["plan"]) >= 40) == (1, True)
    with pytest.raises(wb.InputError, match="did you mean 'poison'"):
        search(service(), only="poisen")


def test_a_trial_whose_fault_never_comes_is_tried_again_and_is_no_pass(search):
    # Only the two clean runs publish with confirms.
    setup = "starts = len(os.listdir('logs')); open(f'logs/{os.getpid()}', 'w').close()"
    Path("logs").mkdir()
    suite = search(
        service(setup=setup, confirms="starts >= 2 or channel.confirm_delivery()"),
        only="reset before confirm",
    )
    assert (suite.verdict, suite.coverage["planned"], suite.coverage["witnessed"]) == ("invalid_run", 1, 0)
    assert len(list(Path("logs").iterdir())) == 2 + 3


@pytest.mark.long
def test_trials_can_run_on_an_executor(search):
    with ThreadPoolExecutor(1) as executor:
        suite = search(
            service(on_nack="ack()"), only=["nack_publish before publish, among"], executor=executor
        )
    assert (names(suite), wb.open(suite.causes[0].run_dir).verdict) == (["nack_ignored"], "fail_contract")


@pytest.mark.long
def test_an_interrupt_keeps_what_has_finished():
    process = start_cli("suite", service(), "--json")
    try:
        wait_for(lambda: len(list(Path("runs").glob("*/*/summary.json"))) > 3, 240)
        process.send_signal(signal.SIGINT)
        output, said = process.communicate(timeout=120)
    finally:
        process.kill()
    result = json.loads(output)
    assert (result["verdict"], result["coverage"]["witnessed"] >= 2, "stopping" in said) == (
        "invalid_run",
        True,
        True,
    )
    assert "interrupted" in {one["why"] for one in result["coverage"]["left_out"]}


@pytest.mark.long
def test_the_careful_example_passes_its_whole_search_and_a_stale_acceptance_is_a_finding(search):
    suite = search(EXAMPLES / "service/careful.toml", contract={"accept": {"auto_ack": "it once had that"}})
    assert suite.coverage["witnessed"] == suite.coverage["planned"] >= 40, str(suite)
    assert ([run.reasons for run in suite if not run.passed], suite.verdict) == ([], "fail_contract")
    assert "accepts auto_ack" in suite.headline()[1][0]
    assert sum(path.stat().st_size for path in Path("runs").rglob("*")) < 30 << 20
