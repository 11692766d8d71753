"""The business transactions: each writes an outbox row, and then commits or rolls back."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import psycopg
from psycopg import sql

from workbench.engine.rig import Rig
from workbench.evidence.records import Outcome, VersionedRow
from workbench.infra.publisher import Settled
from workbench.scenario.event import Event
from workbench.scenario.outbox import PLACEHOLDER, REFERENCE_INSERT, Outbox
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.observer import RECONNECT_S
from workbench.subjects.service.senders import Send, Sender

# Several at once, so that rows commit out of the order of their ids, as they do in life.
_CONNECTIONS = 4


@dataclass
class Versions:
    """What the next rows are written with."""

    current: int = 1
    also: int | None = None
    mismatches_due: int = 0
    is_watched: bool = False


def transaction(
    insert: str | None, event: Event, routing_key: str, versions: Versions, stated: int
) -> tuple[str, str]:
    """The statements that write the event's row, and its payload, which states a version of its own."""
    payload = json.dumps({"id": event.id, "version": stated, **event.payload})
    values = {
        **event.payload,
        "id": event.id,
        "sequence": event.sequence,
        "payload": payload,
        "routing_key": routing_key,
        "version": versions.current,
        "also_version": versions.also,
    }
    return PLACEHOLDER.sub(lambda name: sql.quote(values[name[1]]), insert or REFERENCE_INSERT), payload


class RowSender(Sender):
    """It connects around the fault proxy. A transaction whose reply never comes has an unknown outcome."""

    def __init__(self, rig: Rig, ledger: Ledger, outbox: Outbox, url: str, routing_key: str) -> None:
        super().__init__(rig, ledger)
        self._outbox, self._url, self._routing_key = outbox, url, routing_key
        self._idle: deque[asyncio.Future[tuple[bytes, Outcome, Settled]]] = deque()
        self.window = _CONNECTIONS
        self.versions = Versions()
        self.written = 0

    def _is_ready(self) -> bool:
        return bool(self._idle)

    def _transmit(self, send: Send, settled: Settled) -> None:
        event, versions = send.event, self.versions
        rolls_back = (
            crc32(f"{self._rig.scenario.seed} {event.sequence}".encode()) < self._outbox.rollbacks * 2**32
        )
        is_mismatch = versions.mismatches_due > 0 and not rolls_back
        versions.mismatches_due -= is_mismatch
        self.written += not rolls_back
        statements, payload = transaction(
            self._outbox.insert, event, self._routing_key, versions, versions.current + is_mismatch
        )
        if is_mismatch:
            self._ledger.poisoned(event.id)
        if versions.is_watched and not rolls_back:
            self._rig.recorder.note(
                VersionedRow(
                    event_id=event.id, version=versions.current, also_version=versions.also, payload=payload
                )
            )
        text = f"begin; {statements}\n; {'rollback' if rolls_back else 'commit'}"
        self._idle.popleft().set_result(
            (text.encode(), Outcome.refused if rolls_back else Outcome.confirmed, settled)
        )

    async def _serve(self) -> None:
        await asyncio.gather(*(self._keep_one_open() for _ in range(_CONNECTIONS)))

    async def _keep_one_open(self) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(self._url, autocommit=True) as connection:
                    while True:
                        await self._write_next(connection)
            await asyncio.sleep(RECONNECT_S)

    async def _write_next(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._idle.append(turn := asyncio.get_running_loop().create_future())
        self.resume()
        text, intended, settled = await turn
        # What was to be rolled back can never commit, whatever becomes of the reply.
        outcome = Outcome.refused if intended is Outcome.refused else Outcome.unknown
        try:
            await connection.execute(text, prepare=False)
            outcome = intended
        finally:
            settled(outcome)
