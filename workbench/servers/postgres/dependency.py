"""An application's own database. Its rows are effects, and its `state` must end as in a clean run."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

import psycopg
from psycopg import sql

from workbench.errors import InputError
from workbench.evidence.records import StateRecord
from workbench.infra.shared import Shared
from workbench.servers.postgres.part import DatabasePart
from workbench.servers.postgres.server import Database, shared_postgres
from workbench.servers.postgres.setting_up import SetUp

_TABLES = """
    select schemaname, tablename from pg_tables where schemaname not in ('pg_catalog', 'information_schema')
"""
_MAX_STATE_ROWS = 10_000
# Looking at every row is to take at most about a fifth of the time.
_REST_FACTOR = 4


class ApplicationDatabase(DatabasePart):
    def __init__(self, name: str, version: str | None, set_up: SetUp, state: Sequence[str]) -> None:
        super().__init__(name, version, (), "", ())
        self._set_up, self._state = set_up, state
        self._lacking, self._look_again_s = 0, 0.0

    def settings(self) -> Mapping[str, object]:
        return {**super().settings(), **({"service.state": True} if self._state else {})}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        """It is set up once, and each run gets a copy."""
        self._server = shared_postgres(shared, self._version)
        original = shared.get((self._server, self._set_up.identity), lambda: self._original(shared))
        with self._server.database(like=original) as self.database:
            self._learn_read_only_names()
            self._results()  # A query that is wrong is refused before anything starts.
            yield

    async def lacking(self) -> int:
        if monotonic() >= self._look_again_s and (self.system.watcher or self._state):
            began_s = monotonic()
            try:
                self._lacking = await asyncio.to_thread(self._count_lacking)
            except psycopg.OperationalError:
                self._lacking = 1
            # A count of none is never kept, since more may be owed by the next look.
            self._look_again_s = monotonic() + _REST_FACTOR * (monotonic() - began_s) * bool(self._lacking)
        return self._lacking

    async def read_to_the_end(self) -> None:
        system, watcher = self.system, self.system.watcher
        if system.rig.ended_by:
            return
        for name, row, event_id in await asyncio.to_thread(self._rows) if watcher else ():
            if watcher and event_id:
                watcher.saw(name, row, event_id)
        for query, result in (await asyncio.to_thread(self._states)).items():
            if (clean_run := system.briefing.clean_run) and self._has_done_the_same():
                clean_run.states[self.name, query] = result
            expected = self._expected(query)
            matches = None if expected is None else result == expected
            system.rig.recorder.note(
                StateRecord(part=self.name, query=query, result=result, expected=expected, matches=matches)
            )

    @contextmanager
    def _original(self, shared: Shared) -> Iterator[Database]:
        with self.server.database() as database:
            self._set_up.run(database, shared.reaper)
            yield database

    def _count_lacking(self) -> int:
        watcher = self.system.watcher
        rows = watcher.lacking_rows(self.name, self._rows()) if watcher and watcher.expects_rows else 0
        if self.system.rig.phase == "starting":
            return rows
        return rows + sum(
            self._expected(query) not in (None, result) for query, result in self._states().items()
        )

    def _expected(self, query: str) -> str | None:
        lesson = self.system.briefing.lesson
        return lesson.states.get((self.name, query)) if lesson and self._has_done_the_same() else None

    def _has_done_the_same(self) -> bool:
        """As any other run of this load. A canary that had to be followed by another may have left its mark."""
        watcher = self.system.watcher
        return self.system.ledger.has_done_all and not (watcher and watcher.canaries_sent > 1)

    def _connect(self) -> psycopg.Connection[Any]:
        options = "-c default_transaction_read_only=on -c lock_timeout=5s"
        return psycopg.connect(self.database.admin_url, autocommit=True, connect_timeout=5, options=options)

    def _rows(self) -> list[tuple[str, bytes, str | None]]:
        """Each with its effect's name, and its event if it names just one."""
        found = []
        with self._connect() as connection:
            for schema, table in connection.execute(_TABLES).fetchall():
                query = sql.SQL("select to_json(whole.*)::text from only {} whole").format(
                    sql.Identifier(schema, table)
                )
                name = f"row {self.name}.{'' if schema == 'public' else f'{schema}.'}{table}"
                for (row,) in connection.execute(query):
                    owners = self.system.ids.find(row.encode())
                    found.append((name, row.encode(), owners[0] if len(owners) == 1 else None))
        return found

    def _states(self) -> dict[str, str]:
        """As JSON, in an order of its own, and with the ids of this run taken out."""
        blanked = self.system.ids.blanked
        return {
            query: f"[{', '.join(sorted(blanked(json.dumps(row, default=str), own='') for row in rows))}]"
            for query, rows in self._results().items()
        }

    def _results(self) -> dict[str, list[Any]]:
        results = {}
        with self._connect() as connection:
            for query in self._state:
                try:
                    rows = connection.execute(query.encode()).fetchmany(_MAX_STATE_ROWS + 1)
                except psycopg.Error as error:
                    if connection.closed:
                        raise
                    raise InputError(f"dependencies.{self.name}.state: {error}") from None
                if len(rows) > _MAX_STATE_ROWS:
                    raise InputError(
                        f"dependencies.{self.name}.state: `{query}` gives over {_MAX_STATE_ROWS:,} rows; add them up"
                    )
                results[query] = rows
        return results
