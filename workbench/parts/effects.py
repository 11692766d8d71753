"""Effects that are not messages: the lines of an append-only file, or the rows of a query."""

import asyncio
import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from workbench.errors import InputError
from workbench.evidence.steps import Step
from workbench.parts.ids import NO_ID, json_value
from workbench.parts.part import Part

_POLL_S = 0.1
# libpq would take a part of it for the host or the database, and quote that in its errors.
_TORN_PASSWORD = re.compile(r"postgres\w*://[^/:@]*:[^@/?]*[@/][^?]*@")


class Effects(Part, ABC):
    """Looks for new effects, again and again. What was there before the run is none of its own."""

    def __init__(self, kind: str, source: str) -> None:
        super().__init__("effects")
        self._kind, self._source = kind, source
        self._task: asyncio.Task[bool] | None = None
        self._looks = 0
        self.error: str | None = None

    @abstractmethod
    def _new_ids(self) -> list[str]:
        """One for each effect since the last call. Blocks, and raises OSError."""

    def settings(self) -> Mapping[str, object]:
        return {"service.effect": self._kind, "service.output": self._source}

    async def start(self) -> None:
        await self._look(is_first=True)
        self._task = self.system.rig.spawn(self._keep_looking(), "reading effects")

    async def read_to_the_end(self) -> None:
        if task := self._task:
            rig, looks = self.system.rig, self._looks
            # The look that is under way may have begun before the last effect.
            await rig.until(lambda: self._looks >= looks + 2 or task.done())
            task.cancel()
            if self.error and not rig.ended_by:
                rig.fail(
                    "crashed", f"the effects could not be read, so nothing can be called lost: {self.error}"
                )

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            await self._look()

    async def _look(self, is_first: bool = False) -> None:
        try:
            event_ids, self.error = await asyncio.to_thread(self._new_ids), None
        except OSError as error:
            event_ids, self.error = [], str(error)
        for event_id in () if is_first else event_ids:
            event_id = self.system.ids.named(event_id)
            if watcher := self.system.watcher:
                watcher.saw(f"line {self._source}", b"", self.system.ids.first(event_id.encode()))
            else:
                self.system.record(Step("effect", event_id))
        self._looks += 1


class FileEffects(Effects):
    def __init__(self, folder: str, name: str, id_place: str) -> None:
        super().__init__("file", name)
        self._path = Path(folder, name)
        self._json_path = id_place.removeprefix("json:") if id_place.startswith("json:") else None
        self._offset: int | None = None

    def _new_ids(self) -> list[str]:
        if self._offset is None or not self._path.exists():
            self._offset = self._path.stat().st_size if self._path.exists() else 0
            return []
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        lines = filter(None, (line.strip() for line in whole_lines.split(b"\n")))
        if self._json_path:
            return [str(json_value(line, self._json_path) or NO_ID) for line in lines]
        return [line.decode("utf-8-sig", errors="replace") for line in lines]


class QueryEffects(Effects):
    """Reads every row each time. Polling by a rising id would miss a transaction that commits late."""

    def __init__(self, folder: str, query: str, as_stored: str, url: Callable[[], str]) -> None:
        super().__init__("sql", as_stored)
        self._folder, self._query, self._url = Path(folder), query, url
        self._seen: Counter[str] | None = None

    def _new_ids(self) -> list[str]:
        try:
            ids = Counter(str(row[0]) for row in self._rows(self._url()))
        except Exception as error:  # Each driver has errors of its own.
            raise OSError(f"the query failed: {error}") from None
        if self._seen is None:
            # Looks fail until the service has made its table, or while the database is locked. So this one may come
            # late, and find the rows of this run beside older ones.
            self._seen = Counter(
                {one: ids[one] for one in ids if self.system.ids.named(one) not in self.system.ledger.offered}
            )
        new, self._seen = ids - self._seen, self._seen | ids
        return list(new.elements())

    def _rows(self, url: str) -> list[tuple[object, ...]]:
        if url.startswith("sqlite:"):
            path = (self._folder / url.removeprefix("sqlite:///")).absolute()
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as sqlite:
                return sqlite.execute(self._query).fetchall()
        import psycopg

        with psycopg.connect(url, connect_timeout=5) as postgres:
            postgres.read_only = True
            return postgres.execute(self._query.encode()).fetchall()


def database_url(variable: str) -> str:
    """Raises InputError unless the variable holds one that can be used."""
    url = os.environ.get(variable, "")
    if not url.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise InputError(f"service.output.database: set {variable} to a postgresql:// or sqlite:/// URL")
    if _TORN_PASSWORD.match(url):
        raise InputError(f"service.output.database: percent-encode the @ or / in the password in {variable}")
    return url
