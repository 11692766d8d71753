"""The load of an outbox: business transactions, each of which writes a row and then commits or rolls back."""

import asyncio
import json
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import psycopg
from psycopg import sql

from workbench.errors import InputError
from workbench.evidence.records import Outcome, VersionedRow
from workbench.evidence.steps import Step
from workbench.infra.shared import Shared
from workbench.parts.load import Load, Send, Settled
from workbench.scenario.event import Event, trial_event
from workbench.scenario.outbox import PLACEHOLDER, REFERENCE_INSERT, REFERENCE_PENDING, Outbox
from workbench.servers.postgres.part import DatabasePart

_RECONNECT_S = 0.1


@dataclass
class Versions:
    """What the next rows are written with."""

    current: int = 1
    also: int | None = None
    mismatches_due: int = 0
    is_watched: bool = False


class Rows(Load):
    """It connects around the proxy. A transaction whose reply never comes has an unknown outcome."""

    # Several at once, so that rows commit out of the order of their ids, as they do in life.
    window = 4
    # A relay that finds no rows has failed, and is no mistake in the set-up.
    takes_a_canary = False

    def __init__(self, database: DatabasePart, outbox: Outbox, routing_key: str) -> None:
        super().__init__()
        self._database, self._outbox, self._routing_key = database, outbox, routing_key
        self._pending_query = outbox.pending or (None if outbox.insert else REFERENCE_PENDING)
        self._idle: deque[asyncio.Future[tuple[bytes, Outcome, Settled]]] = deque()
        self.versions = Versions()
        self.written = 0

    @property
    def description(self) -> str:
        return f"an outbox in {self._database.description}"

    def settings(self) -> Mapping[str, object]:
        return {"outbox.relays": self._outbox.relays, "outbox.routing_key": self._routing_key}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        """Tries each statement, in a transaction that is rolled back."""
        key = "insert"
        try:
            with psycopg.connect(self._database.database.admin_url) as connection:
                connection.execute(self._transaction(trial_event("trial"), 1)[0].encode())
                key = "pending"
                if self._pending_query and not self._count_pending(connection):
                    raise InputError(
                        "outbox.pending must count the rows that are not yet published; it missed a new one"
                    )
                connection.rollback()
        except psycopg.Error as error:
            raise InputError(f"outbox.{key}: {error}") from None
        yield

    def why_not_ready(self) -> str | None:
        if self.system.proxy.opened["relay", self._database.name] < self._outbox.relays:
            return "the relay did not connect to WORKBENCH_DATABASE_URL"
        return None

    async def backlog(self) -> int:
        def count() -> int:
            """As the superuser, from whom no policy hides a row."""
            try:
                with psycopg.connect(self._database.database.admin_url, connect_timeout=5) as connection:
                    return self._count_pending(connection)
            except psycopg.OperationalError:
                return 1

        ledger = self.system.ledger
        return (
            await asyncio.to_thread(count) if self._pending_query else len(ledger.missing - ledger.published)
        )

    async def read_to_the_end(self) -> None:
        """The table does not say which rows wait, only how many."""
        ledger = self.system.ledger
        if ledger.missing and not self.system.rig.ended_by and (pending := await self.backlog()):
            for event_id in sorted(ledger.missing, key=ledger.published.__contains__)[:pending]:
                self.system.record(Step("found", event_id, "the outbox", marks=("waiting",)))

    def _count_pending(self, connection: psycopg.Connection[Any]) -> int:
        rows = connection.execute(str(self._pending_query).encode()).fetchall()
        if len(rows) != 1 or not isinstance(rows[0][0], int):
            raise InputError("outbox.pending must give one number, as `select count(*) from ...` does")
        return rows[0][0]

    def _transaction(self, event: Event, stated_version: int) -> tuple[str, str]:
        """The statements that write the event's row, and its payload, which states a version of its own."""
        payload = json.dumps({"id": event.id, "version": stated_version, **event.payload})
        values = {
            **event.payload,
            "id": event.id,
            "sequence": event.sequence,
            "payload": payload,
            "routing_key": self._routing_key,
            "version": self.versions.current,
            "also_version": self.versions.also,
        }
        insert = self._outbox.insert or REFERENCE_INSERT
        return PLACEHOLDER.sub(lambda name: sql.quote(values[name[1]]), insert), payload

    def _is_open(self) -> bool:
        return bool(self._idle)

    def _transmit(self, send: Send, settled: Settled) -> None:
        rig, event, versions = self.system.rig, send.event, self.versions
        rolls_back = crc32(f"{rig.scenario.seed} {event.sequence}".encode()) < self._outbox.rollbacks * 2**32
        is_mismatch = versions.mismatches_due > 0 and not rolls_back
        versions.mismatches_due -= is_mismatch
        self.written += not rolls_back
        statements, payload = self._transaction(event, versions.current + is_mismatch)
        if is_mismatch:
            self.system.record(Step("poison", event.id))
        if versions.is_watched and not rolls_back:
            rig.recorder.note(
                VersionedRow(
                    event_id=event.id, version=versions.current, also_version=versions.also, payload=payload
                )
            )
        text = f"begin; {statements}\n; {'rollback' if rolls_back else 'commit'}"
        self._idle.popleft().set_result(
            (text.encode(), Outcome.refused if rolls_back else Outcome.confirmed, settled)
        )

    async def _serve(self) -> None:
        await asyncio.gather(*(self._keep_one_open() for _ in range(self.window)))

    async def _keep_one_open(self) -> None:
        url = self._database.database.admin_url
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
                    while True:
                        await self._write_next(connection)
            await asyncio.sleep(_RECONNECT_S)

    async def _write_next(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._idle.append(turn := asyncio.get_running_loop().create_future())
        self._resume()
        text, intended, settled = await turn
        # What was to be rolled back can never commit, whatever becomes of the reply.
        outcome = Outcome.refused if intended is Outcome.refused else Outcome.unknown
        try:
            await connection.execute(text, prepare=False)
            outcome = intended
        finally:
            settled(outcome)
