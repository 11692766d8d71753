"""One run of a service: its start, the load, and the order in which it stops."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import ClassVar

from workbench.contracts.pacts import Pact
from workbench.engine.subject import Injection, Step
from workbench.engine.witness import Witness
from workbench.infra.brokers.base import BrokerError
from workbench.scenario.event import Event
from workbench.subjects.service.canary import wait_until_ready
from workbench.subjects.service.effects import NewEffects, effect_reader
from workbench.subjects.service.faults import INJECTIONS, injections_of
from workbench.subjects.service.faults.base import ServiceFault
from workbench.subjects.service.observer import BROKEN
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.senders import Send

# A quorum queue that is killed just after its declaration can come back empty.
_SETTLE_S = 2.0
_POLL_S = 0.05
_EFFECT_POLL_S = 0.1
# With an empty queue and events missing: how long the service gets to finish what it has acknowledged.
_QUIET_MS = 3_000


class ServiceSession:
    injections: ClassVar[Mapping[str, type[ServiceFault]]] = INJECTIONS

    def __init__(self, parts: Parts) -> None:
        self._rig = parts.rig
        # The site that takes the load, and all that the run has. Only a migration has two.
        self._parts, self._sites = parts, [parts]
        self._backlog = 0
        self._effect_reads = 0
        self._effects: asyncio.Task[bool] | None = None
        # Held against what the service published, once it has stopped.
        self.pacts: Sequence[Pact] = ()

    async def start(self) -> None:
        parts, rig = self._parts, self._rig
        for site in self._sites:
            try:
                await site.observer.start()
            except (*BROKEN, BrokerError) as error:
                rig.fail("not_started", f"cannot set up the queues on {site.broker.description}: {error}")
                return
            await site.proxy.start()
            site.hand_out_credentials()
            site.sender.start()
        is_killed = any(fault.kills_a_node for fault in injections_of(rig.scenario))
        settled = asyncio.ensure_future(asyncio.sleep(_SETTLE_S if is_killed else 0))
        if read := await asyncio.to_thread(effect_reader, parts.service, parts.effects_url):
            self._effects = rig.spawn(self._follow_effects(read), "reading effects")
        for fleet in parts.fleets:
            fleet.start()
        if problem := await self._wait_until_ready():
            history = [replica for fleet in parts.fleets for replica in fleet.history]
            history.sort(key=lambda replica: not replica.is_alive)
            await asyncio.to_thread(self.kill_replicas)
            tail = next((replica.tail for replica in reversed(history) if replica.tail), "")
            rig.fail("not_started", problem + (f"; its output ends:\n{tail}" if tail else ""))
        await settled

    def offer(self, event: Event, is_repeat: bool) -> None:
        tamperers = self._parts.tamperers
        for send in tamperers.popleft()(event) if tamperers else [Send(event)]:
            self._parts.sender.send(send)

    def sends_in_flight(self) -> int:
        return sum(site.sender.pending for site in self._sites)

    def injection(self, witness: Witness) -> Injection:
        return self.injections[witness.window.fault.kind](self._parts, witness)

    def pending(self) -> dict[str, int]:
        return {"not confirmed": self.sends_in_flight(), "not done": len(self._parts.ledger.missing)}

    def shutdown_steps(self) -> list[Step]:
        return [
            Step("service_draining", self._drain, lambda: self._backlog),
            Step("service_stopping", self._stop),
            Step("output_draining", self._read_to_the_end),
            Step("connections_closing", self._close),
            *(
                [Step("pacts_verifying", lambda: self._parts.capture.hold_to(self.pacts))]
                if self.pacts
                else []
            ),
        ]

    def kill_replicas(self) -> None:
        for site in self._sites:
            for fleet in site.fleets:
                fleet.end_all()

    async def _follow_effects(self, read: NewEffects) -> None:
        ledger = self._parts.ledger
        while True:
            try:
                effects, ledger.effect_error = await asyncio.to_thread(read), None
            except OSError as error:
                effects, ledger.effect_error = [], str(error)
            for event_id in effects:
                ledger.output(event_id, redelivered=False)
            self._effect_reads += 1
            await asyncio.sleep(_EFFECT_POLL_S)

    async def _wait_until_ready(self) -> str | None:
        return await wait_until_ready(self._parts)

    async def _waiting_upstream(self) -> int:
        """The work that has not reached the input queue yet."""
        return 0

    async def _drain(self) -> None:
        """Ends when the input queue is empty, or when the service has made no progress for too long."""
        rig, ledger = self._rig, self._parts.ledger
        began_ms, patience_ms = rig.clock.now_ms, rig.scenario.contract.recover_within_ms or 0
        was_empty = False
        while rig.ended_by != "not_started":
            waiting = await self._waiting_upstream()
            for site in self._sites:
                ready = await site.observer.ready_inputs()
                waiting += 1 if ready is None else ready
            # The broker may still hold messages for a silent connection. That matters only if some are missing.
            silent = any(
                link.is_silenced and link.conversation.habits.consumed
                for site in self._sites
                for link in site.proxy.links
                if not link.broker_has_left
            )
            unacknowledged = sum(site.unacknowledged for site in self._sites)
            idle_ms = rig.clock.now_ms - max(began_ms, ledger.progress_ms)
            if not ledger.missing and idle_ms > min(_QUIET_MS, patience_ms):
                unacknowledged = 0  # All is done, and the service is saving up its acks.
            self._backlog = max(waiting + unacknowledged, silent * len(ledger.missing))
            quiet_ms = max(_QUIET_MS, patience_ms * ledger.may_be_retried)
            # Seen twice, because a message that is on its way to the service is counted nowhere.
            if was_empty and not self._backlog and (not ledger.missing or idle_ms > quiet_ms):
                ledger.nothing_is_left()
                return
            if self._backlog and idle_ms > patience_ms:
                return
            was_empty = not self._backlog
            await asyncio.sleep(_POLL_S)

    async def _stop(self) -> None:
        for site in self._sites:
            site.sender.close()
        await asyncio.gather(*(fleet.stop() for site in self._sites for fleet in site.fleets))

    async def _read_to_the_end(self) -> None:
        for site in self._sites:
            await site.observer.read_to_the_end()
        if effects := self._effects:
            reads = self._effect_reads  # The one that is under way may have begun before the last effect.
            await self._rig.until(lambda: self._effect_reads >= reads + 2 or effects.done())
            effects.cancel()
            if (error := self._parts.ledger.effect_error) and not self._rig.ended_by:
                self._rig.fail(
                    "crashed", f"the effects could not be read, so nothing can be called lost: {error}"
                )

    async def _close(self) -> None:
        for site in self._sites:
            site.proxy.close()
            await site.observer.close()
        await self._rig.until(lambda: not any(site.proxy.links for site in self._sites))
