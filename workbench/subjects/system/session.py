"""One run of a system: its start, the load, and the order in which it stops."""

import asyncio
from collections.abc import Mapping

from workbench.engine.subject import Injection, PlannedPhase
from workbench.engine.witness import Witness
from workbench.evidence.steps import Step
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.parts.load import Load
from workbench.parts.part import NotStarted
from workbench.parts.system import System
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.system.draining import Drain
from workbench.subjects.system.readiness import Readiness
from workbench.wire.link import Link


class SystemSession:
    """Takes every part through the same phases, whatever the parts are."""

    # The processes have ended and the queues have been read, so nothing can come late.
    lingers = False

    def __init__(self, system: System, service: Service, settings: Mapping[str, object]) -> None:
        self._system, self._parts = system, list(system.parts.values())
        self._readiness = Readiness(system, service, settings)
        # A clean run cannot know what is still to come.
        self._drain = Drain(system, service.quiet_ms if system.briefing.clean_run else 0)

    async def start(self) -> None:
        if self._system.briefing.clean_run:
            self._system.listen(self._note_consumer)
        try:
            with self._system.watching(self._readiness.note):
                for part in self._parts:
                    await part.start()
                await self._readiness.wait()
            for part in self._parts:
                await part.settle()
            self._system.patience.begin(self._readiness.canary_ms)
            self._system.rig.spawn(self._system.pacing.keep_sending(), "pacing the load")
        except NotStarted as error:
            self._system.rig.fail("not_started", f"{error}{await self._last_words()}")

    def offer(self, event: Event, is_repeat: bool) -> None:
        self._system.pacing.add(event)

    def sends_in_flight(self) -> int:
        return self._system.pacing.pending + sum(
            part.pending for part in self._parts if isinstance(part, Load)
        )

    def injection(self, witness: Witness) -> Injection:
        return Strike(self._system, witness)

    def pending(self) -> dict[str, int]:
        for part in self._parts:
            part.sample()
        return {"not confirmed": self.sends_in_flight(), "not done": len(self._system.ledger.missing)}

    def shutdown_phases(self) -> list[PlannedPhase]:
        return [
            PlannedPhase("service_draining", self._drain.wait, lambda: self._drain.unfinished),
            *(phase for part in self._parts for phase in part.phases_before_stop()),
            PlannedPhase("service_stopping", self._stop),
            PlannedPhase("output_draining", self._read_to_the_end),
            PlannedPhase("connections_closing", self._close),
            *(phase for part in self._parts for phase in part.phases_after_close()),
        ]

    def _note_consumer(self, step: Step, link: Link | None) -> None:
        # One that the broker names is another queue in each run.
        if link and step.kind == "consume" and (clean_run := self._system.briefing.clean_run):
            clean_run.consumed.add((link.client, "" if step.address.startswith("amq.") else step.address))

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
        # The broker must give back what it still holds for a link that has gone silent.
        for link in self._system.proxy.links:
            if link.is_cut:
                link.abort()

    async def _read_to_the_end(self) -> None:
        for part in self._parts:
            await part.read_to_the_end()

    async def _close(self) -> None:
        self._system.proxy.close()
        if clean_run := self._system.briefing.clean_run:
            ledger, ids = self._system.ledger, self._system.ids
            clean_run.parked = {
                ids.sequence_of(one)
                for one in ledger.offered
                if one in ledger.parked and not ledger.is_owed(one)
            } - {0}
        for part in self._parts:
            await part.close()
        await self._system.rig.until(lambda: not self._system.proxy.links)
