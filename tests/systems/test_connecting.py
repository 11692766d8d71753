"""An application connects, declares and is fed as it is."""

import json
import os
import queue
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import column, fired, write
from systems.applications import application, built_in

import workbench as wb
from workbench.infra.ports import free_ports
from workbench.wire.fixed_ports import Claim, FixedPort

KEEPS_IT = 'print(method.exchange, method.routing_key, body.decode(), file=open("got", "a"))'


@pytest.fixture
def run(run_service):
    def run(services, messages=4, faults=(), **more):
        table = {"services": services, "load": {"messages": messages}, "faults": faults, **more}
        return run_service(None, table)

    return run


def fed(command, expect="message done", **keys):
    """Stated effects need no clean runs."""
    usual = {"env": {"AMQP_URL": "{broker.url}"}, "input": {"queue": "orders"}}
    return {"app": {"command": command, "expect": expect, **usual, **keys}}


def effects(run):
    query = "select address, count(*) from steps where step = 'effect' and event_id not like '%canary%' group by 1"
    assert run.verdict == "pass", run.reasons
    return dict(run.sql(query).fetchall())


def got():
    """Without the canary."""
    return [line.split(" ", 2) for line in Path("got").read_text().splitlines()[1:]]


def test_an_application_that_declares_nothing_is_given_what_it_uses(run):
    command = application('consume("jobs", ("in", "job.*"))', 'send("out", "job.done", body)')
    done = run(fed(command, "message out/job.done", input={"exchange": "in", "routing_key": "job.new"}))
    assert effects(done) == {"message out/job.done": 4}


def test_its_own_declarations_stand(run):
    start = """
        channel.exchange_declare("in", "direct")
        channel.exchange_declare("out", "fanout")
        channel.queue_declare("orders", durable=True, arguments={"x-queue-type": "quorum", "x-max-length": 99})
        channel.queue_declare("audit", durable=True)
        channel.queue_bind("audit", "out")
        consume("orders", ("in", "new"))
    """
    given = {"queue": "orders", "exchange": "in", "routing_key": "new"}
    done = run(fed(application(start, 'send("out", "x", body)'), "message out/x in audit", input=given))
    assert effects(done) == {"message out/x in audit": 4}
    assert column(done, "select detail from steps where step = 'error'") == []


def test_a_queue_that_the_broker_names_is_fed_through_its_exchange(run):
    start = """
        channel.exchange_declare("news", "fanout")
        consume(channel.queue_declare("", exclusive=True).method.queue, ("news", ""))
    """
    done = run(fed(application(start), input={"exchange": "news"}))
    assert effects(done) == {"message done": 4}
    assert column(done, "select distinct address[:8] from steps where step = 'deliver'") == ["amq.gen-"]


def test_two_runs_of_two_services_share_a_built_in_port(run):
    [port] = free_ports(1)
    # Neither run goes on until all four processes have connected.
    meet = """
        import time
        open(f"up-{os.getpid()}", "w")
        while sum(name.startswith("up-") for name in os.listdir()) < 4:
            time.sleep(0.02)
        consume(sys.argv[1])
    """
    command = application(meet, 'send("", sys.argv[2], body)', built_in(port))
    services = fed([*command, "orders", "middle"], listen=port, env={})
    services["last"] = {"command": [*command, "middle", "done"], "listen": port}
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda messages: run(services, messages), (3, 5)))
    assert list(map(effects, runs)) == [{"message done": 3}, {"message done": 5}]
    for one in runs:
        consumed = one.sql("select part, address from steps where step = 'consume' order by 1").fetchall()
        assert consumed == [("app", "orders"), ("last", "middle")]


def test_a_service_gets_back_in_at_a_built_in_port_after_a_kill(run):
    [port] = free_ports(1)
    services = fed(application(address=built_in(port)), listen=port, env={})
    done = run(services, faults=[{"kind": "service_kill", "after": "deliver"}])
    assert done.passed, done.reasons
    assert column(done, "select count(*) from steps where step = 'open'") == [2]


def test_a_built_in_port_hangs_up_on_a_process_that_is_not_under_test():
    taken, port = [], FixedPort(0, "listen")
    with (
        port.claimed(Claim(list, taken.append)),
        socket.create_connection(("127.0.0.1", port.port)) as stranger,
    ):
        assert (stranger.recv(1), taken) == (b"", [])
    port.close()


def test_a_built_in_port_waits_for_the_claim_of_a_process_that_connects_at_once():
    answers, taken, port = iter([[], [], [os.getpid()]]), queue.Queue(), FixedPort(0, "listen")
    with (
        port.claimed(Claim(answers.__next__, taken.put)),
        socket.create_connection(("127.0.0.1", port.port)) as own,
        taken.get(timeout=60) as accepted,
    ):
        assert accepted.getpeername() == own.getsockname()
    port.close()


def test_env_gives_each_part_of_the_address_and_keeps_secrets_out_of_the_run(run, monkeypatch):
    monkeypatch.setenv("FROM_OUTSIDE", "outer-value")
    parts = ("host", "port", "name", "user", "password")
    env = {part.upper(): f"{{broker.{part}}}" for part in parts}
    env |= {
        "API_KEY": "sk9Zq81LmP0aa77",
        "DSN": "mysql://u:hunter2pass@db/x",
        "N": 2,
        "M": "${env:FROM_OUTSIDE}!",
    }
    address = (
        'pika.ConnectionParameters((e := os.environ)["HOST"], int(e["PORT"]), e["NAME"],'
        ' pika.PlainCredentials(e["USER"], e["PASSWORD"]))'
    )
    start = 'json.dump(dict(e), open("env", "w")); print(e["API_KEY"], e["DSN"], e["PASSWORD"]); consume("orders")'
    done = run(fed(application(start, 'send("", "done", body + e["API_KEY"].encode())', address), env=env))
    told = json.loads(Path("env").read_text())
    assert effects(done) == {"message done": 4}
    assert (told["API_KEY"], told["DSN"], told["N"], told["M"]) == (
        env["API_KEY"],
        env["DSN"],
        "2",
        "outer-value!",
    )
    tables = done.sql("select schema_name || '.' || table_name from duckdb_tables()").fetchall()
    stored = [str(done.sql(f"from {table}").fetchall()).encode() for (table,) in tables]
    stored += [path.read_bytes() for path in done.folder.rglob("*") if path.is_file()]
    for secret in ("sk9Zq81LmP0aa77", "hunter2pass", told["PASSWORD"]):
        assert not any(secret.encode() in one for one in stored)
    assert wb.load_scenario(done.folder / "scenario.toml").service.env["N"] == "2"


@pytest.mark.parametrize(
    ("own", "is_alike"),
    [
        ("0b0e7d52-6c1f-4a53-9f0a-3d1c2b7e8a11", lambda one: uuid.UUID(one).version == 4),
        (70412, lambda one: type(one) is int and 0 < one < 2**31),
        ("70412", str.isdecimal),
    ],
)
def test_an_id_keeps_the_form_of_the_samples(run, own, is_alike):
    write("order.json", json.dumps({"order": {"id": own}, "again": own, "qty": 1}))
    # Only the id in the body links the output to its input.
    command = application(handle=f'{KEEPS_IT}\nsend("", "done", json.dumps([json.loads(body)["again"]]))')
    done = run(fed(command, input={"queue": "orders", "samples": "order.json", "id": "json:order.id"}))
    ids = [json.loads(body)["order"]["id"] for _, _, body in got()]
    assert effects(done) == {"message done": 4}
    assert len({*ids, own}) == 5 and all(map(is_alike, ids))


def test_samples_take_turns_and_each_goes_its_own_way(run):
    samples = [
        {"file": write("placed.json", '{"id": "a", "is": "placed"}'), "routing_key": "order.placed"},
        {"template": '{"id": "$id", "is": "refund"}', "queue": "refunds"},
    ]
    start = 'consume("orders", ("shop", "order.*")); consume("refunds")'
    command = application(start, f'{KEEPS_IT}\nsend("", json.loads(body)["is"] + "-done", body)')
    expect = [{"effect": f"message {kind}-done", "when": {"is": kind}} for kind in ("placed", "refund")]
    given = {"queue": "orders", "exchange": "shop", "samples": samples, "id": "json:id"}
    assert effects(run(fed(command, expect, input=given))) == {
        "message placed-done": 2,
        "message refund-done": 2,
    }
    routes = sorted((exchange, key, json.loads(body)["is"]) for exchange, key, body in got())
    assert routes == [("", "refunds", "refund")] * 2 + [("shop", "order.placed", "placed")] * 2


@pytest.mark.parametrize(("skipped", "failing"), [("none", set()), ("02", {"no_loss"})])
def test_a_reply_is_known_by_its_correlation_id(run, skipped, failing):
    handle = f"""
        assert (properties.type, properties.priority) == ("quote", 3)
        if not properties.correlation_id.endswith("{skipped}"):
            send("", properties.reply_to, "42", correlation_id=properties.correlation_id)
    """
    properties = {"reply_to": "answers", "type": "quote", "priority": 3}
    given = {"queue": "orders", "template": "6 * 7", "properties": properties}
    contract = {"recover_within": "3s"} if failing else {}
    done = run(fed(application(handle=handle), "message answers", input=given), contract=contract)
    assert fired(done) == failing
