"""One run of a service: its start, the load, and the order in which it stops."""

import asyncio
from typing import Any

from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, Step
from workbench.engine.witness import Witness
from workbench.infra.brokers.base import Broker, Place
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.service.canary import wait_until_ready
from workbench.subjects.service.effects import NewEffects, effect_reader
from workbench.subjects.service.faults import INJECTIONS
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
    def __init__(
        self, rig: Rig, service: Service, definitions: dict[str, Any], broker: Broker, place: Place
    ) -> None:
        self._rig = rig
        self._parts = Parts(rig, service, definitions, broker, place)
        self._backlog = 0
        self._effect_reads = 0
        self._effects: asyncio.Task[bool] | None = None

    async def start(self) -> None:
        parts, rig = self._parts, self._rig
        try:
            await parts.observer.start()
        except BROKEN as error:
            rig.fail("not_started", f"cannot set up the queues on {parts.broker.description}: {error}")
            return
        is_killed = any(fault.kind in ("broker_kill", "leader_kill") for fault in rig.scenario.faults)
        settled = asyncio.ensure_future(asyncio.sleep(_SETTLE_S if is_killed else 0))
        if read := await asyncio.to_thread(effect_reader, parts.service):
            self._effects = rig.spawn(self._follow_effects(read), "reading effects")
        await parts.proxy.start()
        parts.hand_out_credentials()
        parts.sender.start()
        parts.fleet.start()
        if problem := await wait_until_ready(parts):
            await asyncio.to_thread(self.kill_replicas)
            tail = next((replica.tail for replica in reversed(parts.fleet.history) if replica.tail), "")
            rig.fail("not_started", problem + (f"; its output ends:\n{tail}" if tail else ""))
        await settled

    def offer(self, event: Event, is_repeat: bool) -> None:
        tamperers = self._parts.tamperers
        for send in tamperers.popleft()(event) if tamperers else [Send(event)]:
            self._parts.sender.send(send)

    def sends_in_flight(self) -> int:
        return self._parts.sender.pending

    def injection(self, witness: Witness) -> Injection:
        return INJECTIONS[witness.window.fault.kind](self._parts, witness)

    def pending(self) -> dict[str, int]:
        return {"not confirmed": self._parts.sender.pending, "not done": len(self._parts.ledger.missing)}

    def shutdown_steps(self) -> list[Step]:
        return [
            Step("service_draining", self._drain, lambda: self._backlog),
            Step("service_stopping", self._stop),
            Step("output_draining", self._read_to_the_end),
            Step("connections_closing", self._close),
        ]

    def kill_replicas(self) -> None:
        self._parts.fleet.end_all()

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

    async def _drain(self) -> None:
        """Ends when the input queue is empty, or when the service has made no progress for too long."""
        rig, ledger, proxy = self._rig, self._parts.ledger, self._parts.proxy
        began_ms, patience_ms = rig.clock.now_ms, rig.scenario.contract.recover_within_ms or 0
        was_empty = False
        while rig.ended_by != "not_started":
            ready = await self._parts.observer.ready_inputs()
            # The broker may still hold messages for a silent connection. That matters only if some are missing.
            silent = any(
                link.is_silenced and link.conversation.habits.consumed
                for link in proxy.links
                if not link.broker_has_left
            )
            unacknowledged = sum(link.conversation.unacknowledged for link in proxy.live_links)
            idle_ms = rig.clock.now_ms - max(began_ms, ledger.progress_ms)
            if not ledger.missing and idle_ms > min(_QUIET_MS, patience_ms):
                unacknowledged = 0  # All is done, and the service is saving up its acks.
            self._backlog = max(
                (1 if ready is None else ready) + unacknowledged, silent * len(ledger.missing)
            )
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
        self._parts.sender.close()
        await self._parts.fleet.stop()

    async def _read_to_the_end(self) -> None:
        await self._parts.observer.read_to_the_end()
        if effects := self._effects:
            reads = self._effect_reads  # The one that is under way may have begun before the last effect.
            await self._rig.until(lambda: self._effect_reads >= reads + 2 or effects.done())
            effects.cancel()
            if (error := self._parts.ledger.effect_error) and not self._rig.ended_by:
                self._rig.fail(
                    "crashed", f"the effects could not be read, so nothing can be called lost: {error}"
                )

    async def _close(self) -> None:
        self._parts.proxy.close()
        await self._parts.observer.close()
        await self._rig.until(lambda: not self._parts.proxy.links)
