"""The topology drill's reading of RabbitMQ's rules, with no broker."""

import json

import pytest
from drills.definitions import binding, exchange, policy, queue
from support import write

import workbench as wb
from workbench.drills.topology.comparing import Comparer
from workbench.servers.rabbitmq.declarations import parse_answer, parse_definitions, read_declarations


def problems(declared, found, version=(4, 2)):
    both = (parse_definitions(declared, "a test").placed_in("/"), parse_answer(found).placed_in("/"))
    return [(row.aspect, row.problem) for row in Comparer(*both, version).examine() if row.problem]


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
    assert problems(table, table) == ([] if lands else [("dead_letters", lost)])


DLX = {"dead_letter_exchange": "dlx"}
GONE = {"dead_letter_exchange": "gone"}
POLICY_CASES = {
    "a key of another type": ({}, [policy("p", "^q", **DLX, delivery_limit=5)], "has no delivery-limit"),
    "a key of its own type": ({"queue_type": "quorum"}, [policy("p", "^q", **DLX, delivery_limit=5)], None),
    "a mirroring key": ({"queue_type": "quorum"}, [policy("p", "^q", **DLX, ha_mode="all")], "no ha-mode"),
    "only a stream": ({"queue_type": "stream"}, [policy("p", "^q", **DLX)], "no dead-letter-exchange"),
    "a stream among others": ({"queue_type": "stream"}, [policy("p", ".", **DLX)], None),
    "the default exchange": (
        {},
        [policy("p", "^q", dead_letter_exchange="", delivery_limit=5)],
        "has no delivery-limit",
    ),
    "the next one stands in": (
        {},
        [policy("high", "^q", 2, **GONE, delivery_limit=5), policy("low", "^q", **DLX)],
        None,
    ),
    "the next one is wrong": (
        {},
        [policy("high", "^q", 2, **DLX, delivery_limit=5), policy("low", "^q", **GONE)],
        "gone, which does not exist",
    ),
    "outranked everywhere": (
        {},
        [policy("high", "^q", 2, max_length=9), policy("low", "^q", **DLX)],
        "the policy high outranks low",
    ),
    "an exception by priority": (
        {},
        [policy("high", "^q", 2, max_length=9), policy("low", ".", **DLX)],
        None,
    ),
    "a tie": (
        {},
        [policy("a", "^q", **DLX), policy("b", "^q", max_length=9)],
        "a and b have the same priority",
    ),
    "a harmless tie": ({}, [policy("a", "^q", **DLX), policy("b", "^q", **DLX)], None),
    "meant for no queue": ({}, [policy("p", "^q", 0, "exchanges", **DLX)], "applies only to exchanges"),
    "an exception by type": ({}, [policy("p", ".", 0, "quorum_queues", **DLX)], None),
    "the argument wins": (DLX, [policy("p", "^q", **GONE)], None),
    "the policy adds its key": (DLX, [policy("p", "^q", dead_letter_routing_key="x")], "for the key 'x'"),
    "a skipped one adds none": (DLX, [policy("p", "^q", dead_letter_routing_key="x", max_age="1D")], None),
    "the dead-letter queue itself": (
        {"queue_type": "quorum"},
        [policy("p", ".", **DLX, delivery_limit=5)],
        None,
    ),
}


@pytest.mark.parametrize(("arguments", "policies", "expected"), POLICY_CASES.values(), ids=POLICY_CASES)
def test_which_policy_gives_the_dead_letter_exchange(arguments, policies, expected):
    table = {
        "exchanges": [exchange("dlx", "direct")],
        "queues": [queue("q", **arguments), queue("other", queue_type="quorum"), queue("dead")],
        "bindings": [binding("dlx", "dead", "k")],
        "policies": policies,
    }
    found = problems(table, table)
    assert [(aspect, expected in problem) for aspect, problem in found] == (
        [("dead_letters", True)] if expected else []
    ), found


def test_classic_queues_take_a_leader_locator_from_version_4():
    table = {"queues": [queue("q")], "policies": [policy("p", "q", **GONE, queue_leader_locator="balanced")]}
    assert "skips the whole policy" in problems(table, table, (3, 13))[0][1]
    assert "gone, which does not exist" in problems(table, table, (4, 0))[0][1]


def test_two_declarations_of_a_queue_must_agree():
    found = {"queues": [queue("q")]}
    assert not problems({"queues": [queue("q", queue_type="classic"), queue("q")]}, found)
    [(_, problem)] = problems({"queues": [queue("q", queue_type="quorum"), queue("q")]}, found)
    assert "x-queue-type is 'quorum' in one and 'classic' in another" in problem


QUORUM_HOST = [{"name": "/", "default_queue_type": "quorum"}]


@pytest.mark.parametrize(
    ("declared", "found", "aspects"),
    [
        (queue("q", queue_type="quorum"), {"type": "classic"}, ["drift", "redeclare"]),
        (queue("q") | {"type": "quorum"}, {"type": "classic"}, ["drift"]),
        (queue("q") | {"type": "quorum"}, {"type": "quorum"}, ["drift", "redeclare"]),
        (queue("q") | {"type": "rabbit_classic_queue"}, {"type": "classic"}, []),
        (queue("q", queue_type="quorum", max_priority=3), {"type": "quorum"}, ["drift"]),
        (queue("q", max_priority=3), {"type": "classic"}, ["drift", "redeclare"]),
    ],
)
def test_the_type_of_a_queue(declared, found, aspects):
    assert [
        aspect for aspect, _ in problems({"queues": [declared]}, {"queues": [queue("q") | found]})
    ] == aspects


def test_a_queue_that_is_older_than_its_virtual_hosts_default_type():
    found = {"vhosts": QUORUM_HOST, "queues": [queue("q") | {"type": "classic"}]}
    said = "x-queue-type is 'quorum' in the declaration and 'classic' on the broker"
    assert problems({"queues": [queue("q")]}, found) == [("drift", said), ("redeclare", said)]


def test_the_default_queue_type_is_read_from_metadata_alone():
    found, metadata = {"vhosts": [{"name": "/"}]}, {"metadata": {"default_queue_type": "quorum"}}
    differs = [("drift", "its default queue type is 'quorum' in the declaration and 'classic' on the broker")]
    assert problems({"vhosts": [{"name": "/", **metadata}]}, found) == differs
    assert problems(metadata, found) == differs
    assert problems({"vhosts": QUORUM_HOST}, found) == []


def test_an_exchange_that_rabbitmq_3_imported_with_no_auto_delete():
    found = {"exchanges": [exchange("e") | {"auto_delete": "undefined"}]}
    said = "auto_delete is False in the declaration and not set on the broker"
    assert ("redeclare", said) in problems({"exchanges": [exchange("e")]}, found, (3, 13))


def test_a_new_queue_that_the_broker_would_not_create():
    found = problems({"queues": [queue("q", delivery_limit=3)]}, {})
    assert ("redeclare", "a classic queue does not take x-delivery-limit") in found


def test_manifests_have_the_operators_defaults():
    specs = {
        "Queue": {"name": "q", "type": "quorum", "arguments": {"x-queue-type": "classic"}},
        "Exchange": {"name": "e"},
        "Binding": {"source": "e", "destination": "f"},
        "Vhost": {"name": "v", "defaultQueueType": "stream"},
    }
    items = [
        {"apiVersion": "rabbitmq.com/v1beta1", "kind": kind, "spec": spec} for kind, spec in specs.items()
    ]
    found = read_declarations([write("list.json", json.dumps({"apiVersion": "v1", "items": items}))])
    [its_queue], [its_exchange], [its_binding] = found.queues, found.exchanges, found.bindings
    assert (its_queue.vhost, its_queue.durable, its_queue.queue_type) == ("/", True, "quorum")
    assert (its_exchange.durable, its_exchange.type) == (False, "direct")
    assert (its_binding.destination_type, its_binding.routing_key) == ("exchange", "")
    assert found.default_types() == {"v": "stream"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"queues": [{"durable": true}]}', "missing required field `name`"),
        ("a.json", '{"exchanges": [{"name": "e"}]}', "'e' in `exchanges` has no `type`"),
        ("a.json", '{"bindings": [{"source": "e", "destination": "q"}]}', "has no `destination_type`"),
        ("a.json", "{}", "declares nothing"),
        ("a.yaml", "kind: [", "not valid YAML"),
        ("a.yaml", "[" * 150 + "]" * 150, "over the limit"),
        (
            "a.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over the limit",
        ),
    ],
    ids=range(7),
)
def test_bad_declarations(name, text, message):
    with pytest.raises(wb.InputError, match=message):
        wb.plan_drill("topology", declared=write(name, text), broker="env:LIVE")
