"""The steps of one PostgreSQL connection: its statements, and what becomes of its transactions."""

import re
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from workbench.evidence.steps import Step
from workbench.wire.frames import Direction, Frame, ProtocolError

# In place of a version, the first message may ask for one of these. The answer is one byte.
_ENCRYPTION_REQUESTS = (80_877_103, 80_877_104)
_MAX_MESSAGE_BYTES = 1 << 30
_STATEMENT_BYTES = 20_000
_LITERAL = re.compile(r"--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|'(?:[^']|'')*(?:'|$)|(?<![\w$])\d[\d.]*", re.S)
_WRITES = re.compile(r"(?<!for )(?<!key )\b(?:insert|update|delete|merge)\b", re.I)
_CALLS = re.compile(r"""(\bas )?(\w+)"? ?\((?![^()]*\) as (?:not )?(?:materialized )?\()""", re.I)
_TO_SAVEPOINT = re.compile(r"\brollback (?:work |transaction )?to\b", re.I)
_BEGINS = re.compile(r"begin\b|start transaction", re.I)
_WRITTEN_TABLE = re.compile(
    r"""\b(?:insert into|delete from|merge into|(?<!for )(?<!do )(?<!key )update) (?:"?\w+"?\.)?"?(\w+)""",
    re.I,
)
_COUNTED_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")
_FALSE_ROWS = (b"\0\1\0\0\0\1f", b"\0\1\0\0\0\1\0")


@dataclass
class _Request:
    """An Execute, which has one answer; a Query, which has one for each statement; or a Sync, which has none."""

    kind: bytes
    text: str
    event_ids: list[str]


@lru_cache(1_024)
def _without_values(statement: bytes) -> str:
    """They may be secret, and would make each statement differ from the next."""
    text = _LITERAL.sub(lambda found: " " if found[0][0] in "-/" else "?", statement.decode(errors="replace"))
    return " ".join(text.split())


def messages_in(data: bytes) -> Iterator[bytes]:
    """Of a frame that comes after the start of its connection."""
    at = 0
    while at < len(data):
        yield data[at : (at := at + 1 + int.from_bytes(data[at + 1 : at + 5]))]


def _as_text(parameters: bytes) -> bytes:
    """Those of a Bind. In binary, an id may be a UUID or an integer."""
    at, values = 4 + 2 * int.from_bytes(parameters[:2]), []
    for _ in range(int.from_bytes(parameters[at - 2 : at])):
        size = max(0, int.from_bytes(parameters[at : at + 4], signed=True))
        values.append(value := parameters[at + 4 : (at := at + 4 + size)])
        if size in (4, 8, 16) and not (value.isascii() and value.decode().isprintable()):
            values.append(value.hex().encode() if size == 16 else b"%d" % int.from_bytes(value))
    return b" ".join(values)


def _for_each(event_ids: Iterable[str], kind: str, detail: str = "") -> list[Step]:
    return [Step(kind, one, detail=detail) for one in dict.fromkeys(event_ids)] or [Step(kind, detail=detail)]


class PostgresWire:
    """A commit is a step of each event that its transaction named, if it wrote anything and the server took it."""

    keepalive = b""

    def __init__(self, find_ids: Callable[[bytes], list[str]], read_only_names: Container[str]) -> None:
        """A call of any function but those that are named may write."""
        self._ids_in, self._read_only_names = find_ids, read_only_names
        self._buffers = {"to_server": bytearray(), "to_client": bytearray()}
        self._has_started = self._awaits_one_byte = self._is_encrypted = False
        # By name. Each has its text, and the ids in that and in its parameters.
        self._prepared: dict[bytes, tuple[str, list[str]]] = {}
        self._portals: dict[bytes, tuple[str, list[str]]] = {}
        self._requests: deque[_Request] = deque()
        self._event_ids: dict[str, None] = {}
        self._named: dict[str, None] = {}
        # The tables that the transaction has written to.
        self._tables: dict[str, None] = {}
        self._has_written = self._has_failed = self._was_false = False

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        if self._is_encrypted:
            return [Frame(data)]
        buffer, frames, start, end = self._buffers[direction], [], 0, 0
        buffer += data
        while size := self._size_of_next(direction, buffer, end):
            message, end = bytes(buffer[end : end + size]), end + size
            # Messages that make no step go with the next that does.
            if steps := (self._from_client if direction == "to_server" else self._from_server)(message):
                frames.append(Frame(bytes(buffer[start:end]), steps, direction))
                start = end
        frames += [Frame(bytes(buffer[start:end]), (), direction)] if end > start else []
        del buffer[:end]
        return frames

    def _size_of_next(self, direction: Direction, buffer: bytearray, at: int) -> int:
        """Zero until it is whole."""
        if direction == "to_client" and self._awaits_one_byte:
            return min(1, len(buffer) - at)
        has_type = self._has_started or direction == "to_client"
        if len(buffer) - at < has_type + 4:
            return 0
        length = int.from_bytes(buffer[at + has_type : at + has_type + 4])
        if not 4 <= length <= (_MAX_MESSAGE_BYTES if has_type else 10_000):
            raise ProtocolError("it sent bytes that are no message of PostgreSQL's")
        return has_type + length if len(buffer) - at >= has_type + length else 0

    def _from_client(self, message: bytes) -> Sequence[Step]:
        if not self._has_started:
            self._awaits_one_byte = int.from_bytes(message[4:8]) in _ENCRYPTION_REQUESTS
            self._has_started = not self._awaits_one_byte
            return [Step("login")] * self._has_started
        kind, (first, _, rest) = message[:1], message[5:].partition(b"\0")
        match kind:
            case b"P":
                self._prepared[first] = self._read(rest.partition(b"\0")[0])
            case b"B":
                name, _, parameters = rest.partition(b"\0")
                text, event_ids = self._prepared.get(name, ("", []))
                self._portals[first] = text, event_ids + self._ids_in(_as_text(parameters))
            case b"C":
                (self._prepared if first[:1] == b"S" else self._portals).pop(first[1:], None)
            case b"d":
                self._event_ids |= dict.fromkeys(self._ids_in(message))
            case b"S" | b"F":
                self._requests.append(_Request(b"S", "", []))
            case b"Q" | b"E":
                text, event_ids = self._read(first) if kind == b"Q" else self._portals.get(first, ("", []))
                self._requests.append(_Request(kind, text, event_ids))
                # One that names no event, such as the commit, belongs to those of its transaction.
                self._named = {} if _BEGINS.match(text) else self._named
                self._named |= dict.fromkeys(event_ids)
                return _for_each(event_ids or self._named, "statement", text)
        return ()

    def _from_server(self, message: bytes) -> Sequence[Step]:
        if self._awaits_one_byte:
            self._awaits_one_byte, self._is_encrypted = False, message != b"N"
            return ()
        match message[:1]:
            case b"R" if message[5:] == bytes(4):
                return [Step("open")]
            case b"D":
                self._was_false = message[5:] in _FALSE_ROWS
            case b"C" | b"I" | b"s":
                return self._completed(message[5:-1].decode(errors="replace"))
            case b"E":
                return self._failed(message[5:])
            case b"Z":
                while self._requests and self._requests.popleft().kind == b"E":
                    pass  # The server skipped it, after an error.
                has_failed, self._has_failed = self._has_failed, False
                return self._ended("rollback" if has_failed else "commit") if message[5:] == b"I" else ()
        return ()

    def _completed(self, tag: str) -> Sequence[Step]:
        request = self._requests[0] if self._requests else _Request(b"S", "", [])
        if request.kind == b"E":
            self._requests.popleft()
        was_false, self._was_false = self._was_false, False
        if tag == "COMMIT" or (tag == "ROLLBACK" and not _TO_SAVEPOINT.search(request.text)):
            return self._ended(tag.lower())
        self._event_ids |= dict.fromkeys(request.event_ids)
        if self._wrote(tag, request.text):
            self._has_written = True
            self._tables |= dict.fromkeys(_WRITTEN_TABLE.findall(request.text))
        # That is how a try for a lock is refused, by whatever function.
        return [Step("denied", detail=request.text)] if was_false and tag == "SELECT 1" else ()

    def _failed(self, fields: bytes) -> Sequence[Step]:
        self._has_failed = True
        said = {field[:1]: field[1:].decode(errors="replace") for field in fields.split(b"\0")}
        event_ids = self._requests[0].event_ids if self._requests else []
        marks = ("connection",) if said.get(b"V") == "FATAL" else ()
        detail = f"{said.get(b'C')} {said.get(b'M')}"
        return [Step("error", next(iter(event_ids), None), detail=detail, marks=marks)]

    def _ended(self, kind: str) -> Sequence[Step]:
        steps = _for_each(self._event_ids, kind, ", ".join(self._tables)) if self._has_written else []
        self._event_ids, self._tables, self._has_written = {}, {}, False
        self._named = self._named if self._requests and self._requests[-1].kind == b"E" else {}
        return steps

    def _wrote(self, tag: str, text: str) -> bool:
        verb = tag.partition(" ")[0]
        if verb in _COUNTED_WRITES:
            return not tag.endswith(" 0")
        if verb == "SELECT":
            called = (name.lower() for alias, name in _CALLS.findall(text) if not alias)
            return bool(_WRITES.search(text)) or any(name not in self._read_only_names for name in called)
        return verb in ("CALL", "DO")

    def _read(self, statement: bytes) -> tuple[str, list[str]]:
        return _without_values(statement[:_STATEMENT_BYTES]), self._ids_in(statement)
