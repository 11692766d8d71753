"""Passwords stay out of all that is kept or shown, however they are spelt."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from support import EXAMPLES, column, small_run, write

import workbench as wb
from workbench.infra.brokers import shared_broker
from workbench.infra.passwords import body_without_passwords, without_passwords
from workbench.scenario.service import choose_broker

PASSWORD = 'p!a@s/s"é+planted'
# Neither as it is, nor as the workbench would encode it.
AS_TYPED = "p!a%40s%2fs%22%C3%A9+planted"

TELLS_ALL = """
import json, os, pika

told = json.dumps({name: os.environ[name] for name in ("THEIRS", "WORKBENCH_AMQP_URL", "MQ_PASS", "UNUSED")})
print(told)
channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"])).channel()
for delivery, given, _ in channel.consume(os.environ["WORKBENCH_INPUT_QUEUE"]):
    properties = pika.BasicProperties(message_id=given.message_id, headers={"a": told}, app_id=os.environ["THEIRS"])
    channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], told, properties)
    channel.basic_ack(delivery.delivery_tag)
"""


def all_that_is_kept(run):
    tables = run.rows("select schema_name, table_name from duckdb_tables() where database_name = 'evidence'")
    rows = [run.sql("from {schema_name}.{table_name}".format(**table)).fetchall() for table in tables]
    return f"{rows} {[path.read_bytes() for path in run.folder.iterdir()]}"


@pytest.mark.parametrize(
    "spelt",
    [
        PASSWORD,
        AS_TYPED,
        quote(PASSWORD, safe=""),
        json.dumps(PASSWORD)[1:-1],
        json.dumps(json.dumps(PASSWORD))[3:-3],
        repr(PASSWORD.encode())[2:-1],
    ],
)
def test_every_spelling_is_hidden(spelt):
    assert without_passwords(f"<{spelt}>", ["p!a", PASSWORD]) == "<***>"


def test_a_message_loses_a_short_password_only_from_a_url():
    body = b'\xff{"role": "guest", "url": "amqp://me:%s@mq", "other": "http://a:b@c"}'
    assert body_without_passwords(body % b"guest", ["guest"]) == body % b"***"


def test_a_port_is_no_password():
    line = '{"url":"http://billing:8080","error":"timeout","user":"a@b.c"}'
    assert without_passwords(line, []) == line


def test_a_service_that_prints_and_publishes_its_environment(run_service, shared, monkeypatch):
    broker = shared_broker(shared, choose_broker("local", False))
    with broker.place("quorum") as place:
        place.service.password = PASSWORD
        broker.set_password(place.service)
        address = f"{place.host}:{place.ports[0]}/{place.vhost}"
        monkeypatch.setenv("THEIRS", f"amqp://{place.service.user}:{AS_TYPED}@{address}")
        monkeypatch.setenv("UNUSED", "postgresql://me:also-planted@localhost/db")
        service = {
            "folder": str(Path.cwd()),
            "command": ["{python}", write("tells_all.py", TELLS_ALL)],
            "variables": {"password": "MQ_PASS"},
            "capture": True,
        }
        run = run_service([], broker="env:THEIRS", duration="1s", events_per_second=10, service=service)
    assert run.verdict == "pass"
    assert json.loads(column(run, "select body from published")[0])["MQ_PASS"] == "***"
    assert "planted" not in all_that_is_kept(run)


def test_a_stage_that_logs_a_url_and_raises_it():
    def order(context, emit):
        url = "amqp://me:" + "planted@localhost"
        context.log(url)
        raise ConnectionError(url)

    run = small_run(pipeline=order, duration="1m")
    assert "amqp://me:***@localhost" in run.reasons[0]
    assert "planted" not in all_that_is_kept(run)


@pytest.mark.parametrize(
    ("scenario", "url"),
    [
        ({"service": {}, "broker": "env:THEIRS"}, "amqp://localhost:1/planted@localhost"),
        (
            {"drill": {"name": "drain-gate", "queues": "q"}, "time_scale": 1, "broker": "env:THEIRS"},
            "http://localhost:1/planted@x",
        ),
        (
            {"service": {"command": "true", "output": {"sql": "select 1", "database": "THEIRS"}}},
            "postgres://me:a@planted@localhost/db",
        ),
    ],
)
def test_a_password_that_would_be_read_as_a_name_is_refused(scenario, url, monkeypatch):
    monkeypatch.setenv("THEIRS", url)
    with pytest.raises(wb.InputError, match="percent-encode") as refusal:
        wb.run(scenario)
    assert "planted" not in str(refusal.value)


@pytest.mark.parametrize("padding", [0, 100], ids=["whole", "cut short"])
def test_a_contract_finding_quotes_no_password_of_a_url(padding):
    body = {"charged": "x" * padding + "amqp://me:planted-and-long@mq"}
    sent = write("sent.jsonl", json.dumps({"routing_key": "workbench.output", "body": body}))
    [found] = wb.verify_contracts(EXAMPLES / "contracts/charged.json", messages=sent).findings
    assert ("me:***@" in found.message, "planted" in found.message) == (True, False)
