"""The files of one run of the npm harness, read as far as they go."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.scenario.files import read_json

_MARKS = ("run-config.json", "heartbeats.ndjson", "summary.json")
_MAX_JSON_BYTES = 64 << 20
_MAX_LINE_BYTES = 1 << 20

Json = dict[str, Any]


def find_harness_runs(source: Path) -> list[Path]:
    if not source.is_dir():
        raise InputError(f"there is no folder {source}")
    folders = {
        path.parent for depth in range(4) for mark in _MARKS for path in source.glob("[!.]*/" * depth + mark)
    }
    if found := sorted(
        f for f in folders if not layout.is_run(f) and "node_modules" not in f.relative_to(source).parts
    ):
        return found
    raise InputError(
        f"{source} holds no run of the npm harness: there is no {', '.join(_MARKS[:-1])} or {_MARKS[-1]}"
    )


def at(table: object, path: str) -> Any:
    """What lies at a dotted path, or None."""
    for key in path.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def number(value: object) -> float | None:
    """The harness writes large integers as text."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(found := float(value)) and abs(found) < 2**53:  # type: ignore[arg-type]
            return found
    return None


class HarnessRun:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.resolve().name.partition("Z-")[2] or folder.resolve().name
        # What could not be read.
        self.flaws: list[str] = []
        self.summary = self._json("summary.json")
        own = at(self.summary, "config")
        self.config: Json = {**(own if isinstance(own, dict) else {}), **self._json("run-config.json")}
        monitor = at(self.summary, "monitor")
        self.monitor: Json = monitor if isinstance(monitor, dict) else self._json("monitor-summary.json")
        self.lifecycle = list(self.lines("lifecycle.ndjson"))
        self.heartbeats = list(self.lines("heartbeats.ndjson"))

    @property
    def started_at(self) -> str | None:
        first = at(self.heartbeats[0], "timestampIso") if self.heartbeats else None
        found = (
            at(self.summary, "timing.startedAtIso") or at(self.summary, "timing.wallStartedAtIso") or first
        )
        return None if found is None else str(found)

    @property
    def elapsed_ms(self) -> float:
        return max((self.time_of(line) or 0 for line in (*self.lifecycle, *self.heartbeats)), default=0)

    def time_of(self, line: Json) -> float | None:
        """In the run's own time."""
        if (own := number(line.get("simulatedElapsedMs"))) is not None:
            return own
        with suppress(TypeError, ValueError):
            since = datetime.fromisoformat(line.get("timestampIso", "")) - datetime.fromisoformat(
                self.started_at or ""
            )
            return max(0, since.total_seconds() * 1_000 * (number(self.config.get("timeScale")) or 1))
        return None

    def lines(self, name: str, holding: str = "") -> Iterator[Json]:
        """`holding` is text that the wanted lines have. It saves parsing the rest of a large log."""
        unreadable = 0
        try:
            with (self.folder / name).open(encoding="utf-8-sig", errors="replace") as file:
                while line := file.readline(_MAX_LINE_BYTES):
                    try:
                        if holding in line and line.strip() and isinstance(found := json.loads(line), dict):
                            yield found
                    except (ValueError, RecursionError):
                        unreadable += 1
        except FileNotFoundError:
            return
        except OSError as error:
            self.flaws.append(f"{name} could not be read: {error.strerror}")
        if unreadable:
            self.flaws.append(f"{name} has lines that are cut off or are not JSON: {unreadable:,}")

    def _json(self, name: str) -> Json:
        try:
            return read_json(self.folder / name, _MAX_JSON_BYTES) if (self.folder / name).exists() else {}
        except InputError as error:
            self.flaws.append(str(error).replace(str(self.folder / name), name))
            return {}
