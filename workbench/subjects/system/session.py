"""One run of a system: its start, the load, and the order in which it stops."""

import asyncio
from collections.abc import Mapping

from workbench.engine.subject import Injection, PlannedPhase
from workbench.engine.witness import Witness
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.parts.load import Load
from workbench.parts.part import NotStarted
from workbench.parts.system import System
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.system.draining import Drain
from workbench.subjects.system.readiness import Readiness


class SystemSession:
    """Takes every part through the same phases, whatever the parts are."""

    # The processes have ended and the queues have been read, so nothing can come late.
    lingers = False

    def __init__(self, system: System, service: Service, settings: Mapping[str, object]) -> None:
        self._system, self._parts = system, list(system.parts.values())
        self._readiness = Readiness(system, service, settings)

    async def start(self) -> None:
        try:
            with self._system.watching(self._readiness.note):
                for part in self._parts:
                    await part.start()
                await self._readiness.wait()
            for part in self._parts:
                await part.settle()
        except NotStarted as error:
            self._system.rig.fail("not_started", f"{error}{await self._last_words()}")

    def offer(self, event: Event, is_repeat: bool) -> None:
        self._system.load.offer(event)

    def sends_in_flight(self) -> int:
        return sum(part.pending for part in self._parts if isinstance(part, Load))

    def injection(self, witness: Witness) -> Injection:
        return Strike(self._system, witness)

    def pending(self) -> dict[str, int]:
        for part in self._parts:
            part.sample()
        return {"not confirmed": self.sends_in_flight(), "not done": len(self._system.ledger.missing)}

    def shutdown_phases(self) -> list[PlannedPhase]:
        drain = Drain(self._system)
        return [
            PlannedPhase("service_draining", drain.wait, lambda: drain.backlog),
            *(phase for part in self._parts for phase in part.phases_before_stop()),
            PlannedPhase("service_stopping", self._stop),
            PlannedPhase("output_draining", self._read_to_the_end),
            PlannedPhase("connections_closing", self._close),
            *(phase for part in self._parts for phase in part.phases_after_close()),
        ]

    async def _last_words(self) -> str:
        """Of the last replica that exited, or else of one that is still there."""
        fleets = self._system.parts.of(Fleet)
        replicas = sorted(
            (one for fleet in fleets for one in fleet.history), key=lambda one: not one.is_alive
        )
        for fleet in fleets:
            await asyncio.to_thread(fleet.end_all)
        return next((f"; its output ends:\n{one.log.tail}" for one in reversed(replicas) if one.log.tail), "")

    async def _stop(self) -> None:
        await asyncio.gather(*(part.stop() for part in self._parts))

    async def _read_to_the_end(self) -> None:
        for part in self._parts:
            await part.read_to_the_end()

    async def _close(self) -> None:
        self._system.proxy.close()
        for part in self._parts:
            await part.close()
        await self._system.rig.until(lambda: not self._system.proxy.links)
