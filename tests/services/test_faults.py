"""Every kind of fault on a real RabbitMQ: a careful service survives it, and a broken one is caught."""

import pytest
from services.workers import diagnosed, within
from support import EXAMPLES, column, culprits, fired

from workbench.explore.launch import plan_run
from workbench.scenario.faults import PIPELINE_FAULTS, fault_kinds

NAIVE, REPORTED = EXAMPLES / "service/naive.toml", EXAMPLES / "reported"
STUCK = {"nothing_stuck", "recovery", "drained"}
IN_FLIGHT = {"after": "publish", "nth": 3}
BRIEFLY = {"for": "500ms", **IN_FLIGHT}
SURVIVED = {
    "reset": IN_FLIGHT,
    "refuse": BRIEFLY,
    "partition": {**BRIEFLY, "direction": "to_broker"},
    "half_open": BRIEFLY,
    "latency": {**BRIEFLY, "connections": "consuming"},
    "bandwidth": BRIEFLY,
    "lose_confirms": BRIEFLY,
    "nack_publish": {},
    "return_publish": {},
    "drop_publish": {"for": "500ms"},
    "ack_timeout": {"for": "1s"},
    "broker_restart": {**IN_FLIGHT, "unread": True},
    "broker_kill": IN_FLIGHT,
    "leader_kill": IN_FLIGHT,
    "node_down": {"for": "1s"},
    "memory_alarm": {"for": "1s"},
    "close_connections": IN_FLIGHT,
    "queue_delete": {"for": "500ms", "after": "idle"},
    "unbind": {"for": "1s"},
    "rotate_credentials": IN_FLIGHT,
    "service_kill": {"after": "ack"},
    "service_stop": IN_FLIGHT,
    "service_freeze": BRIEFLY,
    "rolling_deploy": IN_FLIGHT,
    "poison": {},
    "redeliver": {},
}
LONG = {"half_open", "broker_restart", "broker_kill", "leader_kill", "node_down"}


def test_no_kind_of_fault_is_left_out():
    kinds = fault_kinds().keys() - PIPELINE_FAULTS.keys()
    in_drills = (
        "poison_stream dead_letters_full migrate relay_kill neighbour_relay version_change version_mismatch"
        " database_reset database_restart database_kill database_latency"
    )
    of_dependencies = "lose_reply database_error http_error http_timeout dependency_restart"
    assert kinds == {*SURVIVED, "child_kill", "oversized", *in_drills.split(), *of_dependencies.split()}


def test_no_fault_that_would_touch_other_traffic_is_allowed_on_the_users_broker():
    subject = plan_run({"service": {"command": "true"}, "broker": "env:THEIRS"}, {}).subject
    refused = {kind for kind in fault_kinds() if "other traffic" in (subject.why_unsupported(kind) or "")}
    assert refused == {
        *("broker_restart", "broker_kill", "leader_kill", "memory_alarm"),
        *("close_connections", "rotate_credentials", "dead_letters_full", "ack_timeout"),
    }


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.long] * (kind in LONG)) for kind in SURVIVED]
)
def test_a_careful_service_survives(run_service, kind):
    options = {
        "unbind": {"service": {"output": {"exchange": "results"}}},
        "rolling_deploy": {"service": {"replicas": 2}},
        "node_down": {"service": {"input": {"queue_type": "classic"}}},
    }.get(kind, {})
    if kind == "unbind":
        options["service"]["command"] = ["{python}", "careful.py", "results"]
    run = run_service([{"kind": kind, **SURVIVED[kind]}], messages=60, **options)
    [fault] = run.summary.faults
    assert run.passed, run.reasons
    assert (fault["witnessed"], fault["recovery_ms"] is not None) == (True, True)
    assert run.counts["delivered"] == 60 - (kind == "poison")
    assert ("3 nodes" in run.summary.subject) == (kind in ("leader_kill", "node_down"))


@pytest.mark.long
def test_rabbitmq_3_13(run_service):
    run = run_service(
        [{"kind": "poison"}, {"kind": "broker_restart", "after": "idle"}], messages=30, broker="local:3.13"
    )
    assert (run.verdict, run.counts["dead_lettered"]) == ("pass", 1)
    assert "RabbitMQ 3.13" in run.summary.subject


@pytest.mark.parametrize(
    ("kind", "diagnosis"), [("reset", "never connected again"), ("half_open", "heartbeat is 60 s")]
)
def test_a_service_that_stops_in_silence(run_service, kind, diagnosis):
    run = run_service(
        [{"kind": kind, "after": "idle", **({"for": "100ms"} if kind == "half_open" else {})}],
        NAIVE,
        6,
        **within("2s"),
    )
    assert (run.verdict, fired(run)) == ("fail_contract", STUCK)
    assert set(column(run, "select event_id from fates where arrivals = 0")) <= set(
        culprits(run, "nothing_stuck")
    )
    assert diagnosed(run, diagnosis)
    assert column(run, "select count(*) from replicas") == [1]


def test_a_service_that_acknowledges_first_loses_what_it_holds(run_service):
    run = run_service([{"kind": "service_kill", "after": "ack"}], NAIVE, 2, **within("6s"))
    assert (run.verdict, fired(run)) == ("fail_contract", {"no_loss"})
    [last_acknowledged] = column(
        run,
        "select arg_max(event_id, position) from sightings, faults where point = 'ack' and position < start_position",
    )
    assert last_acknowledged in culprits(run, "no_loss")
    assert [step.point for step in run.explain(last_acknowledged).data.steps[:4]] == [
        "created",
        "send",
        "ingress",
        "ack",
    ]
    assert diagnosed(run, "acknowledged before its output was published")


def test_a_swallowed_poison_message_is_a_loss(run_service):
    run = run_service([{"kind": "poison"}], NAIVE, 4, **within("2s"))
    assert (fired(run), culprits(run, "no_loss")) == (
        {"no_loss"},
        column(run, "select event_id from fates where poisoned"),
    )
    assert "was poison and was acknowledged and dropped" in run.summary.diagnoses[0]


def test_a_deleted_queue_excuses_only_what_was_in_it(run_service):
    faults = [
        {"kind": "service_freeze", "at": "0s", "for": "1500ms"},
        {"kind": "queue_delete", "at": "1s", "for": "1s"},
    ]
    run = run_service(faults, duration="2500ms")
    assert (run.verdict, run.counts["lost"]) == ("pass_with_expected_degradation", 0)
    assert run.checks["no_loss"].excused == run.counts["destroyed"] > 0


def test_a_contract_can_forbid_every_repeat(run_service):
    run = run_service([{"kind": "redeliver"}], messages=4, contract={"duplicates": "never"})
    assert (fired(run), culprits(run, "no_repeat")) == (
        {"no_repeat"},
        column(run, "select event_id from fates where attempts = 2"),
    )


def test_a_trigger_that_never_fires_proves_nothing(run_service):
    run = run_service([{"kind": "reset", "after": "ack", "nth": 10**6}], messages=4)
    assert (run.verdict, fired(run)) == ("invalid_run", {"faults_witnessed"})


@pytest.mark.long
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
        [{"kind": "reset", **IN_FLIGHT}, {"kind": "poison"}], EXAMPLES / "service/with_pika.toml", 12
    )
    assert run.passed, run.reasons


def test_a_fault_with_no_traffic_after_it_proves_nothing(run_service):
    # The whole load is at its start, because the rate of the chaotic phase is next to nothing.
    quiet = {"steady_for": "200ms", "chaos_multiplier": 1e-6, "duration": "2s"}
    run = run_service([{"kind": "reset", "at": "1s", "after": "idle"}], NAIVE, **quiet)
    assert (run.verdict, fired(run)) == ("invalid_run", {"recovery"})
