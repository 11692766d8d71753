import json
import time
from pathlib import Path

import pytest
from support import cli, fired, write

import workbench as wb
from workbench.drills import drills
from workbench.servers.rabbitmq.brokers.managed import ManagedBroker


def mistaken(name, **contract):
    command = json.dumps(["{python}", str(Path(__file__).with_name("mistaken_workers.py")), name])
    terms = "".join(f'{key} = "{value}"\n' for key, value in contract.items())
    return write("mine.toml", f"[service]\ncommand = {command}\n[contract]\n{terms}")


def details(run, check):
    return [found.detail for found in run.checks[check].findings]


def test_rotation(drill):
    run = drill("credential-rotation", duration="5s")
    # A connection that is cut between a publish and its ack rightly brings an excused repeat.
    assert run.passed and run.checks["refusals_end"].examined >= 2, str(run)


@pytest.mark.long
def test_a_rotation_that_outlasts_the_deadline_is_not_held_against_the_service(drill, monkeypatch):
    control = ManagedBroker.control
    monkeypatch.setattr(ManagedBroker, "control", lambda *given: time.sleep(7) or control(*given))
    run = drill("credential-rotation", deadline="6s", duration="4s")
    assert (run.passed, run.checks["refusals_end"].status) == (True, "held"), str(run)


@pytest.mark.parametrize(
    ("side", "worker"), [("broker", "Quick"), ("service", "Quick"), ("both", "KeepsItsFirstUrl")]
)
@pytest.mark.long
def test_a_secret_that_changed_on_one_side_fails(drill, side, worker):
    run = drill("credential-rotation", mistaken(worker), side=side, deadline="3s", duration="5s")
    assert {"refusals_end", "nothing_stuck"} <= fired(run), str(run)
    assert run.sql("from dials where outcome = 'login_refused'").fetchall()


@pytest.mark.parametrize("to", ["quorum", "broker"])
@pytest.mark.long
def test_migration(drill, to):
    run = drill("migration", to=to, duration="6s")
    assert (run.passed, run.checks["queues_drained"].status) == (True, "held"), str(run)
    assert run.summary.faults[0]["touched"] > 0
    assert len(run.sql("from connections where publishes > 0").fetchall()) == 2


@pytest.mark.long
def test_retiring_the_old_consumers_at_once_strands_the_backlog(drill):
    run = drill("migration", retire="at_once", duration="5s", rate=200, contract={"recover_within": "4s"})
    assert {"nothing_stuck", "queues_drained"} <= fired(run), str(run)


@pytest.mark.long
def test_a_consumer_that_insists_on_a_classic_queue_fails_the_migration(drill):
    run = drill(
        "migration", mistaken("InsistsOnClassic", recover_within="3s"), duration="5s", lag="0s", quiet="1s"
    )
    assert "nothing_stuck" in fired(run), str(run)
    assert "PRECONDITION_FAILED" in " ".join(run.summary.diagnoses)


@pytest.mark.long
def test_every_rejected_message_is_accounted_for(drill):
    run = drill("dead-letter", contract={"recover_within": "60s"})
    # The leader's death rightly brings excused repeats, if it finds messages in flight.
    excused = {name for name, check in run.checks.items() if check.status == "excused"}
    assert run.passed and excused <= {"no_repeat"}, str(run)
    assert run.checks["rejections_accounted"].examined == run.counts["dead_lettered"] > 30


def test_a_full_queue_that_drops_its_head_loses_rejected_messages(drill):
    faults = [
        {"kind": "poison_stream", "at": "0s", "for": "3s"},
        {"kind": "dead_letters_full", "at": "0s", "for": "3s", "overflow": "drop-head"},
    ]
    run = drill("dead-letter", faults=faults, duration="4s", rate=150, contract={"recover_within": "3s"})
    assert fired(run) == {"no_loss", "rejections_accounted"}, str(run)


@pytest.mark.long
def test_a_rolling_deploy_gives_one_effect_each_and_says_what_happened_to_order(drill):
    run = drill("rolling-deploy")
    assert (run.verdict, run.summary.faults[0]["touched"]) == ("pass", 3), str(run)
    assert "events were overtaken by a later one" in run.summary.diagnoses[0]
    assert "the consumers' prefetch was 1" in run.summary.diagnoses


def test_a_replica_that_dies_before_its_ack_repeats_an_effect(drill):
    run = drill("rolling-deploy", mistaken("DiesBeforeItsAck"), duration="5s", rate=30)
    assert fired(run) == {"no_repeat"}, str(run)


QUICK = {"base": "800ms", "cap": "1600ms", "jitter": "100ms"}


@pytest.mark.long
def test_the_reference_follows_its_stated_back_off(drill):
    run = drill("reconnect")
    assert (run.passed, run.checks["backoff_followed"].examined) == (True, 4), str(run)
    assert run.checks["quiet_after_shutdown"].status == run.checks["backoff_reset"].status == "held"


@pytest.mark.long
def test_a_base_of_ten_milliseconds_where_five_seconds_is_stated(drill):
    faults = [{"kind": "refuse", "at": "1s", "for": "1s"}, {"kind": "refuse", "at": "5s", "for": "500ms"}]
    run = drill(
        "reconnect",
        mistaken("TenMilliseconds"),
        base="5s",
        cap="5m",
        jitter="1s",
        faults=faults,
        duration="8s",
    )
    assert run.verdict == "fail_contract"
    assert "where 5000 to 6000 ms is stated" in details(run, "backoff_followed")[0]


@pytest.mark.long
def test_no_reset_a_leak_and_an_attempt_after_shutdown(drill):
    run = drill("reconnect", mistaken("NeverResetsLeaksAndLingers"), **QUICK)
    assert fired(run) == {"backoff_reset", "nothing_leaked", "quiet_after_shutdown"}, str(run)
    assert "open channels rose from 1" in details(run, "nothing_leaked")[0]


@pytest.mark.long
def test_a_silent_stop_at_the_limit_of_attempts(drill):
    run = drill("reconnect", mistaken("GivesUpQuietly", recover_within="2s"), attempts=2, **QUICK)
    assert details(run, "never_gave_up")[0].startswith("after 2 attempts it made no more"), str(run)


@pytest.mark.parametrize("name", drills())
def test_a_dry_run_prints_the_plan_and_starts_nothing(name):
    plan = wb.plan_drill(name)
    assert drills()[name].proves in repr(plan)
    assert (
        wb.load_scenario(wb.load_scenario(plan.data["scenario"]).save("saved.toml")).to_table()
        == plan.data["scenario"]
    )
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["migration", "--broker", "env:LIVE"], "only on one that the workbench starts"),
        (["outbox", "--broker", "env:LIVE"], "only on one that the workbench starts"),
        (["reconnect", "--base", "10s"], "above the cap of 4s; state your cap with --cap"),
        (["reconnect", "--base", "10"], "--base: the duration 10 has no unit"),
        (["drain-gate", "--queues", "orders"], "give both --queues"),
        (["drain-gate", "--queues", "*", "--broker", "env:LIVE"], "not a regular expression"),
        (["topology", "--declared", "none.json"], "one of --broker env:NAME and --history"),
    ],
)
def test_refusals(arguments, message):
    done = cli("drill", *arguments, "--dry-run")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
