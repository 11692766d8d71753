"""What RabbitMQ takes, the workbench takes, and it leaves the user's topology as it is."""

import json
from pathlib import Path

import psutil
import pytest
from services.workers import numbered, within, worker
from support import column, culprits, fired, write

import workbench as wb
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker

REJECTING = """if not body.startswith(b"{"): return channel.basic_reject(method.delivery_tag, requeue=False) or 1
    done(name)"""


def definitions(**sections):
    return write("definitions.json", json.dumps(sections))


def test_properties_and_names_that_only_the_broker_takes(run_service):
    work = """number or channel.is_confirming or setattr(channel, "is_confirming", channel.confirm_delivery() or True)
    odd = {3: {"timestamp": time.time_ns() // 1000},
        5: {"correlation_id": b"\\xff\\xfe"}, 7: {"headers": {b"\\xff": 1}}}
    channel.basic_publish("résultats", "größe", "", pika.BasicProperties(message_id=name, **odd.get(number, {})))"""
    setup = "pika.adapters.blocking_connection.BlockingChannel.is_confirming = False"
    service = worker(
        work,
        setup,
        input={"queue": "commandes reçues (新)"},
        output={"queue": "übrig", "exchange": "résultats"},
    )
    run = run_service([], service, 8)
    assert run.verdict == "pass", run.reasons
    in_turn = "select event_id from sightings where point = '{}' order by position"
    assert column(run, in_turn.format("confirm")) == column(run, in_turn.format("publish")) != []


@pytest.mark.parametrize(
    ("queue", "more", "kind"),
    [
        ({"type": "classic"}, {}, "classic"),
        ({}, {}, "classic"),
        ({}, {"metadata": {"default_queue_type": "quorum"}}, "quorum"),
    ],
)
def test_a_defined_queue_keeps_its_type(run_service, queue, more, kind):
    setup = f"""pika.BlockingConnection(pika.URLParameters(os.environ['WORKBENCH_AMQP_URL'])).channel().queue_declare(
        'work', durable=True, arguments={{'x-queue-type': {kind!r}}})"""
    given = definitions(queues=[{"name": "work", **queue}], **more)
    run = run_service([], worker(setup=setup, definitions=given, input={"queue": "work"}), 2)
    assert run.verdict == "pass", run.reasons


def test_a_classic_queue_cannot_be_asked_to_dead_letter_at_least_once():
    with pytest.raises(wb.InputError, match="only a quorum queue dead-letters at least once"):
        wb.run(worker(input={"queue_type": "classic", "dead_letter_strategy": "at-least-once"}))


def test_a_queue_with_its_own_dead_letter_exchange_keeps_its_route(run_service):
    given = definitions(
        exchanges=[{"name": "dead", "type": "direct"}],
        queues=[{"name": "work", "arguments": {"x-dead-letter-exchange": "dead"}}, {"name": "parked"}],
        bindings=[
            {"source": "dead", "destination": "parked", "destination_type": "queue", "routing_key": "work"}
        ],
    )
    service = worker(REJECTING, definitions=given, input={"queue": "work", "dead_letter_queue": "parked"})
    run = run_service([{"kind": "poison"}], service, 8)
    assert (run.verdict, run.counts["dead_lettered"]) == ("pass", 1), run.reasons


SOCKET = """import socket, urllib.parse
url = urllib.parse.urlsplit(os.environ['WORKBENCH_AMQP_URL']); link = socket.create_connection((url.hostname, url.port))
"""
RETRYING = """
while True:
    try: pika.BlockingConnection(pika.URLParameters({url}))
    except pika.exceptions.AMQPError: time.sleep(60)"""


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        (SOCKET + "link.sendall(b'AMQP\\3\\1\\0\\0'); signal.pause()", "it speaks AMQP 1.0"),
        (
            SOCKET
            + "import ssl\ntry: ssl.create_default_context().wrap_socket(link, server_hostname='a')"
            + "\nfinally: signal.pause()",
            "it speaks TLS",
        ),
        (
            RETRYING.format(url="os.environ['WORKBENCH_AMQP_URL'].replace('//run', '//nobody')"),
            "refused the service's login: ACCESS_REFUSED",
        ),
        (
            RETRYING.format(url="os.environ['WORKBENCH_AMQP_URL'] + '-other'"),
            "refused the service's login: NOT_ALLOWED",
        ),
    ],
    ids=["amqp 1.0", "tls", "login", "virtual host"],
)
def test_a_client_that_cannot_get_in_is_told_why_without_the_wait(run_service, setup, cause):
    run = run_service([], worker(setup=setup, start_within="1h"), contract={"shutdown_within": "2h"})
    assert (run.verdict, cause in run.reasons[0]) == ("invalid_run", True), run.reasons


def test_rows_that_were_there_before_a_query_that_failed_at_first_are_not_effects(run_service, monkeypatch):
    monkeypatch.setenv("DB", "sqlite:///effects.db")
    setup = """db = sqlite3.connect('effects.db', isolation_level=None)
db.execute("create table effects as select 'of an earlier run' as id")"""
    work = "number == 5 or db.execute('insert into effects values (?)', [name])"
    service = worker(work, setup, output={"sql": "select id from effects", "database": "DB"})
    run = run_service([], service, 6, **within("2s"))
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, numbered(run, 5))


def test_a_run_leaves_no_process_user_or_virtual_host_even_if_it_raises(run_service, shared):
    setup = """import subprocess
subprocess.run(['sh', '-c', 'sleep 600 & echo $! > detached'], env={'PATH': os.defpath}, start_new_session=True)"""
    assert run_service([], worker(setup=setup), 2).passed
    pid = int(Path("detached").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    broker = shared_broker(shared, choose_broker(None, False))
    with pytest.raises(ZeroDivisionError), broker.virtual_host("classic") as vhost:
        assert vhost.name in str(broker.request("GET", "users")) + str(1 / 0)
    assert "run-" not in str(broker.request("GET", "users")) + str(broker.request("GET", "vhosts"))
