"""Builds the evidence database from a journal's frames."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from workbench.evidence.database import Connection, literal
from workbench.evidence.journal import COLUMN_TYPES, Frame
from workbench.evidence.layout import FORMAT_VERSION
from workbench.evidence.records import ROUTE_SLOTS, Point, Status
from workbench.evidence.schema import ENUMS, create_tables, interpret
from workbench.scenario.workload.columns import NONE, Array, Columns, concatenate


def _named(enum: str, code: str) -> str:
    return f"([{', '.join(map(literal, ENUMS[enum]))}]::{enum}[])[{code} + 1]"


_SELECTS = {
    "events": f"""event_key, created_ms, logical, nullif(parent_key, {NONE}), nullif(dependency_key, {NONE}),
        {_named("operation", "operation")}, amount, fingerprint""",
    "attempts": "row, event_key, at_us",
    "outcomes": f"attempt, at_us, {_named('outcome', 'outcome')}",
    "sightings": f"""row, event_key, at_us, {_named("point", f"place // {ROUTE_SLOTS}")},
        {_named("route", f"place % {ROUTE_SLOTS}")}, if(place // {ROUTE_SLOTS} = {Point.egress}, fingerprint, null)""",
    "steps": f"row, nullif(event_key, {NONE}), at_us, nullif(link, 0), lost = 1, shape, serial, amount",
}
# Whole row groups go straight to their final, compressed form.
_ROW_GROUP = 122_880
_DIGESTED_TABLES = ("faults", "shutdown", "callbacks", "raw.nodes", "raw.foreign_ids", "counts")
# The first is free text, which may hold paths and addresses. The steps say all that the others do.
_UNDIGESTED_FIELDS = ("detail", "target", "traits", "aim", "aimed_at", "in_effect_ms")


def _as_arrow(values: Array) -> pa.Array:
    """`pa.array` would import pandas, which takes a sixth of a small run's time."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


class Builder:
    """Fills the connection's current database. Memory stays flat, however many frames are added."""

    def __init__(self, connection: Connection, version: int = FORMAT_VERSION) -> None:
        """`version` is that of the release which recorded the frames."""
        self._connection, self._version = connection, version
        self._waiting: dict[str, list[Columns]] = {name: [] for name in COLUMN_TYPES}
        self._inserted = dict.fromkeys(COLUMN_TYPES, 0)
        # One hash for each column, so that the digest does not depend on where frames were cut.
        self._hashes = {
            (name, column): hashlib.sha256() for name in COLUMN_TYPES for column in COLUMN_TYPES[name]
        }
        self._rows: dict[str, dict[object, dict[str, Any]]] = defaultdict(dict)
        self._last_ms = 0.0
        connection.begin()
        create_tables(connection)
        # A transaction keeps every batch that it has read alive, so the large inserts each get their own.
        connection.commit()

    def add(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._last_ms = frame.at_ms
            for table, identity, row in frame.rows:
                rows = self._rows[table]
                rows[row[identity] if identity else len(rows)] = row
            for name, waiting in self._waiting.items():
                waiting.append(frame.table(name))
                count = sum(len(next(iter(part.values()))) for part in waiting)
                if count >= _ROW_GROUP:
                    self._insert(name, count - count % _ROW_GROUP)

    def finish(self, status: Status | None = None) -> None:
        """`status` overrules what the journal says of how the run ended."""
        for name, waiting in self._waiting.items():
            if waiting:
                self._insert(name, None)
        self._connection.begin()
        run = next(iter(self._rows["run"].values()), None)
        if run is None:
            run = self._rows["run"][0] = {"scenario": "unknown", "subject": "unknown"}
        run |= {"format_version": self._version, "digest": self._digest(), "ended_ms": self._last_ms}
        run["status"] = status or run["status"]
        for table, rows in self._rows.items():
            if rows:
                self._insert_rows(table, [*rows.values()])
        if run["status"] != "completed":
            # Events are generated ahead of the clock; these had not been created when the run ended.
            self._connection.execute(
                "delete from raw.events where created_ms > (select coalesce(max(at_us), -1) / 1000 from raw.attempts)"
            )
        interpret(self._connection)
        self._connection.commit()

    def _insert(self, name: str, count: int | None) -> None:
        columns = concatenate(self._waiting[name])
        batch = {column: values[:count] for column, values in columns.items()}
        count = len(next(iter(batch.values())))
        self._waiting[name][:] = [{column: values[count:] for column, values in columns.items()}]
        for column, values in batch.items():
            self._hashes[name, column].update(values.data)
        batch["row"] = np.arange(self._inserted[name], self._inserted[name] + count)
        self._inserted[name] += count
        if count:
            self._connection.register(
                "batch", pa.table({column: _as_arrow(batch[column]) for column in batch})
            )
            self._connection.execute(f"insert into raw.{name} select {_SELECTS[name]} from batch")
            self._connection.unregister("batch")

    def _insert_rows(self, table: str, rows: list[dict[str, Any]]) -> None:
        columns = {column: [row.get(column) for row in rows] for column in rows[0]}
        unnested = ", ".join(f'unnest(?) as "{column}"' for column in columns)
        self._connection.execute(f"insert into {table} by name select {unnested}", [*columns.values()])

    def _digest(self) -> str:
        # A pipeline has no steps, and keeps the digest that it has in format 1.
        columns = (one for (name, _), one in self._hashes.items() if name != "steps" or self._inserted[name])
        digest = hashlib.sha256(b"".join(column.digest() for column in columns))
        for table in _DIGESTED_TABLES:
            for row in self._rows[table].values():
                digest.update(
                    msgspec.json.encode([row[name] for name in row if name not in _UNDIGESTED_FIELDS])
                )
        return digest.hexdigest()
