"""On a broker that the tests start, and that the drills take for a live one."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import aio_pika
import pytest
from support import fired, wait_for, write

import workbench as wb
from workbench.infra.brokers import shared_broker
from workbench.infra.management import Management, path_of
from workbench.scenario.service import choose_broker
from workbench.subjects.inspection.comparing import Comparer
from workbench.subjects.inspection.declarations import parse_definitions


@pytest.fixture
def live(shared, monkeypatch):
    broker = shared_broker(shared, choose_broker(None, False))
    with broker.place("classic") as place:
        api = broker.management()
        url = place.url(place.workbench, place.host, place.ports[0])
        monkeypatch.setenv("LIVE", url)

        def load(**sections):
            api.request("POST", path_of("definitions", place.vhost), sections)

        def drill(name, **options):
            return wb.drill(name, **{"broker": "env:LIVE", "management": f"http://{api.address}", **options})

        yield SimpleNamespace(api=api, url=url, place=place, load=load, drill=drill)


def queue(name, **arguments):
    return {
        "name": name,
        "durable": True,
        "auto_delete": False,
        "arguments": {f"x-{k.replace('_', '-')}": v for k, v in arguments.items()},
    }


def on_a_channel(url, work):
    async def connected():
        async with await aio_pika.connect(url) as connection:
            return await work(await connection.channel())

    return asyncio.run(connected())


def wait_until_sampled_calm():
    def is_calm():
        return (
            wb.runs()
            and wb.open().sql("from queue_samples where ready = 0 and queue like '%busy'").fetchall()
        )

    wait_for(is_calm)


def test_the_gate_reads_every_page_of_a_thousand_queues(live):
    live.load(queues=[queue(f"orders.{number:04}") for number in range(1_001)] + [queue("ORDERS.other")])
    message = {"properties": {}, "routing_key": "ORDERS.other", "payload": "", "payload_encoding": "string"}
    live.api.request("POST", path_of("exchanges", live.place.vhost, "amq.default", "publish"), message)
    run = live.drill(
        "drain-gate", queues="^orders", quiet="1s", lag="1s", every="2s", within="60s", consumers=0
    )
    assert (run.verdict, run.checks["queues_drained"].examined) == ("pass", 1_001), str(run)
    assert live.place.workbench.password.encode() not in b"".join(
        p.read_bytes() for p in run.folder.iterdir()
    )


def test_the_gate_sees_depth_an_unsettled_consumer_and_traffic_between_samples(live):
    live.load(queues=[queue(name, queue_type="quorum") for name in ("q.ready", "q.held", "q.busy", "q.idle")])

    async def disturb(channel):
        for name in ("q.ready", "q.held"):
            await channel.default_exchange.publish(aio_pika.Message(b""), name)
        await (await channel.get_queue("q.held")).get()
        with ThreadPoolExecutor(1) as thread:
            gate = thread.submit(live.drill, "drain-gate", queues=r"^q\.", within="18s", quiet="10s")
            await asyncio.to_thread(wait_until_sampled_calm)
            await channel.default_exchange.publish(aio_pika.Message(b""), "q.busy")
            await (await channel.get_queue("q.busy")).get(no_ack=True)
            await (await channel.get_queue("q.idle")).consume(aio_pika.IncomingMessage.ack)
            return await asyncio.wrap_future(gate)

    run = on_a_channel(live.url, disturb)
    found = {name: " ".join(sorted(f.detail for f in check.findings)) for name, check in run.checks.items()}
    assert run.verdict == "fail_contract"
    assert "q.held had 0 ready and 1 unacknowledged" in found["queues_drained"], str(run)
    assert "q.ready had 1 ready and 0 unacknowledged" in found["queues_drained"]
    assert "q.idle had between 0 and 1 consumers" in found["consumers_settled"]
    assert "of q.busy changed by 2" in found["no_traffic"]


def test_the_gate_doubts_a_queue_that_dead_letters_could_pass_through_uncounted(live):
    live.load(
        policies=[
            {"name": "p", "pattern": "policy", "definition": {"message-ttl": 20}, "apply-to": "queues"}
        ],
        exchanges=[exchange("dlx", "direct")],
        queues=[
            queue("a", dead_letter_exchange="", dead_letter_routing_key="old.argument"),
            queue("b", dead_letter_exchange="dlx", dead_letter_routing_key="k"),
            queue("old.argument", message_ttl=20),
            queue("old.policy"),
            queue("old.keeps", dead_letter_exchange="dlx", dead_letter_routing_key="other"),
            queue("old.fed_by_a_watched_one", message_ttl=20),
        ],
        bindings=[
            binding("dlx", "old.policy", "k"),
            binding("dlx", "old.keeps", "k"),
            binding("dlx", "old.fed_by_a_watched_one", "other"),
        ],
    )
    listing = path_of("queues", live.place.vhost)
    wait_for(lambda: any(found.get("policy") for found in live.api.request("GET", listing)))
    run = live.drill("drain-gate", queues="^old", quiet="500ms", lag="0s", every="250ms", within="60s")
    assert (run.verdict, fired(run)) == ("invalid_run", {"no_traffic"}), str(run)
    assert sorted(found.detail.partition(" can ")[0] for found in run.checks["no_traffic"].findings) == [
        "old.argument has a message TTL and a",
        "old.policy has a message TTL and b",
    ]


def test_a_gap_in_sampling_cannot_pass(live, monkeypatch):
    live.load(queues=[queue("q")])
    pages, calls = Management.pages, []

    def slow_each_second_time(*arguments):
        calls.append(None)
        if len(calls) % 2:
            asyncio.run(asyncio.sleep(2.5))
        return pages(*arguments)

    wait_for(lambda: "messages_ready" in live.api.request("GET", path_of("queues", live.place.vhost, "q")))
    monkeypatch.setattr(Management, "pages", slow_each_second_time)
    run = live.drill("drain-gate", queues="q", quiet="1s", lag="0s", every="100ms", within="0s")
    assert (run.verdict, fired(run)) == ("invalid_run", {"watch_unbroken"}), str(run)


def test_what_cannot_be_read_is_an_error(live, monkeypatch):
    with pytest.raises(wb.InputError, match=r"no queue in the virtual host .* matches 'nothing'"):
        live.drill("drain-gate", queues="nothing")
    with pytest.raises(wb.InputError, match="no virtual host 'elsewhere'"):
        live.drill("drain-gate", queues=".", vhost="elsewhere")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in (closed.getsockname()[1], live.place.ports[0]):
            with pytest.raises(wb.InputError, match="no management API answers"):
                live.drill("drain-gate", queues=".", management=f"http://127.0.0.1:{port}")
    monkeypatch.setenv("LIVE", f"http://workbench:hunter2@{live.api.address}")
    with pytest.raises(wb.InputError, match="refused the login 'workbench'") as refusal:
        live.drill("drain-gate", queues=".", management=None)
    assert "hunter2" not in str(refusal.value)
    assert not list(Path("runs").glob("*"))


def exchange(name, kind="topic"):
    return {
        "name": name,
        "type": kind,
        "durable": True,
        "auto_delete": False,
        "internal": False,
        "arguments": {},
    }


def binding(source, destination, key):
    return {
        "source": source,
        "destination": destination,
        "destination_type": "queue",
        "routing_key": key,
        "arguments": {},
    }


SOUND = {
    "exchanges": [exchange("orders"), exchange("orders.dlx")],
    "queues": [
        queue("orders.in", dead_letter_exchange="orders.dlx", dead_letter_routing_key="a.b"),
        queue("orders.dead"),
    ],
    "bindings": [binding("orders", "orders.in", "#"), binding("orders.dlx", "orders.dead", "a.#")],
}


def test_topology_against_a_live_broker(live):
    live.load(**SOUND)
    user = live.place.service.user
    before = live.api.request("GET", path_of("definitions", live.place.vhost))
    run = live.drill("topology", declared=write("sound.json", json.dumps(SOUND)), user=user)
    assert (run.verdict, {check.status for check in run.checks.values()}) == ("pass", {"held"}), str(run)

    live.api.request(
        "PUT",
        path_of("permissions", live.place.vhost, user),
        {"configure": "^orders", "write": "^orders", "read": ".*"},
    )
    changed = {
        "exchanges": [exchange("orders", "direct"), exchange("orders.dlx"), exchange("empty.dlx")],
        "queues": [
            queue(
                "orders.in",
                dead_letter_exchange="orders.dlx",
                dead_letter_routing_key="b.a",
                queue_type="quorum",
            ),
            queue("orders.a", dead_letter_exchange="empty.dlx"),
            queue("orders.b"),
        ],
        "policies": [{"name": "p", "pattern": r"\.b$", "definition": {"dead-letter-exchange": "gone"}}],
        "bindings": SOUND["bindings"],
    }
    run = live.drill("topology", declared=write("changed.json", json.dumps(changed)), user=user)
    found = {
        name: " | ".join(f.detail.replace(f" in {live.place.vhost}", "") for f in c.findings)
        for name, c in run.checks.items()
    }
    for check, texts in {
        "no_drift": [
            "queue orders.a: is declared, and is not on the broker",
            "queue orders.dead: is on the broker",
        ],
        "redeclarable": ["type is 'direct' in the declaration and 'topic'", "x-queue-type is 'quorum'"],
        "dead_letters_land": [
            "gone, which does not exist",
            "empty.dlx, which has no queue",
            "bound for the key 'b.a'",
        ],
        "permitted": [
            "exchange empty.dlx needs configure on empty.dlx",
            "queue orders.a needs write on empty.dlx",
        ],
    }.items():
        assert all(text in found[check] for text in texts), found[check]
    assert live.api.request("GET", path_of("definitions", live.place.vhost)) == before


def test_the_files_stand_in_for_permissions_only_where_the_broker_hides_them(live, monkeypatch):
    live.load(**SOUND)
    vhost, user = live.place.vhost, f"app-{live.place.vhost}"
    rights = {"configure": ".*", "write": ".*", "read": ".*"}
    declared = write("d.json", json.dumps(SOUND | {"permissions": [{"user": user, **rights}]}))
    run = live.drill("topology", declared=declared)
    assert (fired(run), "no such user" in run.checks["permitted"].note) == ({"permitted"}, True), str(run)

    live.api.request("PUT", path_of("users", user), {"password": "hunter2", "tags": "monitoring"})
    assert fired(live.drill("topology", declared=declared)) == {"permitted"}

    live.api.request("PUT", path_of("permissions", vhost, user), dict.fromkeys(rights, "^$"))
    monkeypatch.setenv("LIVE", f"http://{user}:hunter2@{live.api.address}")
    run = live.drill("topology", declared=declared, vhost=vhost)
    assert (run.verdict, "those in the files were used" in str(run)) == ("pass", True), str(run)
    live.api.request("DELETE", path_of("users", user))


def problems(declared, found):
    both = (parse_definitions(table, "a test").placed_in("/") for table in (declared, found))
    return [row.problem for row in Comparer(*both).examine() if row.problem]


@pytest.mark.parametrize(
    ("source", "key", "dead", "dead_key", "lands"),
    [
        ("direct", "a.b", "direct", "dead", False),
        ("topic", "a.b", "topic", "b.*", False),
        ("direct", "a.b", "topic", "a.*", True),
        ("topic", "a.*", "direct", "a.b", True),
        ("fanout", "ignored", "direct", "a.b", True),
    ],
)
def test_a_dead_letter_keeps_the_key_that_it_came_with(source, key, dead, dead_key, lands):
    table = {
        "exchanges": [exchange("", "direct"), exchange("in", source), exchange("dlx", dead)],
        "queues": [queue("q", dead_letter_exchange="dlx"), queue("dead")],
        "bindings": [binding("", "q", "q"), binding("in", "q", key), binding("dlx", "dead", dead_key)],
    }
    lost = "has the dead-letter exchange dlx, where no queue is bound for the key 'a.b'"
    assert problems(table, table) == ([] if lands else [lost])


def test_two_declarations_of_a_queue_must_agree():
    found = {"queues": [queue("q")]}
    assert not problems({"queues": [queue("q") | {"type": "classic"}, queue("q")]}, found)
    [problem] = problems({"queues": [queue("q") | {"type": "quorum"}, queue("q")]}, found)
    assert "x-queue-type is 'quorum' in one and 'classic' in another" in problem


def test_manifests_against_a_history_on_a_private_broker():
    manifests = """
apiVersion: rabbitmq.com/v1beta1
kind: Queue
spec: {name: orders.dead, vhost: shop, type: quorum, durable: true}
---
apiVersion: apps/v1
kind: Deployment
"""
    write("chart/queues.yaml", manifests)
    history = write("old.json", json.dumps({"queues": [queue("orders.dead") | {"vhost": "shop"}]}))
    run = wb.drill("topology", declared="chart", history=history)
    assert fired(run) == {"redeclarable"}, str(run)
    assert wb.load_scenario(run.folder / "scenario.toml").drill.history == (str(Path(history).resolve()),)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"queues": [{"durable": true}]}', "missing required field `name`"),
        ("a.json", "{}", "declares nothing"),
        ("a.yaml", "kind: [", "not valid YAML"),
        ("a.yaml", "[" * 150 + "]" * 150, "over the limit"),
        (
            "a.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over the limit",
        ),
    ],
    ids=range(5),
)
def test_bad_declarations(name, text, message):
    with pytest.raises(wb.InputError, match=message):
        wb.plan_drill("topology", declared=write(name, text), broker="env:LIVE")
