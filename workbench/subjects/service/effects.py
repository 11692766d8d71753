"""Effects that are not messages: the lines of an append-only file, or the rows of a query."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from workbench.errors import InputError
from workbench.scenario.service import Service
from workbench.subjects.service.messages import json_value

# Returns the id of each effect that is new since the last call. Blocks.
NewEffects = Callable[[], list[str]]
# libpq would take a part of it for the host or the database, and quote that in its errors.
_TORN_PASSWORD = re.compile(r"postgres\w*://[^/:@]*:[^@/?]*[@/][^?]*@")


class _File:
    def __init__(self, path: Path, where: str) -> None:
        self._path, self._json_path = path, where.removeprefix("json:") if where.startswith("json:") else None
        self._offset = path.stat().st_size if path.exists() else 0

    def __call__(self) -> list[str]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        lines = filter(None, (line.strip() for line in whole_lines.split(b"\n")))
        if self._json_path:
            return [str(json_value(line, self._json_path) or "(no id)") for line in lines]
        return [line.decode("utf-8-sig", errors="replace") for line in lines]


class _Query:
    """Reads every row each time. Polling by a rising id would miss a transaction that commits late."""

    def __init__(self, query: str, url: str, folder: Path) -> None:
        self._query, self._url, self._folder = query, url, folder
        try:
            self._seen = self._ids()
        except OSError:  # The service may create its table when it starts.
            self._seen = Counter()

    def __call__(self) -> list[str]:
        ids = self._ids()
        new, self._seen = ids - self._seen, self._seen | ids
        return list(new.elements())

    def _ids(self) -> Counter[str]:
        try:
            return Counter(str(row[0]) for row in self._rows())
        except Exception as error:  # Each driver has errors of its own.
            raise OSError(f"the query failed: {error}") from None

    def _rows(self) -> list[tuple[object, ...]]:
        if self._url.startswith("sqlite:"):
            path = (self._folder / self._url.removeprefix("sqlite:///")).absolute()
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as sqlite:
                return sqlite.execute(self._query).fetchall()
        import psycopg

        with psycopg.connect(self._url, connect_timeout=5) as postgres:
            postgres.read_only = True
            return postgres.execute(self._query.encode()).fetchall()


def database_url(service: Service) -> str | None:
    """Raises InputError if the effects are in a database that cannot be used."""
    if not (name := service.output.database):
        return None
    url = os.environ.get(name, "")
    if not url.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise InputError(f"service.output.database: set {name} to a postgresql:// or sqlite:/// URL")
    if _TORN_PASSWORD.match(url):
        raise InputError(f"service.output.database: percent-encode the @ or / in the password in {name}")
    return url


def effect_reader(service: Service, url: str | None) -> NewEffects | None:
    output, folder = service.output, Path(service.folder)
    if output.file:
        return _File(folder / output.file, output.id)
    return _Query(output.sql, url, folder) if output.sql and url else None
