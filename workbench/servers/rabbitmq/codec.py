"""AMQP 0-9-1, read and written as leniently as RabbitMQ does.

pamqp gives the layout of each method. Its own decoder and checks refuse much that the broker takes: a timestamp in
microseconds, a correlation id that is no text, a name that is not ASCII.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

import pamqp.frame
from pamqp import commands, encode
from pamqp.header import ContentHeader

from workbench.wire.frames import ProtocolError

PREAMBLE = b"AMQP\x00\x00\x09\x01"
HEARTBEAT = b"\x08\x00\x00\x00\x00\x00\x00\xce"

_METHOD, _HEADER, _BODY, _HEARTBEAT = 1, 2, 3, 8
_FRAME = struct.Struct(">BHI")
_MAX_FRAME_BYTES = 1 << 27
_BODY_FRAME_BYTES = 4_000  # Within the smallest frame size that AMQP allows a broker to set.
_WITH_CONTENT = (commands.Basic.Publish, commands.Basic.Deliver, commands.Basic.GetOk, commands.Basic.Return)
# By what a connection opens with.
_OTHER_PROTOCOLS = {
    "AMQP 1.0": (b"AMQP\x00\x01", b"AMQP\x02", b"AMQP\x03"),
    "TLS": (b"\x16\x03",),
    "STOMP": (b"STOMP", b"CONNECT\n", b"CONNECT\r"),
    "HTTP": (b"GET ", b"PUT ", b"POST ", b"HEAD "),
    "MQTT": (b"\x10",),
    "RabbitMQ's stream protocol": (b"\x00\x00",),
}
_NUMBERS = {
    name: struct.Struct(f">{code}")
    for names, code in (
        ("octet B", "B"),
        ("short u", "H"),
        ("long i", "I"),
        ("longlong timestamp", "Q"),
        ("t", "?"),
        ("b", "b"),
        ("s U", "h"),
        ("I", "i"),
        ("l L T", "q"),
        ("f", "f"),
        ("d", "d"),
    )
    for name in names.split()
}
_MALFORMED = (struct.error, LookupError, RecursionError)


@dataclass(slots=True)
class Command:
    """A method, with its content if it has any. `method` is None for bytes that mean nothing to us."""

    channel: int
    method: Any
    frames: list[bytes]
    properties: dict[str, Any] = field(default_factory=dict)
    body: bytes = b""
    # Of a confirm or a nack, the publishes that it settles.
    tags: Sequence[int] = ()


@dataclass(slots=True)
class _Arriving:
    command: Command
    # None until the header has come.
    missing_bytes: int | None = None


class Reader:
    """Cuts one direction of a connection into whole commands. The broker is the judge of what is valid."""

    def __init__(self, is_of_client: bool) -> None:
        self._buffer = bytearray()
        self._is_at_start, self._is_of_client = True, is_of_client
        self._arriving: dict[int, _Arriving] = {}

    def feed(self, data: bytes) -> list[Command]:
        buffer, start = self._buffer, 0
        done: list[Command] = []
        buffer += data
        if self._is_at_start and len(buffer) >= len(PREAMBLE):
            self._is_at_start = False
            if self._has_preamble(opening := bytes(buffer[: len(PREAMBLE)])):
                done.append(Command(0, None, [opening]))
                start = len(PREAMBLE)
        while len(buffer) - start > _FRAME.size:
            kind, channel, size = _FRAME.unpack_from(buffer, start)
            if kind not in (_METHOD, _HEADER, _BODY, _HEARTBEAT) or size > _MAX_FRAME_BYTES:
                raise ProtocolError("it sent bytes that are no AMQP 0-9-1 frame")
            if (end := start + _FRAME.size + size + 1) > len(buffer):
                break
            self._take(kind, channel, bytes(buffer[start:end]), done)
            start = end
        del buffer[:start]
        return done

    def _has_preamble(self, opening: bytes) -> bool:
        """A broker answers with its own if it does not speak the client's version."""
        for name, starts in _OTHER_PROTOCOLS.items() if self._is_of_client else ():
            if opening.startswith(starts):
                raise ProtocolError(f"it speaks {name}, and the workbench follows only plain AMQP 0-9-1")
        return opening.startswith(b"AMQP")

    def _take(self, kind: int, channel: int, frame: bytes, done: list[Command]) -> None:
        if arriving := self._arriving.get(channel):
            command = arriving.command
            if kind == (_HEADER if arriving.missing_bytes is None else _BODY):
                command.frames.append(frame)
                if arriving.missing_bytes is None:
                    arriving.missing_bytes, command.properties = (
                        int.from_bytes(frame[11:19]),
                        _properties(frame),
                    )
                else:
                    arriving.missing_bytes -= len(frame) - _FRAME.size - 1
                if arriving.missing_bytes <= 0:
                    command.body = b"".join(piece[_FRAME.size : -1] for piece in command.frames[2:])
                    done.append(self._arriving.pop(channel).command)
                return
            done.append(Command(channel, None, self._arriving.pop(channel).command.frames))
        command = Command(channel, _method(frame) if kind == _METHOD else None, [frame])
        if isinstance(command.method, _WITH_CONTENT):
            self._arriving[channel] = _Arriving(command)
        else:
            done.append(command)


@cache
def _layout(kind: Any) -> list[tuple[str, str]]:
    return [(name, kind.amqp_type(name)) for name in kind.__slots__]


def _method(frame: bytes) -> Any:
    try:
        kind = commands.INDEX_MAPPING[int.from_bytes(frame[7:11])]
        method: Any = object.__new__(kind)
        at, bits = 11, 0
        for name, type_ in _layout(kind):
            if type_ == "bit":
                at += not bits
                value, bits = bool(frame[at - 1] >> bits & 1), bits + 1
            else:
                (value, at), bits = _value(type_, frame, at), 0
            setattr(method, name, value)
    except _MALFORMED:
        return None
    return method


def _properties(frame: bytes) -> dict[str, Any]:
    """Those that are set, as far as they can be read."""
    properties, flags, at = {}, int.from_bytes(frame[19:21]), 21
    try:
        for name, type_ in _layout(commands.Basic.Properties):
            if flags & commands.Basic.Properties.flags[name]:
                properties[name], at = _value(type_, frame, at)
    except _MALFORMED:
        pass
    return properties


def _value(type_: str, data: bytes, at: int) -> tuple[Any, int]:
    """And where it ends. The type is one of a method's field, or the letter that a table gives its value."""
    if type_ == "shortstr":
        end = at + 1 + data[at]
        return data[at + 1 : end].decode(errors="backslashreplace"), end
    if number := _NUMBERS.get(type_):
        [value] = number.unpack_from(data, at)
        is_a_date = type_ == "T" and 0 <= value < 2**37
        return datetime.fromtimestamp(value, UTC) if is_a_date else value, at + number.size
    if type_ == "V":
        return None, at
    if type_ == "D":
        return Decimal(_NUMBERS["I"].unpack_from(data, at + 1)[0]).scaleb(-data[at]), at + 5
    end = at + 4 + _NUMBERS["long"].unpack_from(data, at)[0]
    if type_ in ("longstr", "S", "x"):
        return data[at + 4 : end].decode(errors="backslashreplace"), end
    has_names, items, at = {"table": True, "F": True, "A": False}[type_], [], at + 4
    while at < end:
        name, at = _value("shortstr", data, at) if has_names else (None, at)
        value, at = _value(chr(data[at]), data, at + 1)
        items.append((name, value))
    return dict(items) if has_names else [value for _, value in items], end


def _frame(kind: int, channel: int, payload: bytes) -> bytes:
    return _FRAME.pack(kind, channel, len(payload)) + payload + b"\xce"


def method_frame(channel: int, kind: Any, **values: Any) -> bytes:
    """A field that is not given is empty, zero or false."""
    payload, bits = bytearray(kind.index.to_bytes(4)), 0
    for name, type_ in _layout(kind):
        value = values.pop(name, {} if type_ == "table" else "" if type_.endswith("str") else 0)
        if type_ == "bit":
            payload += b"" if bits else b"\0"
            payload[-1] |= value << bits
        else:
            payload += encode.by_type(value, type_)
        bits = bits + 1 if type_ == "bit" else 0
    assert not values, f"{kind.name} has no {values}"
    return _frame(_METHOD, channel, bytes(payload))


def with_login(start_ok: bytes, user: str, password: str) -> bytes:
    """The client's properties stay as they are, since they say what it can be told."""
    end = 15 + int.from_bytes(start_ok[11:15])
    login = (
        encode.short_string("PLAIN")
        + encode.long_string(f"\0{user}\0{password}")
        + encode.short_string("en_US")
    )
    return _frame(_METHOD, 0, start_ok[_FRAME.size : end] + login)


def content_frames(channel: int, properties: commands.Basic.Properties, body: bytes) -> list[bytes]:
    starts = range(0, len(body), _BODY_FRAME_BYTES)
    return [
        pamqp.frame.marshal(ContentHeader(0, len(body), properties), channel),
        *(_frame(_BODY, channel, body[start : start + _BODY_FRAME_BYTES]) for start in starts),
    ]


def settle(waiting: dict[int, Any], tag: int, multiple: bool) -> list[Any]:
    """Take what an ack or a nack covers. Tags were added in rising order, and 0 stands for all."""
    if not multiple:
        return [waiting.pop(tag)] if tag in waiting else []
    covered = []
    for known in waiting:
        if known > tag > 0:
            break
        covered.append(known)
    return [waiting.pop(known) for known in covered]
