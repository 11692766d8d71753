"""Faults of the relays, and of what the rows say."""

import asyncio
import re
from contextlib import suppress
from itertools import takewhile
from time import monotonic
from typing import Any, ClassVar

import psycopg

from workbench.evidence.records import Gauge
from workbench.evidence.steps import Step
from workbench.faults.base import DISTURBS_PUBLISHING, Lasting, Momentary, SystemFault
from workbench.faults.needs import AN_OUTBOX, Need, need
from workbench.faults.process import ServiceKill
from workbench.faults.strike import Strike
from workbench.scenario.outbox import DEFAULT_LOCK_ID, PLACEHOLDER, REFERENCE_INSERT, LockId
from workbench.scenario.validation import Length
from workbench.servers.postgres.part import DatabasePart
from workbench.subjects.system.outbox.rows import Rows
from workbench.wire.link import Link

_NEIGHBOURS_TRIES = 200
_NOTE_TRIES_EVERY_MS = 100
_ASKS_FOR_A_LOCK = re.compile(r"advisory_(xact_)?lock", re.IGNORECASE)
_WAITERS = "select count(*) from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))"


class RelayKill(ServiceKill):
    kind: str = "relay_kill"
    usual_target = "relay"
    traits = frozenset({DISTURBS_PUBLISHING})
    needs = (AN_OUTBOX,)


class NeighbourRelay(Lasting):
    """Another service's relay. It polls for its lock, as an idle one does, and then holds it, as a busy one does."""

    kind: str = "neighbour_relay"
    usual_target = "database"
    touches = "neighbours that went for their lock"
    needs = (AN_OUTBOX,)
    in_full_suite = in_random_plans = False

    for_ms: Length = 8_000
    lock_id: LockId = DEFAULT_LOCK_ID + 1

    async def apply(self, strike: Strike) -> int:
        rig, next_note_ms, touched = strike.system.rig, 0.0, 0
        url = strike.system.parts.one(DatabasePart, strike.target.name).database.admin_url

        def gauge(name: str, value: int = 1) -> None:
            rig.recorder.note(Gauge(at_ms=rig.clock.now_ms, name=name, value=value))

        def note_a_try(step: Step, link: Link | None) -> None:
            """Without this, a relay that polls seldom would look like one that is locked out."""
            nonlocal next_note_ms
            is_a_try = step.kind == "denied" or _ASKS_FOR_A_LOCK.search(step.detail)
            if link and link.client == "relay" and is_a_try and rig.clock.now_ms >= next_note_ms:
                next_note_ms = rig.clock.now_ms + _NOTE_TRIES_EVERY_MS
                gauge("relay tried")

        strike.in_effect()
        with strike.system.watching(note_a_try), suppress(psycopg.OperationalError):
            async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
                gauge("neighbour refused", await self._poll(connection))
                touched = 1
                await connection.execute("set lock_timeout = '1s'")
                await connection.execute("select pg_advisory_lock(%s)", [self.lock_id])
                gauge("neighbour holds")
                await strike.lasts()
                # A relay that blocks on the lock asks only once, and is then silent.
                if await (await connection.execute(_WAITERS)).fetchone() != (0,):
                    gauge("relay blocked")
        return touched

    async def _poll(self, connection: psycopg.AsyncConnection[Any]) -> int:
        """Returns how often the lock was taken. However slow the machine, most of the time is left for holding it."""
        refusals, until_s = 0, monotonic() + self.for_ms / 4_000
        for _ in takewhile(lambda _: monotonic() < until_s, range(_NEIGHBOURS_TRIES)):
            tried = await connection.execute("select pg_try_advisory_xact_lock(%s)", [self.lock_id])
            refusals += await tried.fetchone() != (True,)
            await asyncio.sleep(0.002)
        return refusals


def _an_insert_with(name: str) -> Need:
    return need(
        lambda scenario, _: (
            name in PLACEHOLDER.findall(scenario.outbox.insert or REFERENCE_INSERT)
            if scenario.outbox
            else False
        ),
        f"outbox.insert does not use ${name}",
    )


class VersionFault(SystemFault):
    usual_target = "load"
    needs: ClassVar[tuple[Need, ...]] = (AN_OUTBOX, _an_insert_with("payload"), _an_insert_with("version"))


class VersionChange(Lasting, VersionFault):
    kind: str = "version_change"
    touches = "rows written for both versions"
    needs = (AN_OUTBOX, _an_insert_with("also_version"), *VersionFault.needs)
    in_random_plans = False

    async def apply(self, strike: Strike) -> int:
        rows = strike.system.parts.one(Rows, strike.target.name)
        versions, before = rows.versions, rows.written
        versions.current, versions.also = versions.current + 1, versions.current
        await strike.lasts()
        versions.also = None
        return rows.written - before


class VersionMismatch(Momentary, VersionFault):
    kind: str = "version_mismatch"
    touches = "rows whose payload has the wrong version"

    async def apply(self, strike: Strike) -> int:
        versions, rig = strike.system.parts.one(Rows, strike.target.name).versions, strike.system.rig
        versions.mismatches_due += 1
        strike.in_effect()
        await rig.until(lambda: not versions.mismatches_due or rig.phase != "running")
        was_written, versions.mismatches_due = not versions.mismatches_due, 0
        return int(was_written)
