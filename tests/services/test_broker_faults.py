"""The broker's own ways of failing, each against a service with the mistake that it finds."""

import json
from pathlib import Path

import pytest
from services.workers import diagnosed, numbered, places, within, worker
from support import column, culprits, fired, write

CONFIRMING = "channel.confirm_delivery()"
# It takes the confirm of its latest publish for a confirm of all.
TRUSTS_THE_LAST_CONFIRM = """
import os, pika

def opened(channel):
    tags = []
    def on_message(_, method, properties, body):
        tags.append(method.delivery_tag)
        channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], "", properties)
    def on_confirm(frame):
        print("confirmed", frame.method.delivery_tag, frame.method.multiple)
        if frame.method.delivery_tag == len(tags):
            channel.basic_ack(tags[-1], multiple=True)
    channel.confirm_delivery(on_confirm)
    channel.basic_consume(os.environ["WORKBENCH_INPUT_QUEUE"], on_message)

while True:
    connection = pika.SelectConnection(
        pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"]),
        lambda connection: connection.channel(on_open_callback=opened),
        on_close_callback=lambda connection, _: connection.ioloop.stop(),
    )
    connection.ioloop.start()
"""


def aimed_at(run):
    return column(run, "select aimed_at from faults")


@pytest.mark.parametrize(
    ("kind", "prepare", "diagnosis"),
    [
        ("nack_publish", CONFIRMING, "though the broker nacked its output"),
        ("nack_publish", "", "published without confirms"),
        ("return_publish", CONFIRMING, "came back as unroutable"),
    ],
)
def test_a_refused_publish_that_is_ignored_is_a_loss(run_service, kind, prepare, diagnosis):
    work = """try: channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], "", properties, mandatory=True)
    except pika.exceptions.AMQPError: pass"""
    run = run_service([{"kind": kind}], worker(work, prepare=prepare), 4, **within("2s"))
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, aimed_at(run))
    assert diagnosed(run, diagnosis), run.summary.diagnoses


def test_a_publish_to_any_exchange_can_be_nacked(run_service):
    work = """try: channel.basic_publish("amq.topic", "audit", "", properties)
    except pika.exceptions.NackError: print("nacked", name)
    done(name)"""
    run = run_service([{"kind": "nack_publish"}], worker(work, prepare=CONFIRMING), 2)
    assert run.verdict == "pass", run.reasons
    assert f"nacked {aimed_at(run)[0]}" in (run.folder / "service-1.log").read_text()


def test_no_multiple_confirm_covers_a_dropped_publish(run_service):
    service = {"service": {"command": ["{python}", write("trusting.py", TRUSTS_THE_LAST_CONFIRM)]}}
    run = run_service([{"kind": "drop_publish", "nth": 3, "for": "2s"}], service, 60, **within("2s"))
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, aimed_at(run))
    confirmed = set()
    for line in (run.folder / "service-1.log").read_text().splitlines():
        if line.startswith("confirmed"):
            _, tag, is_multiple = line.split()
            confirmed |= set(range(1 if is_multiple == "True" else int(tag), int(tag) + 1))
            if int(tag) >= 31:
                break
    # The canary's is the first.
    assert set(range(1, 32)) - confirmed == {4}


def test_an_ack_time_out_stops_a_service_that_never_opens_another_channel(run_service):
    service = worker(
        setup="sys.excepthook = lambda *_: signal.pause(); __import__('atexit').register(signal.pause)"
    )
    run = run_service([{"kind": "ack_timeout", "for": "1s"}], service, 4, **within("2s"))
    assert (run.verdict, run.counts["lost"]) == ("fail_contract", 0)
    assert ("recovery" in fired(run), diagnosed(run, "outlasted its ack time-out")) == (True, True)


@pytest.mark.long
def test_a_node_that_goes_down_stops_a_consumer_that_ignores_its_cancellation(run_service):
    prepare = "channel.start_consuming = lambda: channel.connection.sleep(3600)"
    service = worker(prepare=prepare, input={"queue_type": "classic"})
    run = run_service([{"kind": "node_down", "after": "idle", "for": "1s"}], service, 4, **within("3s"))
    assert (run.verdict, places(run)) == ("fail_contract", {3: "waiting", 4: "waiting"}), run.reasons
    assert diagnosed(run, "the broker cancelled the consumer")


def test_sigterm_loses_what_was_acknowledged_first(run_service):
    work = "channel.basic_ack(method.delivery_tag); time.sleep(3600 * (number == 1)); done(name); return 1"
    run = run_service([{"kind": "service_stop", "after": "ack"}], worker(work), 2, **within("6s"))
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, numbered(run, 1))


@pytest.mark.parametrize("kind", ["half_open", "lose_confirms"])
def test_a_service_with_default_settings_passes_a_silence_that_the_network_ends(run_service, kind):
    fault = {"kind": kind, "after": "publish", "for": "500ms", "ends": "reset"}
    run = run_service([fault], worker(prepare=CONFIRMING), 4)
    assert run.passed, run.reasons
    assert ("unnoticed for up to 180 s" in str(run)) == (kind == "half_open")


def test_a_confirm_that_never_comes_holds_a_service_that_has_no_time_out(run_service):
    fault = {"kind": "lose_confirms", "after": "publish", "for": "500ms"}
    run = run_service([fault], worker(prepare=CONFIRMING), 2, **within("2s"))
    assert (run.verdict, diagnosed(run, "waiting for a publisher confirm")) == ("fail_contract", True)


@pytest.mark.long
def test_a_silent_link_is_given_until_its_heartbeats_run_out(run_service, monkeypatch):
    # pika looks at its link every seven seconds with this heartbeat, so it notices only after the usual time.
    monkeypatch.setattr("workbench.parts.patience.RECOVER_WITHIN_MS", 6_000)
    run = run_service(
        [{"kind": "half_open", "after": "idle", "for": "100ms"}], worker(query="?heartbeat=2"), 4
    )
    assert run.passed, run.reasons
    assert column(run, "select round(noticeable_ms - observed_start_ms) from faults") == [11_000]


def test_with_no_heartbeat_a_silent_link_fails(run_service):
    fault = {"kind": "half_open", "after": "idle", "for": "100ms"}
    run = run_service([fault], worker(query="?heartbeat=0"), 4, **within("2s"))
    assert (run.verdict, diagnosed(run, "heartbeats are off")) == ("fail_contract", True)


@pytest.mark.long
@pytest.mark.parametrize("unread", [True, False])
def test_transient_outputs_are_lost_if_they_are_unread_at_a_restart(run_service, unread):
    service = worker(prepare=CONFIRMING, output={"queue_type": "classic"})
    aim = {"after": "ack", "nth": 2} if unread else {"after": "idle"}
    run = run_service([{"kind": "broker_restart", "unread": unread, **aim}], service, 4, **within("8s"))
    assert (places(run).get(1), run.passed) == (("let_go", False) if unread else (None, True)), run.reasons
    assert diagnosed(run, "published as transient") == unread


@pytest.mark.parametrize("declares_again", [True, False])
def test_a_deleted_queue_that_the_service_declared_is_left_to_it(run_service, declares_again):
    # If it ends when its consumer is cancelled, the next process declares the queue.
    prepare = "channel.queue_declare(INPUT, durable=True)\n" + (
        "" if declares_again else "channel.start_consuming = lambda: channel.connection.sleep(3600)"
    )
    fault = {"kind": "queue_delete", "after": "idle", "for": "200ms"}
    run = run_service([fault], worker(prepare=prepare), 4, **within("30s" if declares_again else "2s"))
    assert (run.passed, "recovery" in fired(run)) == (declares_again, not declares_again), run.reasons
    assert run.counts["delivered"] == (4 if declares_again else 2)
    assert declares_again or (run.verdict, column(run, "from fates where confirmed and copies = 0")) == (
        "fail_contract",
        [],
    )


def test_a_poison_body_is_a_template(run_service):
    work = """if b"broken" in body:
        open("poison.json", "wb").write(body); return channel.basic_reject(method.delivery_tag, False) or 1
    done(name)"""
    fault = {"kind": "poison", "body": '{"broken": "$id", "n": $sequence}'}
    run = run_service([fault], worker(work), 2)
    assert run.verdict == "pass", run.reasons
    assert json.loads(Path("poison.json").read_text()) == {"broken": numbered(run, 1)[0], "n": 1}
