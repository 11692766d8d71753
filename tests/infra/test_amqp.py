from contextlib import suppress
from itertools import pairwise
from unittest.mock import Mock, call

import pamqp.frame
from hypothesis import given
from hypothesis import strategies as st
from pamqp.body import ContentBody
from pamqp.commands import Basic, Confirm
from pamqp.header import ContentHeader, ProtocolHeader

from workbench.infra.amqp import Conversation, Flow, NotAmqpError, Splitter
from workbench.subjects.service.messages import identifier


def wire(*frames):
    return [pamqp.frame.marshal(frame, 1) for frame in frames]


def message(method, name):
    return wire(
        method, ContentHeader(0, 4, Basic.Properties(message_id=name)), ContentBody(b"bo"), ContentBody(b"dy")
    )


def conversation(listener):
    return Conversation(
        listener, Flow("in", {("", "in")}, identifier("message_id"), identifier("message_id"))
    )


FRAMES = wire(ProtocolHeader(), Confirm.Select()) + message(Basic.Publish(routing_key="out"), "AMQP")


@given(st.lists(st.integers(0, len(b"".join(FRAMES)))))
def test_frames_come_out_whole_wherever_the_stream_is_cut(cuts):
    stream, splitter = b"".join(FRAMES), Splitter()
    edges = [0, *sorted(cuts), len(stream)]
    assert [frame for start, end in pairwise(edges) for frame in splitter.feed(stream[start:end])] == FRAMES


@given(st.sampled_from(FRAMES), st.integers(0, 40), st.integers(0, 255))
def test_a_damaged_frame_tells_of_no_message(frame, index, byte):
    listener, damaged = Mock(), bytearray(frame)
    damaged[index % len(frame)] = byte
    with suppress(NotAmqpError):
        for piece in Splitter().feed(bytes(damaged)):
            conversation(listener).from_client(piece)
            conversation(listener).from_broker(piece)
    assert not listener.mock_calls


def test_acks_and_confirms_are_traced_to_their_messages():
    talk = conversation(listener := Mock())
    script = [
        (talk.from_client, wire(Confirm.Select(), Basic.Consume(queue="in"))),
        (talk.from_broker, wire(Basic.ConsumeOk("tag"))),
        *[(talk.from_broker, message(Basic.Deliver("tag", n, n == 3, "", "in"), f"e{n}")) for n in (1, 2, 3)],
        (
            talk.from_client,
            message(Basic.Publish(routing_key="logs"), None)
            + message(Basic.Publish(routing_key="out"), "e1"),
        ),
        (talk.from_broker, wire(Basic.Ack(1), Basic.Ack(2))),
        (talk.from_client, wire(Basic.Ack(2, multiple=True), Basic.Reject(3, requeue=False))),
    ]
    for hear, frames in script:
        for frame in frames:
            hear(frame)
    assert listener.mock_calls == [
        *(call.delivered("e1", False), call.delivered("e2", False), call.delivered("e3", True)),
        *(call.published("e1", True, False), call.confirmed("e1")),
        *(call.acknowledged("e1"), call.acknowledged("e2"), call.rejected("e3", False)),
    ]
    assert talk.unacknowledged == 0
