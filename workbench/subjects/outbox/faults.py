"""Faults of the relays, of the database, and of what the rows say."""

import asyncio
from contextlib import suppress
from typing import Any, ClassVar

import psycopg

from workbench.engine.rig import Rig
from workbench.evidence.records import Gauge
from workbench.infra.pgwire import shows_a_lock_try
from workbench.infra.proxy import Condition, Direction, Link
from workbench.scenario.model import Scenario
from workbench.scenario.outbox import PLACEHOLDER
from workbench.scenario.service import Service
from workbench.subjects.outbox.parts import OutboxParts
from workbench.subjects.service import faults
from workbench.subjects.service.faults.base import ServiceFault, TakingTurns, Testimony
from workbench.subjects.service.faults.conditions import Delaying
from workbench.subjects.service.faults.process import Kill
from workbench.subjects.service.replicas import Fleet

_NEIGHBOURS_TRIES = 200
_NOTE_TRIES_EVERY_MS = 100
_WAITERS = "select count(*) from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))"


class _OutboxFault(ServiceFault):
    parts: OutboxParts
    # Those that the user's own outbox.insert must have.
    placeholders: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        insert = scenario.outbox.insert if scenario.outbox else None
        if insert and (missing := set(cls.placeholders) - set(PLACEHOLDER.findall(insert))):
            return f"outbox.insert does not use ${min(missing)}"
        return None

    @property
    def links(self) -> list[Link[Any]]:
        return [link for proxy in self.parts.database_proxies for link in proxy.live_links]


class _RelayKill(Kill, _OutboxFault):
    def victims(self) -> tuple[Fleet, list[Link[Any]]]:
        publishing = [link for link in self.parts.proxy.live_links if not link.conversation.habits.consumed]
        return self.parts.relays, publishing + self.parts.relay_proxy.links


class _DatabaseRestart(TakingTurns, _OutboxFault):
    @property
    def turn(self) -> asyncio.Lock:
        return self.parts.database_turn

    async def start(self) -> None:
        links = self.links
        await asyncio.to_thread(self.parts.store.server.stop, self.fault.kind == "database_kill")
        await self.soon(lambda: all(link.broker_has_left for link in links))
        self.touched = sum(link.broker_has_left for link in links)

    async def stop(self) -> Testimony:
        await asyncio.to_thread(self.parts.store.server.start)
        return self.touched, "connections that saw the database go"


class _DatabaseReset(_OutboxFault):
    async def start(self) -> None:
        for link in self.links:
            link.reset()
            self.touched += 1

    async def stop(self) -> Testimony:
        return self.touched, "connections to the database cut"


class _DatabaseLatency(_OutboxFault):
    """Only the relays' queries are slowed, which widens any race between them."""

    async def start(self) -> None:
        self._condition = Delaying("to_service", self.fault.delay_ms)
        self.parts.relay_proxy.conditions.append(self._condition)

    async def stop(self) -> Testimony:
        self.parts.relay_proxy.conditions.remove(self._condition)
        return self._condition.touched, "replies delayed"


class _NotingTries(Condition):
    """It spoils nothing. Without it, a relay that polls seldom would look like one that is locked out."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._next_ms = rig, 0.0

    def covers(self, link: Link[Any], direction: Direction) -> bool:
        return True

    async def pass_on(self, frames: list[bytes], read_at: float) -> list[bytes]:
        now_ms = self._rig.clock.now_ms
        if now_ms >= self._next_ms and any(map(shows_a_lock_try, frames)):
            self._next_ms = now_ms + _NOTE_TRIES_EVERY_MS
            self._rig.recorder.note(Gauge(at_ms=now_ms, name="relay tried", value=1))
        return frames


class _NeighbourRelay(_OutboxFault):
    """Another service's relay. It polls for its lock, as an idle one does, and then holds it, as a busy one does."""

    async def start(self) -> None:
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._noting = _NotingTries(self.parts.rig)
        self.parts.relay_proxy.conditions.append(self._noting)
        try:
            self._connection = connection = await psycopg.AsyncConnection.connect(
                self.parts.store.database.admin_url, autocommit=True
            )
            refusals = 0
            for _ in range(_NEIGHBOURS_TRIES):
                tried = await connection.execute("select pg_try_advisory_xact_lock(%s)", [self.fault.lock_id])
                refusals += await tried.fetchone() != (True,)
                await asyncio.sleep(0.002)
            rig = self.parts.rig
            rig.recorder.note(Gauge(at_ms=rig.clock.now_ms, name="neighbour refused", value=refusals))
            self.touched = 1
            await connection.execute("set lock_timeout = '1s'")
            await connection.execute("select pg_advisory_lock(%s)", [self.fault.lock_id])
            rig.recorder.note(Gauge(at_ms=rig.clock.now_ms, name="neighbour holds", value=1))
        except psycopg.OperationalError as error:
            self.parts.rig.log(f"the neighbour did not get its lock: {error}")

    async def stop(self) -> Testimony:
        self.parts.relay_proxy.conditions.remove(self._noting)
        if self._connection:
            # A relay that blocks on the lock asks only once, and is then silent.
            with suppress(psycopg.OperationalError):
                if await (await self._connection.execute(_WAITERS)).fetchone() != (0,):
                    rig = self.parts.rig
                    rig.recorder.note(Gauge(at_ms=rig.clock.now_ms, name="relay blocked", value=1))
            await self._connection.close()
        return self.touched, "neighbours that went for their lock"


class _VersionChange(_OutboxFault):
    placeholders = ("payload", "version", "also_version")

    async def start(self) -> None:
        versions, self._before = self.parts.sender.versions, self.parts.sender.written
        versions.current, versions.also = versions.current + 1, versions.current

    async def stop(self) -> Testimony:
        self.parts.sender.versions.also = None
        return self.parts.sender.written - self._before, "rows written for both versions"


class _VersionMismatch(_OutboxFault):
    placeholders = ("payload", "version")

    async def start(self) -> None:
        versions, rig = self.parts.sender.versions, self.parts.rig
        versions.mismatches_due += 1
        await rig.until(lambda: not versions.mismatches_due or rig.phase != "running")
        self.touched, versions.mismatches_due = int(not versions.mismatches_due), 0

    async def stop(self) -> Testimony:
        return self.touched, "rows whose payload has the wrong version"


INJECTIONS: dict[str, type[ServiceFault]] = {
    **faults.INJECTIONS,
    "relay_kill": _RelayKill,
    "database_restart": _DatabaseRestart,
    "database_kill": _DatabaseRestart,
    "database_reset": _DatabaseReset,
    "database_latency": _DatabaseLatency,
    "neighbour_relay": _NeighbourRelay,
    "version_change": _VersionChange,
    "version_mismatch": _VersionMismatch,
}
