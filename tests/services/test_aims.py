"""An aimed fault strikes on its frame, and is witnessed by the subject's own traffic.

benchmarks/strikes.py tries every fault at every step.
"""

import json

import pytest
from services.strikes import misses
from services.workers import within, worker
from support import column, fired, write

AIMS = [{"after": step} for step in ("deliver", "publish", "confirm", "effect", "ack")]
AIMS += [{"before": step} for step in ("deliver", "publish", "confirm")]


@pytest.mark.parametrize(
    "keys", [{"kind": "partition"}, {"kind": "latency", "delay": "400ms"}], ids=["partition", "latency"]
)
def test_a_condition_meets_the_aimed_frame(run_service, keys):
    faults = [{"for": "200ms", **keys, **aim} for aim in AIMS[1::2]]
    run = run_service(faults, messages=5)
    assert (run.verdict, misses(run)) == ("pass", [])


@pytest.mark.long
def test_the_broker_is_down_before_the_next_frame_moves(run_service):
    run = run_service([{"kind": "broker_kill", "after": "effect"}], messages=6)
    assert (run.passed, misses(run)) == (True, []), run.reasons
    [event_id] = column(run, "select aimed_at from faults")
    assert column(
        run, f"select lost from steps where step = 'ack' and event_id = '{event_id}' order by position"
    ) == [True, False]


def test_a_fault_that_waits_for_its_step_keeps_no_other_waiting(run_service):
    faults = [
        {"kind": "close_connections", "at": "0s", "after": "ack", "nth": 10**6},
        {"kind": "close_connections", "at": "100ms"},
    ]
    run = run_service(faults, duration="2s")
    assert column(run, "select witnessed from faults order by fault") == [False, True]
    assert column(
        run, "select observed_start_ms < (select max(at_ms) from attempts) from faults where witnessed"
    ) == [True]


def test_a_kill_after_an_ack_stops_an_output_on_another_connection(run_service):
    setup = "other = pika.BlockingConnection(pika.URLParameters(os.environ['WORKBENCH_AMQP_URL'])).channel()"
    work = """channel.basic_ack(method.delivery_tag); channel.basic_qos(prefetch_count=5)
    other.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], "", properties); return 1"""
    run = run_service(
        [{"kind": "service_kill", "after": "ack"}],
        worker(work, setup),
        2,
        **within("6s"),
    )
    assert (fired(run), misses(run)) == ({"no_loss"}, [])
    assert column(run, "select event_id from fates where fate = 'lost'") == column(
        run, "select aimed_at from faults"
    )


def test_a_link_that_publishes_no_known_id_is_a_publishing_one(run_service):
    setup = "logs = pika.BlockingConnection(pika.URLParameters(os.environ['WORKBENCH_AMQP_URL'])).channel()"
    work = """logs.basic_publish("", "nowhere", "a line"); print(name, file=open("done.txt", "a"))"""
    service = worker(work, setup, output={"file": "done.txt"})
    run = run_service([{"kind": "partition", "for": "200ms", "connections": "publishing"}], service, 4)
    assert run.verdict == "pass", run.reasons


@pytest.mark.long
def test_an_alarm_that_blocks_only_the_workbench_is_not_witnessed(run_service):
    service = worker("""print(name, file=open("done.txt", "a"))""", output={"file": "done.txt"})
    run = run_service([{"kind": "memory_alarm", "for": "500ms"}], service, 4)
    assert (run.verdict, fired(run)) == ("invalid_run", {"faults_witnessed"})


def test_an_unbind_that_leaves_another_route_is_not_witnessed(run_service):
    exchanges = [
        {"name": "results", "type": "topic", "arguments": {"alternate-exchange": "rest"}},
        {"name": "rest", "type": "fanout"},
    ]
    binding = {"source": "rest", "destination": "done", "destination_type": "queue", "routing_key": ""}
    definitions = write(
        "d.json", json.dumps({"exchanges": exchanges, "queues": [{"name": "done"}], "bindings": [binding]})
    )
    work = """channel.basic_publish("results", "any", "", properties)"""
    service = worker(work, definitions=definitions, output={"queue": "done", "exchange": "results"})
    run = run_service([{"kind": "unbind", "for": "400ms"}], service, 4)
    assert (run.verdict, fired(run)) == ("invalid_run", {"faults_witnessed"})
