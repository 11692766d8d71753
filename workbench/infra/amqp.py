"""Following one AMQP 0-9-1 connection from the outside, frame by frame."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Protocol, TypeVar

import pamqp.frame
from pamqp import commands
from pamqp.body import ContentBody
from pamqp.exceptions import PAMQPException
from pamqp.header import ContentHeader

_METHOD = 1
_PREAMBLE_BYTES, _FRAME_OVERHEAD = 8, 8
_MAX_FRAME_BYTES = 1 << 27
_BASIC_ACK = b"\x00\x3c\x00\x50"


class NotAmqpError(ValueError):
    """The bytes are not AMQP 0-9-1 frames."""


class Splitter:
    """Cuts a stream into whole frames, the protocol's preamble included."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        buffer, frames, start = self._buffer, [], 0
        buffer += data
        while len(buffer) - start >= _FRAME_OVERHEAD:
            is_preamble = buffer[start : start + 4] == b"AMQP"
            size = (
                _PREAMBLE_BYTES
                if is_preamble
                else int.from_bytes(buffer[start + 3 : start + 7]) + _FRAME_OVERHEAD
            )
            if not is_preamble and (buffer[start] not in (1, 2, 3, 8) or size > _MAX_FRAME_BYTES):
                raise NotAmqpError
            if len(buffer) - start < size:
                break
            frames.append(bytes(buffer[start : start + size]))
            start += size
        del buffer[:start]
        return frames


def is_ack(frame: bytes) -> bool:
    """From the broker, that is a confirm."""
    return frame[0] == _METHOD and frame[7:11] == _BASIC_ACK


@dataclass
class Habits:
    """How a client has used its connection."""

    heartbeat_s: int | None = None
    consumed: bool = False
    auto_acks: int = 0
    publishes: int = 0
    publishes_without_confirms: int = 0
    transient_publishes: int = 0
    transactional: bool = False
    returned: int = 0
    largest_bytes: int = 0
    cancelled_by_broker: bool = False
    broker_error: str | None = None


class Listener(Protocol):
    """Hears what happens to messages, by their `message_id`."""

    def delivered(self, message_id: str, again: bool) -> None: ...

    def acknowledged(self, message_id: str) -> None: ...

    def rejected(self, message_id: str, requeued: bool) -> None: ...

    def published(self, message_id: str, wants_confirm: bool, is_input: bool) -> None: ...

    def confirmed(self, message_id: str) -> None: ...


# A message's id, from its properties and its body, if it has one.
Identify = Callable[[commands.Basic.Properties, bytes], str | None]
# Takes each whole message that the client publishes, with its id.
Keep = Callable[[commands.Basic.Publish, commands.Basic.Properties, bytes, str | None], None]


@dataclass(frozen=True)
class Flow:
    """How to tell a service's inputs from its outputs, and which event each stands for."""

    input_queue: str
    input_addresses: set[tuple[str, str]]
    identify_input: Identify
    identify_output: Identify


@dataclass
class _Content:
    """A message that is arriving in pieces."""

    method: Any
    header: ContentHeader | None = None
    body: bytearray = field(default_factory=bytearray)

    def add(self, piece: ContentHeader | ContentBody) -> commands.Basic.Properties | None:
        """The properties, once the message is whole."""
        if isinstance(piece, ContentHeader):
            self.header = piece
        else:
            self.body += piece.value
        return self.header.properties if self.header and len(self.body) >= self.header.body_size else None


@dataclass
class _Channel:
    unacknowledged: dict[int, str] = field(default_factory=dict)
    unconfirmed: dict[int, str] = field(default_factory=dict)
    # The number of the last publish, once the channel is in confirm mode.
    last_publish: int | None = None
    is_transactional: bool = False
    # The last Consume or Get, and the Consume behind each consumer's tag.
    request: Any = None
    consumers: dict[str | None, Any] = field(default_factory=dict)
    active: set[str | None] = field(default_factory=set)
    delivery: _Content | None = None
    publish: _Content | None = None


T = TypeVar("T")


def settle(waiting: dict[int, T], tag: int, multiple: bool) -> list[T]:
    """Take what an ack or a nack covers. Tags were added in rising order, and 0 stands for all."""
    tags = list(takewhile(lambda known: known <= tag or not tag, waiting)) if multiple else [tag]
    return [waiting.pop(known) for known in tags if known in waiting]


def _decode(frame: bytes) -> tuple[int, Any]:
    try:
        return pamqp.frame.unmarshal(frame)[1:]
    except (PAMQPException, ValueError):
        return 0, None  # The broker is the judge of what is valid.


class Conversation:
    def __init__(self, listener: Listener, flow: Flow, keep: Keep | None = None) -> None:
        self._listener = listener
        self._flow = flow
        self._keep = keep
        self._channels: dict[int, _Channel] = defaultdict(_Channel)
        self.habits = Habits()
        self.open_channels: set[int] = set()
        self.prefetch: int | None = None
        self.has_sent_login = self.is_open = False

    @property
    def consumers(self) -> int:
        return sum(len(channel.active) for channel in self._channels.values())

    @property
    def unacknowledged(self) -> int:
        return sum(len(channel.unacknowledged) for channel in self._channels.values())

    def from_client(self, frame: bytes) -> None:
        number, said = _decode(frame)
        channel = self._channels[number]
        match said:
            case commands.Basic.Publish():
                channel.publish = _Content(said)
            case ContentHeader() | ContentBody() if content := channel.publish:
                self.habits.largest_bytes = max(self.habits.largest_bytes, getattr(said, "body_size", 0))
                if properties := content.add(said):
                    channel.publish = None
                    self._published(channel, content, properties)
            case commands.Basic.Ack():
                for message_id in settle(channel.unacknowledged, said.delivery_tag, said.multiple):
                    self._listener.acknowledged(message_id)
            case commands.Basic.Nack() | commands.Basic.Reject():
                multiple = getattr(said, "multiple", False)
                for message_id in settle(channel.unacknowledged, said.delivery_tag or 0, multiple):
                    self._listener.rejected(message_id, said.requeue)
            case commands.Basic.Consume() | commands.Basic.Get():
                channel.request = channel.consumers[getattr(said, "consumer_tag", None)] = said
                self.habits.consumed |= said.queue == self._flow.input_queue
                self.prefetch = self.prefetch or 0
            case commands.Basic.Qos():
                self.prefetch = said.prefetch_count
            case commands.Basic.Cancel():
                channel.active.discard(said.consumer_tag)
            case commands.Channel.Open():
                self.open_channels.add(number)
            case commands.Connection.StartOk():
                self.has_sent_login = True
            case commands.Tx.Select():
                channel.is_transactional = self.habits.transactional = True
            case commands.Confirm.Select():
                channel.last_publish = channel.last_publish or 0
            case commands.Connection.TuneOk():
                self.habits.heartbeat_s = said.heartbeat
            case commands.Channel.Close() | commands.Channel.CloseOk():
                del self._channels[number]
                self.open_channels.discard(number)

    def from_broker(self, frame: bytes) -> None:
        number, said = _decode(frame)
        channel = self._channels[number]
        match said:
            case commands.Basic.Deliver() | commands.Basic.GetOk():
                channel.delivery = _Content(said)
            case ContentHeader() | ContentBody() if content := channel.delivery:
                if properties := content.add(said):
                    channel.delivery = None
                    self._delivered(channel, content, properties)
            case commands.Basic.Ack():
                for message_id in settle(channel.unconfirmed, said.delivery_tag, said.multiple):
                    self._listener.confirmed(message_id)
            case commands.Basic.Nack():
                settle(channel.unconfirmed, said.delivery_tag, said.multiple)
            case commands.Basic.ConsumeOk():
                channel.consumers.setdefault(said.consumer_tag, channel.request)
                channel.active.add(said.consumer_tag)
            case commands.Connection.OpenOk():
                self.is_open = True
            case commands.Basic.Cancel():
                channel.active.discard(said.consumer_tag)
                self.habits.cancelled_by_broker = True
            case commands.Basic.Return():
                self.habits.returned += 1
            case commands.Connection.Close() | commands.Channel.Close():
                self.habits.broker_error = said.reply_text

    def _delivered(self, channel: _Channel, content: _Content, properties: commands.Basic.Properties) -> None:
        request = channel.consumers.get(getattr(content.method, "consumer_tag", None))
        if not request or request.queue != self._flow.input_queue:
            return
        if not (message_id := self._flow.identify_input(properties, bytes(content.body))):
            return
        self._listener.delivered(message_id, content.method.redelivered)
        if request.no_ack:
            self.habits.auto_acks += 1
            self._listener.acknowledged(message_id)
        else:
            channel.unacknowledged[content.method.delivery_tag] = message_id

    def _published(self, channel: _Channel, content: _Content, properties: commands.Basic.Properties) -> None:
        if channel.last_publish is not None:
            channel.last_publish += 1
        is_input = (content.method.exchange, content.method.routing_key) in self._flow.input_addresses
        identify = self._flow.identify_input if is_input else self._flow.identify_output
        message_id = identify(properties, body := bytes(content.body))
        if self._keep:
            self._keep(content.method, properties, body, message_id)
        if not message_id:
            return
        self.habits.publishes += 1
        self.habits.transient_publishes += properties.delivery_mode != 2
        self.habits.publishes_without_confirms += (
            channel.last_publish is None and not channel.is_transactional
        )
        self._listener.published(message_id, channel.last_publish is not None, is_input)
        if channel.last_publish is not None and not is_input:
            channel.unconfirmed[channel.last_publish] = message_id
