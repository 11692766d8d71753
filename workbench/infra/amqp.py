"""Following one AMQP 0-9-1 connection from the outside, frame by frame."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Protocol

import pamqp.frame
from pamqp import commands
from pamqp.exceptions import PAMQPException
from pamqp.header import ContentHeader

_METHOD, _HEADER = 1, 2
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


def is_confirm(frame_from_broker: bytes) -> bool:
    return frame_from_broker[0] == _METHOD and frame_from_broker[7:11] == _BASIC_ACK


@dataclass
class Habits:
    """How a client has used its connection."""

    heartbeat_s: int | None = None
    consumed: bool = False
    auto_acks: int = 0
    publishes: int = 0
    publishes_without_confirms: int = 0
    transient_publishes: int = 0


class Listener(Protocol):
    """Hears what happens to messages, by their `message_id`."""

    def delivered(self, message_id: str, again: bool) -> None: ...

    def acknowledged(self, message_id: str) -> None: ...

    def rejected(self, message_id: str, requeued: bool) -> None: ...

    def published(self, message_id: str, wants_confirm: bool) -> None: ...

    def confirmed(self, message_id: str) -> None: ...


@dataclass
class _Channel:
    unacknowledged: dict[int, str] = field(default_factory=dict)
    unconfirmed: dict[int, str] = field(default_factory=dict)
    # The number of the last publish, once the channel is in confirm mode.
    last_publish: int | None = None
    requested_no_ack: bool = False
    no_ack_consumers: set[str] = field(default_factory=set)
    # The method in each direction whose content header comes next.
    delivery: Any = None
    publish: Any = None


def _settle(waiting: dict[int, str], tag: int, multiple: bool) -> list[str]:
    tags = [known for known in waiting if known <= tag or not tag] if multiple else [tag]
    return [waiting.pop(known) for known in tags if known in waiting]


def _decode(frame: bytes) -> tuple[int, Any]:
    try:
        return pamqp.frame.unmarshal(frame)[1:] if frame[0] in (_METHOD, _HEADER) else (0, None)
    except (PAMQPException, ValueError):
        return 0, None  # The broker is the judge of what is valid.


class Conversation:
    """Follows deliveries from `input_queue`, and publishes to anywhere else."""

    def __init__(self, listener: Listener, input_queue: str) -> None:
        self._listener = listener
        self._input_queue = input_queue
        self._channels: dict[int, _Channel] = defaultdict(_Channel)
        self.habits = Habits()

    @property
    def unacknowledged(self) -> int:
        return sum(len(channel.unacknowledged) for channel in self._channels.values())

    def from_client(self, frame: bytes) -> None:
        number, said = _decode(frame)
        channel = self._channels[number]
        match said:
            case commands.Basic.Publish():
                channel.publish = said
            case ContentHeader() if channel.publish:
                self._publish(channel, said.properties)
            case commands.Basic.Ack():
                for message_id in _settle(channel.unacknowledged, said.delivery_tag, said.multiple):
                    self._listener.acknowledged(message_id)
            case commands.Basic.Nack() | commands.Basic.Reject():
                multiple = getattr(said, "multiple", False)
                for message_id in _settle(channel.unacknowledged, said.delivery_tag or 0, multiple):
                    self._listener.rejected(message_id, said.requeue)
            case commands.Basic.Consume() | commands.Basic.Get():
                channel.requested_no_ack = said.no_ack
                self.habits.consumed |= said.queue == self._input_queue
            case commands.Confirm.Select():
                channel.last_publish = channel.last_publish or 0
            case commands.Connection.TuneOk():
                self.habits.heartbeat_s = said.heartbeat
            case commands.Channel.Close() | commands.Channel.CloseOk():
                del self._channels[number]

    def from_broker(self, frame: bytes) -> None:
        number, said = _decode(frame)
        channel = self._channels[number]
        match said:
            case commands.Basic.Deliver() | commands.Basic.GetOk():
                channel.delivery = said
            case ContentHeader() if channel.delivery:
                self._deliver(channel, said.properties.message_id)
            case commands.Basic.Ack():
                for message_id in _settle(channel.unconfirmed, said.delivery_tag, said.multiple):
                    self._listener.confirmed(message_id)
            case commands.Basic.Nack():
                _settle(channel.unconfirmed, said.delivery_tag, said.multiple)
            case commands.Basic.ConsumeOk() if channel.requested_no_ack:
                channel.no_ack_consumers.add(said.consumer_tag or "")

    def _deliver(self, channel: _Channel, message_id: str | None) -> None:
        delivery, channel.delivery = channel.delivery, None
        if not message_id or delivery.routing_key != self._input_queue:
            return
        self._listener.delivered(message_id, delivery.redelivered)
        is_get = isinstance(delivery, commands.Basic.GetOk)
        if channel.requested_no_ack if is_get else delivery.consumer_tag in channel.no_ack_consumers:
            self.habits.auto_acks += 1
            self._listener.acknowledged(message_id)
        else:
            channel.unacknowledged[delivery.delivery_tag] = message_id

    def _publish(self, channel: _Channel, properties: commands.Basic.Properties) -> None:
        publish, channel.publish = channel.publish, None
        if channel.last_publish is not None:
            channel.last_publish += 1
        if not properties.message_id or publish.routing_key == self._input_queue:
            return
        self.habits.publishes += 1
        self.habits.transient_publishes += properties.delivery_mode != 2
        if channel.last_publish is None:
            self.habits.publishes_without_confirms += 1
        else:
            channel.unconfirmed[channel.last_publish] = properties.message_id
        self._listener.published(properties.message_id, channel.last_publish is not None)
