"""The steps of AMQP: from frames that pika writes, and from pika itself on a real broker."""

import datetime
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

import pika
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pika import frame, spec
from pika.spec import Basic, Channel, Confirm, Tx
from servers.tapping import ShortIds, tapped

from workbench.scenario.service import Service, choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker
from workbench.servers.rabbitmq.codec import PREAMBLE, Reader
from workbench.servers.rabbitmq.messages import Identities
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.wire import AmqpWire
from workbench.wire.frames import ProtocolError

UP, DOWN = "to_server", "to_client"
SERVICE = Service.model_validate({"command": "true", "input": {"queue": "in"}, "output": {"queue": "out"}})


def new_wire():
    return AmqpWire(
        Identities(SERVICE, Names.of(SERVICE, ""), ShortIds(), lambda queue: ("input",) * (queue == "in"))
    )


def said(*methods, channel=1):
    return b"".join(frame.Method(channel, method).marshal() for method in methods)


def message(method, name, body=b"body", channel=1, **properties):
    header = frame.Header(channel, len(body), spec.BasicProperties(message_id=name, **properties))
    pieces = (frame.Body(channel, piece).marshal() for piece in (body[:2], body[2:]) if piece)
    return said(method, channel=channel) + header.marshal() + b"".join(pieces)


def publish(name, key="out", **more):
    return UP, message(Basic.Publish(exchange="", routing_key=key), name, **more)


def deliver(*tags, consumer="tag"):
    return DOWN, b"".join(message(Basic.Deliver(consumer, tag, False, "", "in"), f"e{tag}") for tag in tags)


def brief(steps):
    return " ".join(f"{step.kind}:{step.event_id}" for step in steps if step.event_id)


def steps_of(script):
    wire = new_wire()
    return [step for direction, data in script for one in wire.frames(direction, data) for step in one.steps]


CONSUMING = [(UP, said(Basic.Consume(queue="in"))), (DOWN, said(Basic.ConsumeOk("tag")))]
CONFIRMING, IN_A_TRANSACTION = (UP, said(Confirm.Select())), (UP, said(Tx.Select()))
SCRIPTS = {
    "acks, singly and in batches": (
        [
            *CONSUMING,
            deliver(1, 2, 3, 4),
            (UP, said(Basic.Ack(2, True), Basic.Reject(4, False), Basic.Nack(0, True))),
        ],
        "deliver:e1 deliver:e2 deliver:e3 deliver:e4 ack:e1 ack:e2 reject:e4 requeue:e3",
    ),
    "a publish with no id takes a number too": (
        [
            CONFIRMING,
            publish(None),
            publish("e1"),
            publish("e2"),
            (DOWN, said(Basic.Ack(2, True), Basic.Nack(3))),
        ],
        "publish:e1 publish:e2 confirm:e1 nack:e2",
    ),
    "an id anywhere in a message": ([publish(None, "retry", body=b'{"of": "e7"}')], "publish:e7"),
    "a consume that waits for no answer": (
        [
            (UP, said(Basic.Consume(queue="in", consumer_tag="own", nowait=True, no_ack=True))),
            deliver(1, consumer="own"),
        ],
        "deliver:e1 ack:e1",
    ),
    "a get": (
        [
            (UP, said(Basic.Get(queue="in"), Basic.Get(queue="in"))),
            (DOWN, said(Basic.GetEmpty()) + message(Basic.GetOk(1, False, "", "in", 0), "e1")),
            (UP, said(Basic.Ack(1))),
        ],
        "deliver:e1 ack:e1",
    ),
    "a recover": (
        [*CONSUMING, deliver(1), (UP, said(Basic.Recover(requeue=True), Basic.Ack(1)))],
        "deliver:e1 requeue:e1",
    ),
    "a transaction counts at its commit": (
        [
            *CONSUMING,
            IN_A_TRANSACTION,
            deliver(1),
            publish("e1"),
            (UP, said(Basic.Ack(1))),
            deliver(2),
            (UP, said(Tx.Commit())),
            (DOWN, said(Tx.CommitOk())),
        ],
        "deliver:e1 deliver:e2 publish:e1 ack:e1 confirm:e1",
    ),
    "a rollback leaves the delivery held": (
        [
            *CONSUMING,
            IN_A_TRANSACTION,
            deliver(1, 2),
            publish("e1"),
            (UP, said(Basic.Ack(1), Tx.Rollback())),
            (UP, said(Basic.Ack(1, True), Tx.Commit())),
        ],
        "deliver:e1 deliver:e2 rollback:e1 ack:e1",
    ),
    "a closed channel gives back what it holds, and hears no more": (
        [
            *CONSUMING,
            deliver(1),
            (DOWN, said(Channel.Close(406, "PRECONDITION_FAILED", 0, 0))),
            (UP, said(Basic.Ack(1))),
            publish("e1"),
            (UP, said(Channel.CloseOk(), Channel.Open())),
            publish("e2"),
        ],
        "deliver:e1 release:e1 publish:e2",
    ),
    "what the broker takes and a strict decoder does not": (
        [
            CONFIRMING,
            publish("e1", timestamp=2**60),
            publish("e2", correlation_id=b"\xff\xfe"),
            publish("e3", "größe"),
            (DOWN, said(Basic.Ack(3))),
        ],
        "publish:e1 publish:e2 publish:e3 confirm:e3",
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
@given(data=st.data())
def test_steps_are_the_same_wherever_the_stream_is_split(name, data):
    script, expected = SCRIPTS[name]
    wire, frames = new_wire(), []
    for direction, stream in [(UP, PREAMBLE), *script]:
        cuts = data.draw(st.lists(st.integers(0, len(stream)), max_size=4))
        for start, end in pairwise([0, *sorted(cuts), len(stream)]):
            frames += wire.frames(direction, stream[start:end])
    assert brief(step for one in frames for step in one.steps) == expected
    assert b"".join(one.data for one in frames) == PREAMBLE + b"".join(stream for _, stream in script)


def test_only_what_can_reach_the_output_queue_is_an_output():
    steps = steps_of([publish("e1", key, delivery_mode=2) for key in ("out", "in", "retry")])
    assert [step.marks for step in steps] == [("output",), ("input",), ()]


def test_messages_of_two_channels_may_be_interleaved():
    first, second = (
        message(Basic.Publish(exchange="", routing_key="out"), f"e{n}", channel=n) for n in (1, 2)
    )
    cut = len(said(Basic.Publish(exchange="", routing_key="out")))
    assert brief(steps_of([(UP, first[:cut] + second + first[cut:])])) == "publish:e2 publish:e1"


VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.text(max_size=5))
    | st.sampled_from([Decimal("1.25"), datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC)]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text(max_size=5), VALUES, max_size=4))
def test_headers_read_as_pika_wrote_them(headers):
    [command] = Reader(is_of_client=True).feed(publish("e1", headers=headers)[1])
    assert (command.properties["headers"], command.properties["message_id"]) == (headers, "e1")


@given(st.sampled_from(list(SCRIPTS)), st.integers(0, 400), st.integers(0, 255))
def test_damage_is_left_to_the_broker_or_named(name, index, byte):
    wire, passed, sent = new_wire(), b"", b""
    with suppress(ProtocolError):
        for direction, stream in SCRIPTS[name][0]:
            damaged = bytearray(stream)
            damaged[index % len(stream)] = byte
            sent += damaged
            passed += b"".join(one.data for one in wire.frames(direction, bytes(damaged)))
    assert len(passed) <= len(sent)


@pytest.mark.parametrize(
    ("opening", "name"),
    [
        (b"AMQP\3\1\0\0", "AMQP 1.0"),
        (b"AMQP\0\1\0\0", "AMQP 1.0"),
        (b"\x16\3\1\2\0\1\0\1", "TLS"),
        (b"GET / HT", "HTTP"),
    ],
)
def test_another_protocol_is_named(opening, name):
    with pytest.raises(ProtocolError, match=f"it speaks {name},"):
        new_wire().frames(UP, opening)


def test_the_steps_agree_with_what_a_real_broker_does(shared):
    with shared_broker(shared, choose_broker(None, False)).virtual_host("classic") as vhost:
        with (
            tapped(vhost.connect, new_wire) as (port, steps),
            pika.BlockingConnection(pika.URLParameters(vhost.url(vhost.service, vhost.host, port))) as client,
        ):
            channel = client.channel()
            channel.queue_declare("in", durable=True)
            channel.tx_select()
            for name, end in (
                ("e1", channel.tx_commit),
                ("e2", channel.tx_rollback),
                ("e3", channel.tx_commit),
            ):
                channel.basic_publish("", "in", b"", pika.BasicProperties(message_id=name, timestamp=2**60))
                end()
            channel.basic_ack(channel.basic_get("in")[0].delivery_tag)
            channel.tx_rollback()
            channel.basic_ack(channel.basic_get("in")[0].delivery_tag)
            channel.tx_commit()
            channel.close()
            left = [client.channel().basic_get("in", auto_ack=True)[1] for _ in range(2)]
        assert [properties and properties.message_id for properties in left] == ["e1", None]
        assert brief(steps) == (
            "publish:e1 confirm:e1 rollback:e2 publish:e3 confirm:e3 deliver:e1 deliver:e3 ack:e3 release:e1"
            " deliver:e1 ack:e1"
        )
