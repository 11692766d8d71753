"""Collects evidence on the run's thread, at the least cost, for another thread to flush.

The hot paths extend flat lists with one call each. That is atomic, and leaves no object for each row.
"""

import threading
from array import array
from collections.abc import Callable
from typing import Any, Protocol
from zlib import crc32

import msgspec
import numpy as np

from workbench.evidence.journal import Frame, pack
from workbench.evidence.keys import Keys, printable
from workbench.evidence.records import Outcome, Point, Record, sighting_code
from workbench.evidence.steps import Shapes, Taken, step_columns
from workbench.scenario.event import NODE_SLOTS, Event, encode
from workbench.scenario.workload import Chunk
from workbench.scenario.workload.columns import Array, Columns, concatenate
from workbench.scenario.workload.events import payload_columns
from workbench.secrets.hiding import Secrets

_EGRESS = sighting_code(Point.egress)
_KEPT_CONTENTS = 10_000
_CONTENT_BYTES = 2_000


class HasTime(Protocol):
    @property
    def now_ms(self) -> float: ...


def _fingerprints(contents: Any, count: int) -> Array:
    return np.fromiter(map(crc32, contents), np.uint32, count)


def _with_sorted_payload(content: bytes) -> bytes:
    """Payloads are generated with sorted keys. One that was rebuilt in another order is still intact."""
    fields = msgspec.json.decode(content)
    if isinstance(fields, dict) and isinstance(fields.get("payload"), dict):
        fields["payload"] = dict(sorted(fields["payload"].items()))
    return encode(fields)


def _microseconds(times_ms: list[float]) -> Array:
    return np.rint(np.fromiter(times_ms, np.float64, len(times_ms)) * 1_000)


def _take(items: list[Any], count: int | None = None) -> list[Any]:
    """Remove what is there now. The other thread may go on adding at the end."""
    taken = items[:count]
    del items[: len(taken)]
    return taken


def as_row(record: Record, secrets: Secrets) -> tuple[str, str | None, dict[str, Any]]:
    fields = msgspec.structs.asdict(record)
    for name in filter(fields.get, record.free_text):
        fields[name] = secrets.hide(fields[name])
    for name in filter(fields.get, record.judged_text):
        fields[name] = secrets.hide_in_message(fields[name])
    return (
        record.table,
        record.identity,
        {name: printable(value) if isinstance(value, str) else value for name, value in fields.items()},
    )


class Recorder:
    def __init__(self, clock: HasTime, nodes: tuple[str, ...], secrets: Secrets) -> None:
        self._clock, self._secrets = clock, secrets
        self._keys = Keys(nodes)
        self._events: list[tuple[list[str], Columns]] = []
        self._attempts: list[Any] = []
        self._outcomes: list[Any] = []
        self._sightings: list[Any] = []
        self._contents: list[bytes] = []
        self._steps: list[Taken] = []
        self._shapes = Shapes()
        self._rows: list[tuple[str, str | None, dict[str, Any]]] = [
            ("raw.nodes", None, {"node_index": index, "node_id": node}) for index, node in enumerate(nodes)
        ]
        self._flushed = 0
        self._position_lock = threading.Lock()
        self._expected = [array("I") for _ in nodes]
        self._kept_contents = 0
        self.attempts = 0
        # Takes (event id, time in ms, sighting code). A bound method of the list, because stages call it the most.
        self.see: Callable[[tuple[str, float, int]], None] = self._sightings.extend
        # A run has steps or sightings, never both.
        self.take: Callable[[Taken], None] = self._steps.append

    @property
    def position(self) -> int:
        """The position that the next sighting or step will have."""
        with self._position_lock:
            return self._flushed + len(self._sightings) // 3 + len(self._steps)

    def add_events(self, chunk: Chunk) -> None:
        """Call this before any stage can touch the events."""
        fingerprints = _fingerprints(map(encode, chunk.events), len(chunk.events))
        columns = chunk.columns | payload_columns(chunk.columns)
        columns |= {"event_key": columns["key"], "fingerprint": fingerprints}
        self._events.append(([event.id for event in chunk.events], columns))

    def attempt(self, event_id: str) -> int:
        """Call this before sending. The outcome is unknown until `settle` says otherwise."""
        self._attempts.extend((event_id, self._clock.now_ms))
        number = self.attempts
        self.attempts = number + 1
        return number

    def settle(self, attempt: int, outcome: Outcome) -> None:
        self._outcomes.extend((attempt, self._clock.now_ms, outcome))

    def see_egress(self, event: Event) -> None:
        """The content is taken at once, because a payload can be changed in place."""
        event_id = event.id
        self._contents.append(encode(event))
        self._sightings.extend((event_id, self._clock.now_ms, _EGRESS))

    def see_encoded_egress(self, event_id: str, at_ms: float, content: bytes) -> None:
        self._contents.append(content)
        self._sightings.extend((event_id, at_ms, _EGRESS))

    def note(self, record: Record) -> None:
        self._rows.append(as_row(record, self._secrets))

    def flush(self) -> Frame:
        """Take all that has been recorded. Effects are taken before causes, so that none lacks its cause."""
        rows = _take(self._rows)
        with self._position_lock:
            first_position = self._flushed
            sightings, steps = _take(self._sightings), _take(self._steps)
            self._flushed += len(sightings) // 3 + len(steps)
        outcomes, attempts, events = _take(self._outcomes), _take(self._attempts), _take(self._events)
        at_ms = self._clock.now_ms

        tables = {"events": self._event_columns(events)} if events else {}
        tables["attempts"] = {
            "event_key": self._keys.of(attempts[0::2]),
            "at_us": _microseconds(attempts[1::2]),
        }
        tables["outcomes"] = {
            "attempt": np.fromiter(outcomes[0::3], np.int64),
            "at_us": _microseconds(outcomes[1::3]),
            "outcome": np.frombuffer(bytes(outcomes[2::3]), np.uint8),
        }
        tables["sightings"], altered = self._sighting_columns(sightings)
        for index, content in altered:
            text = self._secrets.hide(content.decode(errors="replace"))[:_CONTENT_BYTES]
            rows.append(("raw.contents", None, {"position": first_position + index, "content": text}))
        if steps:
            tables["steps"] = step_columns(steps, self._keys, self._shapes)
        for number, shape in _take(self._shapes.new):
            texts = {
                name: self._secrets.hide_in_message(getattr(shape, name)) for name in ("address", "detail")
            }
            rows.append(("raw.shapes", None, {"shape": number, **shape._asdict(), **texts}))
        for key, event_id in _take(self._keys.new_foreign):
            shown = self._secrets.hide_in_message(event_id)
            rows.append(("raw.foreign_ids", None, {"event_key": key, "event_id": shown}))
        return Frame(at_ms, {name: pack(name, columns) for name, columns in tables.items()}, rows)

    def _event_columns(self, chunks: list[tuple[list[str], Columns]]) -> Columns:
        columns = concatenate([columns for _, columns in chunks])
        self._keys.expect([event_id for ids, _ in chunks for event_id in ids], columns["key"])
        nodes = columns["key"] % NODE_SLOTS
        for node in np.unique(nodes):
            self._expected[node].frombytes(columns["fingerprint"][nodes == node].tobytes())
        return columns

    def _sighting_columns(self, flat: list[Any]) -> tuple[Columns, list[tuple[int, bytes]]]:
        """Also returns the contents that differ from what was sent, to show as counterexamples."""
        keys, places = self._keys.of(flat[0::3]), np.frombuffer(bytes(flat[2::3]), np.uint8)
        # A subject whose output has a body of its own records egress with `see`, and gives no contents.
        egress = np.flatnonzero(places == _EGRESS) if self._contents else np.empty(0, np.int64)
        contents = _take(self._contents, len(egress))
        fingerprints = np.zeros(len(keys), np.uint32)
        fingerprints[egress] = _fingerprints(contents, len(contents))
        if len(suspects := self._differing(keys[egress], fingerprints[egress])):
            sorted_contents = (_with_sorted_payload(contents[index]) for index in suspects)
            fingerprints[egress[suspects]] = _fingerprints(sorted_contents, len(suspects))
            suspects = self._differing(keys[egress], fingerprints[egress])
        altered = suspects[: _KEPT_CONTENTS - self._kept_contents]
        self._kept_contents += len(altered)
        columns = {
            "event_key": keys,
            "at_us": _microseconds(flat[1::3]),
            "place": places,
            "fingerprint": fingerprints,
        }
        return columns, [(int(egress[index]), contents[index]) for index in altered]

    def _differing(self, keys: Array, fingerprints: Array) -> Array:
        differs = np.ones(len(keys), bool)
        nodes, indexes = keys % NODE_SLOTS, keys // NODE_SLOTS - 1
        for node in np.unique(nodes[keys >= 0]):
            expected = np.frombuffer(self._expected[node], np.uint32)
            rows = np.flatnonzero((nodes == node) & (indexes >= 0) & (indexes < len(expected)))
            differs[rows] = expected[indexes[rows]] != fingerprints[rows]
        return np.flatnonzero(differs)
