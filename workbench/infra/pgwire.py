"""Following a PostgreSQL connection from the outside, only far enough to see an event's commit, or a try for a lock."""

import re
from collections.abc import Callable

_IDLE = b"Z\x00\x00\x00\x05I"
_WROTE = re.compile(rb"C\x00\x00\x00.(?:INSERT 0|UPDATE|DELETE|MERGE) [1-9]", re.DOTALL)
# The call by name or, since a prepared statement is not sent again, a row that holds only false, as text or binary.
_LOCK_TRY = re.compile(rb"(?i:advisory_(?:xact_)?lock)|D\x00\x00\x00\x0b\x00\x01\x00\x00\x00\x01[f\x00]")
# Enough to hold an id or a reply that a read has cut in two.
_OVERLAP_BYTES = 128


def shows_a_lock_try(data: bytes) -> bool:
    """Whether these bytes, of either direction, ask for an advisory lock or refuse one."""
    return bool(_LOCK_TRY.search(data))


class Reads:
    """In place of a splitter: each read is passed on as it came."""

    def feed(self, data: bytes) -> list[bytes]:
        return [data]


class Commits:
    def __init__(self, id_pattern: re.Pattern[bytes], committed: Callable[[str], None]) -> None:
        self._id_pattern, self._committed = id_pattern, committed
        self._asked = self._answered = b""
        self._event_id: bytes | None = None
        self._has_written = False

    def from_client(self, frame: bytes) -> None:
        self._asked = self._asked[-_OVERLAP_BYTES:] + frame
        if found := self._id_pattern.findall(self._asked):
            self._event_id = found[-1]

    def from_broker(self, frame: bytes) -> None:
        self._answered = self._answered[-_OVERLAP_BYTES:] + frame
        self._has_written |= bool(_WROTE.search(self._answered))
        if self._answered.endswith(_IDLE):
            if self._event_id and self._has_written and b"ROLLBACK\x00" not in self._answered:
                self._committed(self._event_id.decode())
            self._asked = self._answered = b""
            self._event_id, self._has_written = None, False
