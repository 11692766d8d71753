"""Every kind of fault on a real RabbitMQ: a careful service survives it, and a broken one is caught."""

import pytest
from support import EXAMPLES, column, culprits, fired

from workbench.explore.launch import plan_run
from workbench.scenario.faults import PIPELINE_FAULTS, fault_kinds

NAIVE, REPORTED = EXAMPLES / "service/naive.toml", EXAMPLES / "reported"
STUCK = {"nothing_stuck", "recovery", "drained"}
IMPATIENT = {"contract": {"recover_within": "2s"}}
SURVIVED = {
    "reset": {"after": "publish", "nth": 3},
    "refuse": {"for": "1s"},
    "partition": {"for": "1s", "direction": "to_broker"},
    "half_open": {"for": "1s"},
    "latency": {"for": "1s", "connections": "consuming"},
    "bandwidth": {"for": "1s"},
    "lose_confirms": {"for": "500ms"},
    "broker_restart": {},
    "broker_kill": {},
    "leader_kill": {},
    "memory_alarm": {"for": "5s"},
    "close_connections": {},
    "queue_delete": {"for": "1s"},
    "unbind": {"for": "1s"},
    "rotate_credentials": {},
    "service_kill": {"after": "ack"},
    "service_freeze": {"for": "1s"},
    "rolling_deploy": {},
    "poison": {},
    "redeliver": {},
}


def test_no_kind_of_fault_is_left_out():
    kinds = fault_kinds().keys() - PIPELINE_FAULTS.keys()
    in_drills = (
        "poison_stream dead_letters_full migrate relay_kill neighbour_relay version_change version_mismatch"
        " database_reset database_restart database_kill database_latency"
    )
    assert kinds == {*SURVIVED, "child_kill", "oversized", *in_drills.split()}


def test_no_fault_that_would_touch_other_traffic_is_allowed_on_the_users_broker():
    subject = plan_run({"service": {"command": "true"}, "broker": "env:THEIRS"}, {}).subject
    refused = {kind for kind in fault_kinds() if "other traffic" in (subject.why_unsupported(kind) or "")}
    assert refused == {
        *("broker_restart", "broker_kill", "leader_kill", "memory_alarm"),
        *("close_connections", "rotate_credentials", "dead_letters_full"),
    }


@pytest.mark.parametrize("kind", SURVIVED)
def test_a_careful_service_survives(run_service, kind):
    options = {
        "unbind": {"service": {"output": {"exchange": "results"}}},
        "rolling_deploy": {"service": {"replicas": 2}},
        "memory_alarm": {"duration": "8s"},
    }.get(kind, {})
    if kind == "unbind":
        options["service"]["command"] = ["{python}", "careful.py", "results"]
    run = run_service([{"kind": kind, "at": "1s", **SURVIVED[kind]}], **options)
    [fault] = run.summary.faults
    assert run.passed, run.reasons
    assert (fault["witnessed"], fault["recovery_ms"] is not None) == (True, True)
    assert run.counts["delivered"] > 0.9 * run.counts["generated"] > 100
    assert ("3 nodes" in run.summary.subject) == (kind == "leader_kill")


def test_rabbitmq_3_13(run_service):
    run = run_service(
        [{"kind": "broker_restart", "at": "1s"}, {"kind": "poison", "at": "500ms"}], broker="local:3.13"
    )
    assert (run.verdict, run.counts["dead_lettered"]) == ("pass_with_expected_degradation", 1)
    assert "RabbitMQ 3.13" in run.summary.subject


@pytest.mark.parametrize(
    ("kind", "diagnosis"), [("reset", "never connected again"), ("half_open", "heartbeat is 60 s")]
)
def test_a_service_that_stops_in_silence(run_service, kind, diagnosis):
    run = run_service([{"kind": kind, "at": "500ms"}], NAIVE, **IMPATIENT)
    assert (run.verdict, fired(run)) == ("fail_contract", STUCK)
    assert set(column(run, "select event_id from fates where arrivals = 0")) <= set(
        culprits(run, "nothing_stuck")
    )
    assert any(diagnosis in text for text in run.summary.diagnoses)
    assert column(run, "select count(*) from replicas") == [1]


def test_a_service_that_acknowledges_first_loses_what_it_holds(run_service):
    run = run_service([{"kind": "service_kill", "at": "1s", "after": "ack"}], NAIVE)
    assert (run.verdict, fired(run)) == ("fail_contract", {"no_loss"})
    [last_acknowledged] = column(
        run,
        "select arg_max(event_id, position) from sightings, faults where point = 'ack' and position < start_position",
    )
    assert last_acknowledged in culprits(run, "no_loss")
    assert [step.point for step in run.explain(last_acknowledged).data.steps] == [
        "created",
        "send",
        "ingress",
        "ack",
    ]
    assert any("acknowledged before their output was published" in text for text in run.summary.diagnoses)


def test_a_swallowed_poison_message_is_a_loss(run_service):
    run = run_service([{"kind": "poison"}], NAIVE)
    assert (fired(run), culprits(run, "no_loss")) == (
        {"no_loss"},
        column(run, "select event_id from fates where poisoned"),
    )
    assert "the poison message was acknowledged and dropped" in run.summary.diagnoses[0]


def test_a_deleted_queue_excuses_only_what_was_in_it(run_service):
    faults = [
        {"kind": "service_freeze", "at": "1s", "for": "2s"},
        {"kind": "queue_delete", "at": "2s", "for": "1s"},
    ]
    run = run_service(faults)
    assert (run.verdict, run.counts["lost"]) == ("pass_with_expected_degradation", 0)
    assert run.checks["no_loss"].excused == run.counts["destroyed"] > 0


def test_a_contract_can_forbid_every_repeat(run_service):
    run = run_service([{"kind": "redeliver"}], contract={"duplicates": "never"})
    assert (fired(run), culprits(run, "no_repeat")) == (
        {"no_repeat"},
        column(run, "select event_id from fates where attempts = 2"),
    )


def test_a_trigger_that_never_fires_proves_nothing(run_service):
    run = run_service([{"kind": "reset", "after": "ack", "nth": 10**6}], duration="2s")
    assert (run.verdict, fired(run)) == ("invalid_run", {"faults_witnessed"})


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("aio-pika-reset", STUCK),
        ("aio-pika-unbind", {"no_loss"}),
        ("celery-child-kill", {"no_loss"}),
        ("kombu-oversized", {"no_loss"}),
    ],
)
def test_a_reported_failure_and_its_fix(run_service, name, checks):
    assert fired(run_service(None, REPORTED / f"{name}.toml")) == checks
    fixed = run_service(None, REPORTED / f"{name}-fixed.toml")
    assert fixed.passed, fixed.reasons


def test_the_pika_example(run_service):
    run = run_service(
        [{"kind": "reset", "at": "1s"}, {"kind": "poison", "at": "2s"}], EXAMPLES / "service/with_pika.toml"
    )
    assert run.passed, run.reasons


def test_a_fault_with_no_traffic_after_it_proves_nothing(run_service):
    # The whole load is in its first second, because the rate of the chaotic phase is next to nothing.
    quiet = {"steady_for": "1s", "chaos_multiplier": 1e-6, "duration": "6s"}
    run = run_service([{"kind": "reset", "at": "5s"}], NAIVE, **quiet)
    assert (run.verdict, fired(run)) == ("invalid_run", {"recovery"})
