"""Secrets stay out of all that a run or a notebook keeps."""

import json
from pathlib import Path

import nbformat
import pytest
from support import EXAMPLES, column, small_run, write

import workbench as wb
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker
from workbench.views.notebooks import execute_notebook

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
ECHOES = """
import json, os, pathlib, sys, pika

channel = pika.BlockingConnection(pika.URLParameters(os.environ["WORKBENCH_AMQP_URL"])).channel()
for delivery, given, _ in channel.consume(os.environ["WORKBENCH_INPUT_QUEUE"]):
    print(said := " ".join([os.environ["API_TOKEN"], sys.argv[2], given.headers["Authorization"]]))
    pathlib.Path("got").write_text(said)
    channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], json.dumps({"said": said}), given)
    channel.basic_ack(delivery.delivery_tag)
"""


def pact_of(body, rules):
    pact = json.loads((EXAMPLES / "contracts/charged.json").read_text())
    [message] = pact["interactions"]
    message["contents"]["content"], message["matchingRules"]["body"] = body, rules
    return write("pact.json", json.dumps(pact))


def all_that_is_kept(run):
    tables = run.rows("select schema_name, table_name from duckdb_tables() where database_name = 'evidence'")
    rows = [run.sql("from {schema_name}.{table_name}".format(**table)).fetchall() for table in tables]
    return f"{rows} {[path.read_bytes() for path in run.folder.iterdir()]}"


def test_secrets_in_the_file_reach_the_service_and_no_stored_copy(run_service, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "planted-in-the-environment")
    service = {
        "folder": str(Path.cwd()),
        "command": ["{python}", write("echoes.py", ECHOES), "--token", "planted-in-a-flag"],
        "input": {"headers": {"Authorization": "Bearer planted-in-a-header"}},
        "capture": True,
    }
    run = run_service([], messages=4, service=service)
    assert run.verdict == "pass"
    assert (
        Path("got").read_text() == "planted-in-the-environment planted-in-a-flag Bearer planted-in-a-header"
    )
    assert "*** *** Bearer ***" in (run.folder / "service-1.log").read_text().splitlines()
    assert "planted" not in all_that_is_kept(run)

    def verdict_of(regex):
        pact = pact_of({"said": "planted"}, {"$.said": {"matchers": [{"match": "regex", "regex": regex}]}})
        return wb.verify_contracts(pact, run=run).verdict

    # What was hidden in the stored copies cannot be verified, and breaks no pact.
    assert (verdict_of("^.+$"), verdict_of("^planted.*$")) == ("pass", "invalid_run")


def test_a_notebook_keeps_no_secret_that_a_cell_prints_shows_or_raises(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "planted-in-the-environment")
    source = (
        "import os, IPython.display as shows; it = os.environ['API_TOKEN']; print('said', it);"
        " display(shows.HTML(it), shows.JSON([it]), it); raise ValueError(it)"
    )
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), "mine.ipynb")
    done = execute_notebook("mine.ipynb", {}, Path("runs"))
    assert done.error == "a cell raised ValueError: ***"
    for text in (done.notebook.read_text(), done.html.read_text()):
        assert ("said ***" in text, "planted" in text) == (True, False)


def test_a_service_that_prints_and_publishes_its_environment(run_service, shared, monkeypatch):
    broker = shared_broker(shared, choose_broker("local", False))
    with broker.virtual_host("quorum") as vhost:
        vhost.service.password = PASSWORD
        broker.set_password(vhost.service)
        address = f"{vhost.host}:{vhost.ports[0]}/{vhost.name}"
        monkeypatch.setenv("THEIRS", f"amqp://{vhost.service.user}:{AS_TYPED}@{address}")
        monkeypatch.setenv("UNUSED", "postgresql://me:also-planted@localhost/db")
        service = {
            "folder": str(Path.cwd()),
            "command": ["{python}", write("tells_all.py", TELLS_ALL)],
            "variables": {"password": "MQ_PASS"},
            "capture": True,
        }
        run = run_service([], broker="env:THEIRS", messages=4, service=service)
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


def test_a_contract_finding_quotes_no_value_of_a_secret_key():
    sent = json.dumps({"routing_key": "workbench.output", "body": {"password": "planted", "user": "you"}})
    done = wb.verify_contracts(
        pact_of({"password": "none", "user": "me"}, {}), messages=write("sent.jsonl", sent)
    )
    said = " ".join(found.message for found in done.findings)
    assert ('found "***"' in said, 'found "you"' in said, "planted" in said) == (True, True, False)
