"""On a broker that the tests start, and that the drills take for a live one."""

import asyncio
import json
import socket
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import aio_pika
import pytest
from drills import other_protocols
from drills.definitions import binding, exchange, policy, queue
from support import fired, wait_for, write

import workbench as wb
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq import management
from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.brokers.local import LocalBroker
from workbench.servers.rabbitmq.equivalence import differences, objections
from workbench.servers.rabbitmq.management import Management, path_of
from workbench.servers.rabbitmq.queue_types import TYPES, foreign_policy_keys

SKIPPED = {"dead_letter_exchange": "dlx", "delivery_limit": 5}
BRIEF = {"quiet": "200ms", "lag": "0s", "every": "100ms", "within": "60s"}


class QuickBroker(LocalBroker):
    """Its statistics lag by a second, not ten, and it speaks more protocols."""

    def _configure(self):
        self.mqtt_port, self.stomp_port = free_ports(2)
        super()._configure()
        plugins = "rabbitmq_management, rabbitmq_mqtt, rabbitmq_stomp, rabbitmq_shovel_management"
        (self._folder / "enabled_plugins").write_text(f"[{plugins}].")
        (self._folder / "advanced.config").write_text("[{rabbit, [{quorum_tick_interval, 200}]}].")

    def _configuration(self, own):
        more = {
            "collect_statistics_interval": 100,
            "mqtt.listeners.tcp.1": f"{LOOPBACK}:{self.mqtt_port}",
            "stomp.listeners.tcp.1": f"{LOOPBACK}:{self.stomp_port}",
            **{
                f"management.sample_retention_policies.{of}.minute": 1
                for of in ("global", "basic", "detailed")
            },
        }
        return super()._configuration(own | more)


@pytest.fixture(scope="module")
def broker(shared):
    with closing(QuickBroker(choose_broker(None, False), shared.reaper)) as broker:
        yield broker


@pytest.fixture
def live(broker, monkeypatch):
    with broker.virtual_host("classic") as own:
        api = broker.management()
        url = own.url(own.workbench, own.host, own.ports[0])
        monkeypatch.setenv("LIVE", url)

        def load(**sections):
            api.request("POST", path_of("definitions", own.name), sections)

        def drill(name, **options):
            return wb.drill(name, **{"broker": "env:LIVE", "management": f"http://{api.address}", **options})

        def until(name, **numbers):
            """Until the statistics say this of the queue."""

            def is_so():
                found = api.request("GET", path_of("queues", own.name, name))
                return numbers.items() <= (found | found.get("message_stats", {})).items()

            wait_for(is_so)

        yield SimpleNamespace(api=api, url=url, own=own, load=load, drill=drill, until=until)


def before_samples(monkeypatch, actions):
    """By the number of the gate's sample. Its first reading, number 0, only looks for the queues."""
    pages, numbers = Management.pages, count()

    def read(*arguments):
        actions.get(next(numbers), lambda: None)()
        return pages(*arguments)

    monkeypatch.setattr(Management, "pages", read)


def doubts(run):
    """What the gate says of each queue whose traffic it could not have seen."""
    assert (run.verdict, fired(run)) == ("invalid_run", {"no_traffic"}), str(run)
    return dict(run.sql("select thing, problem from inspected").fetchall())


def test_the_gate_reads_every_page(live, monkeypatch):
    monkeypatch.setattr(management, "_PAGE_SIZE", 2)
    live.load(queues=[queue(f"orders.{number}") for number in range(5)] + [queue("ORDERS.other")])
    message = {"properties": {}, "routing_key": "ORDERS.other", "payload": "", "payload_encoding": "string"}
    live.api.request("POST", path_of("exchanges", live.own.name, "amq.default", "publish"), message)
    run = live.drill("drain-gate", queues="^orders", consumers=0, **BRIEF)
    assert (run.verdict, run.checks["queues_drained"].examined) == ("pass", 5), str(run)
    assert live.own.workbench.password.encode() not in b"".join(p.read_bytes() for p in run.folder.iterdir())


def test_the_gate_sees_depth_an_unsettled_consumer_and_traffic_between_samples(live, monkeypatch):
    live.load(queues=[queue(name, queue_type="quorum") for name in ("q.ready", "q.held", "q.busy", "q.idle")])

    async def disturb(connection):
        channel = await connection.channel()
        for name in ("q.ready", "q.held", "q.busy"):
            await channel.default_exchange.publish(aio_pika.Message(b""), name)
        await (await channel.get_queue("q.held")).get()
        await (await channel.get_queue("q.busy")).get(no_ack=True)
        await (await channel.get_queue("q.idle")).consume(aio_pika.IncomingMessage.ack)

    def between_samples():
        loop.run_until_complete(disturb(connection))
        live.until("q.ready", messages_ready=1)
        live.until("q.held", messages_ready=0, messages_unacknowledged=1)
        live.until("q.busy", publish=1, deliver_get=1)
        live.until("q.idle", consumers=1)

    live.until("q.idle", consumers=0)
    before_samples(monkeypatch, {2: between_samples})
    with closing(asyncio.new_event_loop()) as loop:
        connection = loop.run_until_complete(aio_pika.connect(live.url, loop=loop))
        run = live.drill("drain-gate", queues=r"^q\.", within="0s", quiet="60s", every="100ms")
        loop.run_until_complete(connection.close())
    found = {name: " ".join(sorted(f.detail for f in check.findings)) for name, check in run.checks.items()}
    assert run.verdict == "fail_contract"
    assert "q.held had 0 ready and 1 unacknowledged" in found["queues_drained"], str(run)
    assert "q.ready had 1 ready and 0 unacknowledged" in found["queues_drained"]
    assert "q.idle had between 0 and 1 consumers" in found["consumers_settled"]
    assert "of q.busy changed by 2" in found["no_traffic"]


def test_the_gate_doubts_a_queue_that_the_broker_could_feed_uncounted(live):
    live.load(
        policies=[policy("p", "policy", message_ttl=20), policy("skipped", "^c$", **SKIPPED)],
        exchanges=[exchange("dlx", "direct")],
        queues=[
            queue("a", dead_letter_exchange="", dead_letter_routing_key="old.argument"),
            queue("b", dead_letter_exchange="dlx", dead_letter_routing_key="k"),
            queue("c"),
            queue("old.argument", message_ttl=20),
            queue("old.policy"),
            queue("old.tiny", max_length_bytes=10),
            queue("old.roomy", max_length_bytes=1 << 30),
            queue("old.traces", max_length=0),
            queue("old.keeps", dead_letter_exchange="dlx", dead_letter_routing_key="other"),
            queue("old.fed_by_a_watched_one", message_ttl=20),
        ],
        bindings=[
            *(binding("dlx", f"old.{name}", "k") for name in ("policy", "keeps", "tiny", "roomy")),
            binding("dlx", "old.fed_by_a_watched_one", "other"),
            binding("amq.rabbitmq.trace", "old.traces", "#"),
        ],
    )
    live.until("old.policy", policy="p")
    found = doubts(live.drill("drain-gate", queues="^old", **BRIEF))
    assert {doubt.partition(", so ")[0] for doubt in found.values()} == {
        "old.argument has a message TTL and a can dead-letter into it",
        "old.policy has a message TTL and b can dead-letter into it",
        "old.tiny has a byte limit that one message can exceed and b can dead-letter into it",
        "old.traces has a length limit of 0 and the broker can feed it from amq.rabbitmq.trace",
    }


def test_the_gate_doubts_amqp_1_traffic_even_if_the_client_leaves_before_the_end(live, monkeypatch):
    live.load(queues=[queue("q")])
    listing = path_of("vhosts", live.own.name, "connections")
    with other_protocols.amqp_1(live.own) as client:
        live.until("q", consumers=0, messages_ready=0)
        wait_for(lambda: live.api.request("GET", listing))

        def pass_a_message_and_leave():
            other_protocols.pass_through_amqp_1(client, "q")
            live.until("q", consumers=1, messages=0)
            client.close()
            wait_for(lambda: not live.api.request("GET", listing))
            live.until("q", consumers=0, messages=0)

        before_samples(monkeypatch, {2: pass_a_message_and_leave})
        found = doubts(live.drill("drain-gate", queues="q", **BRIEF))
    assert "q can be reached over AMQP 1-0 (127.0.0.1:" in found["q"]


def test_the_gate_doubts_mqtt_and_local_shovels_but_not_what_runs_on_a_channel(live, broker):
    names = ("topic", "stomp", "local.from", "plain.from", "plain.to")
    live.load(
        queues=[*map(queue, names), queue("local.to", message_ttl=20), queue("plain.ttl", message_ttl=20)],
        bindings=[binding("amq.topic", "topic", "#"), binding("amq.direct", "stomp", "k")],
    )
    for name, protocol, target in [("local", "local", "local.to"), ("plain", "amqp091", "plain.ttl")]:
        ends = {"src-queue": f"{name}.from", "dest-queue": target, "dest-predeclared": True}
        for end in ("src", "dest"):
            ends |= {f"{end}-protocol": protocol, f"{end}-uri": live.url}
        live.api.request("PUT", path_of("parameters", "shovel", live.own.name, name), {"value": ends})
    with ExitStack() as clients:
        clients.enter_context(other_protocols.mqtt(live.own, broker.mqtt_port))
        clients.enter_context(other_protocols.stomp(live.own, broker.stomp_port, "stomp"))
        for name in ("stomp", "local.from", "plain.from"):
            live.until(name, consumers=1)
        live.until("stomp", publish=1, deliver_get=1)
        found = doubts(live.drill("drain-gate", queues=".", **BRIEF))
    assert found.keys() == {"topic", "local.from", "local.to"}
    assert "over MQTT" in found["topic"]
    assert "has a consumer with no AMQP 0-9-1 channel" in found["local.from"]
    assert "has a message TTL and the shovel local feeds it" in found["local.to"]


def test_the_gate_needs_a_login_that_sees_the_clients_of_other_users(live, monkeypatch):
    live.load(queues=[queue("q")])
    user = live.own.service
    monkeypatch.setenv("LIVE", live.own.url(user, live.own.host, live.own.ports[0]))

    def run_as(tag):
        live.api.request("PUT", path_of("users", user.user), {"password": user.password, "tags": tag})
        return live.drill("drain-gate", queues="q", **BRIEF)

    assert "give that login the tag monitoring" in doubts(run_as("management"))["q"]
    assert run_as("monitoring").verdict == "pass"


def test_a_gap_in_sampling_cannot_pass(live, monkeypatch):
    live.load(queues=[queue("q")])
    live.until("q", messages_ready=0)
    # The gap itself: two intervals and 2 s are allowed.
    before_samples(monkeypatch, {1: lambda: time.sleep(2.25)})
    run = live.drill("drain-gate", queues="q", **BRIEF)
    assert (run.verdict, fired(run)) == ("invalid_run", {"watch_unbroken"}), str(run)


@pytest.mark.parametrize("said", [{"disable_stats": True}, {"rates_mode": "none"}], ids=str)
def test_a_broker_with_no_counters_is_refused(live, monkeypatch, said):
    overview = Management.overview
    monkeypatch.setattr(Management, "overview", lambda *arguments: overview(*arguments) | said)
    with pytest.raises(wb.InputError, match="keeps no message counters"):
        live.drill("drain-gate", queues=".")


def test_what_cannot_be_read_is_an_error(live, monkeypatch):
    with pytest.raises(wb.InputError, match=r"no queue in the virtual host .* matches 'nothing'"):
        live.drill("drain-gate", queues="nothing")
    with pytest.raises(wb.InputError, match="no virtual host 'elsewhere'"):
        live.drill("drain-gate", queues=".", vhost="elsewhere")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in (closed.getsockname()[1], live.own.ports[0]):
            with pytest.raises(wb.InputError, match="no management API answers"):
                live.drill("drain-gate", queues=".", management=f"http://127.0.0.1:{port}")
    monkeypatch.setenv("LIVE", f"http://workbench:hunter2@{live.api.address}")
    with pytest.raises(wb.InputError, match="refused the login 'workbench'") as refusal:
        live.drill("drain-gate", queues=".", management=None)
    assert "hunter2" not in str(refusal.value)
    assert not list(Path("runs").glob("*"))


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
    user = live.own.service.user
    before = live.api.request("GET", path_of("definitions", live.own.name))
    run = live.drill("topology", declared=write("sound.json", json.dumps(SOUND)), user=user)
    assert (run.verdict, {check.status for check in run.checks.values()}) == ("pass", {"held"}), str(run)

    live.api.request(
        "PUT",
        path_of("permissions", live.own.name, user),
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
        name: " | ".join(f.detail.replace(f" in {live.own.name}", "") for f in c.findings)
        for name, c in run.checks.items()
    }
    for check, texts in {
        "no_drift": [
            "queue orders.a: is declared, and is not on the broker",
            "queue orders.dead: is on the broker",
            "x-queue-type is 'quorum' in the declaration and 'classic' on the broker",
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
    assert live.api.request("GET", path_of("definitions", live.own.name)) == before


def test_the_files_stand_in_for_permissions_only_where_the_broker_hides_them(live, monkeypatch):
    live.load(**SOUND)
    vhost, user = live.own.name, f"app-{live.own.name}"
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


def test_a_policy_that_the_broker_skips_gives_no_dead_letter_exchange(live):
    table = {
        "exchanges": [exchange("dlx", "fanout")],
        "queues": [queue("in.classic"), queue("in.quorum", queue_type="quorum"), queue("dead")],
        "bindings": [binding("dlx", "dead", "")],
        "policies": [policy("p", "^in", **SKIPPED)],
    }
    live.load(**table)
    run = live.drill("topology", declared=write("d.json", json.dumps(table)))
    assert (fired(run), run.checks["dead_letters_land"].examined) == ({"dead_letters_land"}, 2), str(run)
    [finding] = run.checks["dead_letters_land"].findings
    assert "in.classic" in finding.detail
    assert "skips the whole policy p, because a classic queue has no delivery-limit" in finding.detail


def test_what_a_file_leaves_out_is_read_as_the_import_reads_it(live):
    vhost = live.own.name
    queues = [{"name": "q"}, {"name": "brief", "auto_delete": True}, {"name": "said", "type": "classic"}]
    sections = {
        "exchanges": [{"name": "e", "type": "fanout"}],
        "queues": queues,
        "bindings": [{"source": "e", "destination": "q", "destination_type": "queue"}],
        "policies": [{"name": "p", "pattern": "q", "definition": {"max-length": 9}}],
    }
    table = {name: [entry | {"vhost": vhost} for entry in entries] for name, entries in sections.items()}
    table["vhosts"] = [{"name": vhost, "metadata": {"default_queue_type": "quorum"}}]
    live.api.request("POST", "definitions", table)
    run = live.drill("topology", declared=write("d.json", json.dumps(table)))
    assert fired(run) == {"no_drift"}, str(run)
    [finding] = run.checks["no_drift"].findings
    assert (
        f"said in {vhost}: an import ignores its type 'classic', and makes a quorum queue" in finding.detail
    )

    export = live.api.request("GET", path_of("definitions", vhost))
    assert live.drill("topology", declared=write("export.json", json.dumps(export))).verdict == "pass"


# A value that the broker accepts, for each argument and policy key of that name.
SETTINGS = {
    **dict.fromkeys(("expires", "message-ttl", "max-length", "max-length-bytes"), 600_000),
    **dict.fromkeys(("max-in-memory-length", "max-in-memory-bytes", "delivery-limit"), 5),
    **dict.fromkeys(("consumer-timeout", "stream-max-segment-size-bytes"), 600_000),
    "dead-letter-exchange": "dlx",
    "dead-letter-routing-key": "k",
    "dead-letter-strategy": "at-most-once",
    "initial-cluster-size": 1,
    "max-age": "1D",
    "overflow": "reject-publish",
    "queue-leader-locator": "balanced",
    "queue-master-locator": "client-local",
    "queue-mode": "lazy",
    "queue-version": 2,
    "stream-filter-size-bytes": 32,
}
ONLY_ARGUMENTS = {"max-priority": 3, "single-active-consumer": True, "quorum-initial-group-size": 1, "own": 1}


@pytest.mark.parametrize("queue_type", TYPES)
def test_declarations_are_refused_where_the_broker_refuses_them(live, queue_type):
    def is_refused(declaration):
        try:
            live.api.request("PUT", path_of("queues", live.own.name, declaration["name"]), declaration)
        except BrokerError as error:
            assert "status 400" in str(error)
            return True
        return False

    version, existing = live.api.version(), queue("q", queue_type=queue_type)
    live.load(queues=[existing])
    for key, value in (SETTINGS | ONLY_ARGUMENTS).items():
        wanted = queue("q", queue_type=queue_type, **{key: value})
        [(_, expected)] = differences("queue", wanted, existing, version)
        assert is_refused(wanted) == expected, key
    for number, new in enumerate(
        [
            queue("", queue_type=queue_type, max_priority=3),
            queue("", queue_type=queue_type, delivery_limit=3),
            queue("", queue_type=queue_type, dead_letter_routing_key="k"),
            queue("", queue_type=queue_type) | {"auto_delete": True},
        ]
    ):
        assert is_refused(new | {"name": f"new{number}"}) == any(objections(new, version)), new


def test_policies_are_skipped_where_the_broker_skips_them(live):
    version, vhost = live.api.version(), live.own.name
    live.load(queues=[queue(name, queue_type=name) for name in TYPES])
    for key, value in (SETTINGS | {"target-group-size": 1}).items():
        live.api.request("PUT", path_of("policies", vhost, "p"), policy("p", ".", **{key: value}))
        listing = live.api.request("GET", path_of("queues", vhost) + "?disable_stats=true")
        applied = {found["name"] for found in listing if found.get("policy")}
        assert applied == {name for name in TYPES if not foreign_policy_keys(name, {key: value}, version)}, (
            key
        )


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
    assert fired(run) == {"no_drift", "redeclarable"}, str(run)
    assert wb.load_scenario(run.folder / "scenario.toml").drill.history == (str(Path(history).resolve()),)
