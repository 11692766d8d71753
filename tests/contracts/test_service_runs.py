from pathlib import Path

import pytest
from support import EXAMPLES, column, fired, small_run, write

import workbench as wb

SENDER = """
import json, os, pika

channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"])).channel()
channel.confirm_delivery()

def send(event):
    properties = pika.BasicProperties(message_id=event["id"], content_encoding="utf-8", delivery_mode=2)
    channel.basic_publish("", os.environ["WORKBENCH_INPUT_QUEUE"], json.dumps(event), properties)
    aside = json.dumps({"password": os.environ["WORKBENCH_AMQP_URL"].partition("@")[0].rpartition(":")[2]})
    channel.basic_publish("", "aside", aside, pika.BasicProperties(content_encoding="utf-8"))
"""
NAMES_ITSELF = """
import json, os, pika

channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"])).channel()
body = json.dumps({"source": "planted_service", "note": "x" * 110 + " planted_service"})
for delivery, given, _ in channel.consume(os.environ["WORKBENCH_INPUT_QUEUE"]):
    channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], body, given)
    channel.basic_ack(delivery.delivery_tag)
"""


@pytest.fixture
def run_briefly(run_service):
    return lambda **service: run_service([], messages=20, service=service)


def test_a_pact_from_pact_python_is_a_check_of_a_real_run(run_briefly, make, monkeypatch):
    monkeypatch.setenv("PACT_DO_NOT_TRACK", "true")
    from pact import Pact, match

    pact = Pact("ledger", "careful")
    message = pact.upon_receiving("a charge", "Async").with_body(
        {"charged": match.int(5)}, "application/json"
    )
    message.with_metadata({"routing_key": "workbench.output"})
    pact.write_file(".")
    path = Path("ledger-careful.json").resolve()
    run = run_briefly(pacts=[str(path)])
    assert (run.verdict, run.checks["pacts_honoured"].status) == ("pass", "held")
    verified = wb.verify_contracts(path, run="latest")
    # The canary's output is real traffic too.
    assert (verified.verdict, verified.checks["mismatch"].examined) == ("pass", run.counts["delivered"] + 1)
    path.unlink()
    assert run.judge().verdict == "pass"
    stricter = make.message({"charged": "5"}, {"$": {"match": "type"}}, "workbench.output")
    [found] = wb.verify_contracts(make.pact(stricter), run=run).findings
    assert (found.path, "publish 2 (input-" in found.message) == ("$.charged", True)


def test_a_broken_pact_fails_the_run_for_good(run_briefly, make):
    path = Path(make.pact(make.message({"refunded": 1}, key="workbench.output"))).resolve()
    run = run_briefly(pacts=str(path))
    path.unlink()
    assert (run.verdict, fired(run), run.judge().verdict) == (
        "fail_contract",
        {"pacts_honoured"},
        "fail_contract",
    )
    assert "at $.refunded" in run.reasons[0]


def test_a_hidden_password_breaks_no_pact_and_is_in_no_finding(run_briefly, make, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://planted_service:planted_service@localhost/db")
    rules = {"$.source": {"match": "regex", "regex": "^[a-z_]+$"}}
    pact = make.pact(make.message({"source": "a", "note": "short"}, rules, "workbench.output"))
    command = ["{python}", write("names_itself.py", NAMES_ITSELF)]
    run = run_briefly(folder=str(Path.cwd()), command=command, pacts=[str(pact)])
    assert column(run, "select path from pact_findings where severity = 'violation'") == ["$.note"]
    assert "planted" not in str(run.rows("from pact_findings") + run.rows("from published"))


@pytest.mark.parametrize("bound", [{"capture_messages": 5}, {"capture_bytes": 600}])
def test_traffic_past_the_bound_does_not_pass(run_briefly, bound):
    pact = EXAMPLES / "contracts/charged.json"
    run = run_briefly(pacts=[str(pact)], **bound)
    [kept], [missed] = (
        column(run, "select count(*) from published"),
        column(run, "select missed from capture"),
    )
    assert (0 < kept < 10, kept + missed) == (True, run.counts["delivered"] + 1)
    assert (run.verdict, "past the capture's bound" in run.reasons[0]) == ("invalid_run", True)
    assert [found.kind for found in wb.verify_contracts(pact, run=run).findings] == ["unread"]


def test_nothing_is_captured_unless_asked(run_briefly):
    run = run_briefly()
    assert (run.verdict, "pacts_honoured" in run.checks) == ("pass", False)
    assert column(
        run, "select count(*) from (select body from published union all select body from messages)"
    ) == [0]
    for without in (run, small_run(duration="1m")):
        with pytest.raises(wb.InputError, match="kept no messages"):
            wb.verify_contracts(EXAMPLES / "contracts/charged.json", run=without)


def test_a_pact_that_could_never_pass_is_refused_before_the_run(run_briefly, make):
    path = Path(make.pact(make.message({"a": 1}, {"$.a": {"match": "uuid"}}))).resolve()
    with pytest.raises(wb.InputError, match="cannot be verified"):
        run_briefly(pacts=[str(path)])
    with pytest.raises(wb.InputError, match=r"need a service\.command"):
        wb.run({"service": {"capture": True}})
    assert not Path("runs").exists()


def test_a_producer_is_captured_with_its_properties_and_findings_hide_passwords(run_briefly, make):
    write("sender.py", SENDER)
    headers = {"exchange": "", "contentEncoding": "utf-8"}
    message = make.message({"password": "none"}, key="aside", headers=headers)
    command = ["{python}", str(EXAMPLES / "service/careful.py")]
    run = run_briefly(
        folder=str(Path.cwd()), command=command, producer="sender:send", pacts=[str(make.pact(message))]
    )
    [found] = run.rows("select path, message from pact_findings where kind = 'mismatch'")
    assert (found["path"], 'found "***"' in found["message"]) == ("$.password", True)
