"""The files of one run of the npm harness, read as far as they go."""

import codecs
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.scenario.files import read_json

# The transport's own runs have heartbeat.ndjson. Their config.json has too common a name to be a mark.
_MARKS = ("run-config.json", "heartbeats.ndjson", "heartbeat.ndjson", "summary.json")
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(-\d{3}Z|Z)?-")
_MAX_JSON_BYTES = 64 << 20
_MAX_LINE_BYTES = 1 << 20

Json = dict[str, Any]


def find_harness_runs(source: Path) -> list[Path]:
    if os.path.isfile(source):  # noqa: PTH113
        raise InputError(f"{source} is a file; give the folder of the run")
    if not os.path.isdir(source):  # noqa: PTH112
        raise InputError(f"there is no folder {source}")
    if layout.is_run(source):
        raise InputError(f"{source} is already a run of the workbench; `workbench judge` judges it again")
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


def names_of(folders: list[Path]) -> list[str]:
    """Each without its time stamp, unless only that tells two apart."""
    whole = [text(folder.resolve().name) for folder in folders]
    short = [_STAMP.sub("", name) or name for name in whole]
    return [name if short.count(name) == 1 else full for name, full in zip(short, whole, strict=True)]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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


def text(value: object) -> str:
    """JSON and file names can hold half of a surrogate pair, which evidence cannot."""
    return str(value).encode(errors="replace").decode()


def _encoding(path: Path) -> str:
    """Windows PowerShell saves as UTF-16."""
    with path.open("rb") as file:
        return "utf-16" if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


class HarnessRun:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        # What could not be read.
        self.flaws: list[str] = []
        self.summary = self._json("summary.json")
        self.is_of_the_transport = "generator" in self.summary or self.has("heartbeat.ndjson")
        own = at(self.summary, "config")
        self.config: Json = {
            **(own if isinstance(own, dict) else {}),
            **self._json("config.json" if self.is_of_the_transport else "run-config.json"),
        }
        monitor = at(self.summary, "monitor")
        self.monitor: Json = monitor if isinstance(monitor, dict) else self._json("monitor-summary.json")
        self.lifecycle = list(self.lines("lifecycle.ndjson"))
        self.heartbeats = list(
            self.lines("heartbeat.ndjson" if self.is_of_the_transport else "heartbeats.ndjson")
        )

    def has(self, name: str) -> bool:
        return os.path.isfile(self.folder / name)  # noqa: PTH113

    @property
    def is_recognised(self) -> bool:
        """Whether any file reads as the harness's. Other tools write a summary.json too."""
        return bool(
            at(self.summary, "outcome.status")
            or "durationMs" in self.config
            or any("timestampIso" in line for line in self.heartbeats)
        )

    @property
    def profile_name(self) -> str | None:
        places = ("workloadProfile.name", "profileName", "profile.name", "profile")
        return next((text(name) for path in places if isinstance(name := at(self.config, path), str)), None)

    @property
    def started_at(self) -> str | None:
        first = at(self.heartbeats[0], "timestampIso") if self.heartbeats else None
        found = (
            at(self.summary, "timing.startedAtIso") or at(self.summary, "timing.wallStartedAtIso") or first
        )
        return None if found is None else text(found)

    @property
    def elapsed_ms(self) -> float:
        return max((self.time_of(line) or 0 for line in (*self.lifecycle, *self.heartbeats)), default=0)

    def time_of(self, line: Json) -> float | None:
        """In the run's own time."""
        own = number(line.get("elapsedMs" if self.is_of_the_transport else "simulatedElapsedMs"))
        if own is not None:
            return max(0, own)
        with suppress(TypeError, ValueError):
            since = datetime.fromisoformat(line.get("timestampIso", "")) - datetime.fromisoformat(
                self.started_at or ""
            )
            return max(0, since.total_seconds() * 1_000 * (number(self.config.get("timeScale")) or 1))
        return None

    def lines(self, name: str, holding: str = "") -> Iterator[Json]:
        """`holding` is text that the wanted lines have. It saves parsing the rest of a large log."""
        if not self.has(name):
            return
        path, unreadable = self.folder / name, 0
        try:
            with path.open(encoding=_encoding(path), errors="replace") as file:
                while line := file.readline(_MAX_LINE_BYTES):
                    if holding not in line or not line.strip():
                        continue
                    try:
                        found = json.loads(line)
                    except (ValueError, RecursionError):
                        found = None
                    if isinstance(found, dict):
                        yield found
                    else:
                        unreadable += 1
        except OSError as error:
            self.flaws.append(f"{name} could not be read: {error.strerror}")
        if unreadable:
            self.flaws.append(f"{name}: skipped {plural(unreadable, 'cut-off or unreadable line')}")

    def _json(self, name: str) -> Json:
        try:
            return read_json(self.folder / name, _MAX_JSON_BYTES) if self.has(name) else {}
        except InputError as error:
            self.flaws.append(str(error).replace(str(self.folder / name), name))
            return {}
