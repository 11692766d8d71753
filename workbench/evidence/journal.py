"""The append-only file that a live run writes. A torn last frame is ignored on reading."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from workbench.errors import InputError
from workbench.evidence.layout import FORMAT_VERSION
from workbench.scenario.workload.columns import Columns

_MAGIC = b"fault-workbench journal %d\n"
_HEADER = struct.Struct("<QI")

# The large tables, whose columns are stored as raw little-endian arrays.
COLUMN_TYPES = {
    "events": {
        "event_key": "<i8",
        "created_ms": "<i8",
        "logical": "<i4",
        "parent_key": "<i8",
        "dependency_key": "<i8",
        "operation": "u1",
        "amount": "<i4",
        "fingerprint": "<u4",
    },
    "attempts": {"event_key": "<i8", "at_us": "<i8"},
    "outcomes": {"attempt": "<i8", "at_us": "<i8", "outcome": "u1"},
    "sightings": {"event_key": "<i8", "at_us": "<i8", "place": "u1", "fingerprint": "<u4"},
    "steps": {
        "event_key": "<i8",
        "at_us": "<i8",
        "link": "<i4",
        "lost": "u1",
        "shape": "<i4",
        "serial": "<i8",
        "amount": "<i8",
    },
}


class Frame(msgspec.Struct):
    """All that was recorded between two flushes. It refers to nothing in a later frame."""

    at_ms: float
    columns: dict[str, dict[str, memoryview]]
    rows: list[tuple[str, str | None, dict[str, Any]]]

    def table(self, name: str) -> Columns:
        return {
            column: np.frombuffer(self.columns.get(name, {}).get(column, b""), dtype)
            for column, dtype in COLUMN_TYPES[name].items()
        }


def pack(name: str, columns: Columns) -> dict[str, memoryview]:
    return {
        column: np.ascontiguousarray(columns[column], dtype).data.cast("B")
        for column, dtype in COLUMN_TYPES[name].items()
        if len(columns[column])
    }


class JournalWriter:
    def __init__(self, path: Path) -> None:
        # Unbuffered: what `append` has written survives the death of this process.
        self._file = path.open("xb", buffering=0)
        self._write(_MAGIC % FORMAT_VERSION)

    def append(self, frame: Frame) -> None:
        body = msgspec.msgpack.encode(frame)
        self._write(_HEADER.pack(len(body), zlib.crc32(body)))
        self._write(body)

    def close(self) -> None:
        self._file.close()

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]


def version_of(file: BinaryIO) -> int:
    """Leaves the file at its first frame."""
    file.seek(0)
    first_line = file.readline(100)
    for version in range(FORMAT_VERSION, 0, -1):
        if (_MAGIC % version).startswith(first_line):
            return version
    raise InputError(f"{file.name} is not a journal that this release can read")


def read_frames(file: BinaryIO) -> Iterator[Frame]:
    size = file.seek(0, 2)
    version_of(file)
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        length, checksum = _HEADER.unpack(header)
        if not 0 < length <= size - file.tell() or zlib.crc32(body := file.read(length)) != checksum:
            return
        yield msgspec.msgpack.decode(body, type=Frame)
