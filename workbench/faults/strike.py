"""One window of one fault: waiting for its step, holding the traffic there, and keeping its record."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from workbench.engine.witness import Witness
from workbench.evidence.steps import Step
from workbench.faults.base import SystemFault
from workbench.parts.fleet import Fleet
from workbench.parts.part import Server
from workbench.parts.system import System
from workbench.wire.aims import Aim, Side
from workbench.wire.link import Link


class Strike:
    """What a fault is given to work with. If it is aimed, no frame moves until it is in effect."""

    def __init__(self, system: System, witness: Witness) -> None:
        fault = witness.window.fault
        assert isinstance(fault, SystemFault)
        self.system, self._witness, self._fault = system, witness, fault
        self._aim: Aim | None = None
        self._in_effect_ms: float | None = None
        witness.describe(fault.target, sorted(fault.traits))

    @property
    def is_aimed(self) -> bool:
        return self._aim is not None

    def in_effect(self) -> None:
        """Lets the traffic go on. Only a fault that needs traffic before it can last has to call this."""
        if self._in_effect_ms is None:
            self._in_effect_ms = self.system.rig.clock.now_ms
            self._witness.took_effect()
        if self._aim:
            self.system.proxy.aims.release(self._aim)

    async def lasts(self) -> None:
        """The fault is in effect. Returns once it has been so for its length."""
        self.in_effect()
        rig, window = self.system.rig, self._witness.window
        end_ms = (self._in_effect_ms or 0) + window.end_ms - window.start_ms
        await rig.until(lambda: bool(rig.ended_by) or rig.clock.now_ms >= end_ms)

    async def while_loaded(self, happening: asyncio.Future[Any]) -> bool:
        """Whether it happens before the load ends."""
        rig = self.system.rig
        ended = rig.spawn(rig.until(lambda: rig.phase != "running"), "the runner")
        await asyncio.wait([happening, ended], return_when=asyncio.FIRST_COMPLETED)
        ended.cancel()
        return happening.done()

    async def inject(self) -> None:
        fault, witness = self._fault, self._witness
        turn = self.system.parts.one(Server, fault.target).turn if fault.takes_turns else asyncio.Lock()
        async with AsyncExitStack() as stack:
            if named := fault.after or fault.before:
                side, kind = _side_and_step(fault)
                self._aim = stack.enter_context(self.system.proxy.aims.aimed(side, self._matcher(kind, turn)))
                if not await self.while_loaded(self._aim.struck):
                    witness.saw(0, False, f"it waited for {named} number {fault.nth}, which never came")
                    return
                witness.struck(f"{side} {kind}", self._aim.struck.result().event_id)
            await stack.enter_async_context(turn)
            witness.began()
            touched = await fault.apply(self)
            self.in_effect()
            witness.saw(touched, touched > 0, f"{fault.touches}: {touched:,}")
            witness.ended()

    async def heal(self) -> None:
        """`inject` has done that, because a fault's length counts from when it is in effect."""

    def _matcher(self, kind: str, turn: asyncio.Lock) -> Callable[[Link | None, Step], bool]:
        services = {fleet.name for fleet in self.system.parts.of(Fleet) if fleet.role == "service"}
        taken: set[object] = set()

        def matches(link: Link | None, step: Step) -> bool:
            if step.kind != kind or not step.event_id or step.event_id == self.system.ledger.canary:
                return False
            if kind in ("deliver", "ack") and "input" not in step.marks:
                return False
            # Only a consumer's first commit for an event counts.
            if kind == "commit" and (not link or link.client not in services or step.event_id in taken):
                return False
            taken.add(step.event_id if kind == "commit" else len(taken))
            # Holding all traffic until another fault has ended would be a partition that nobody asked for.
            return len(taken) >= self._fault.nth and not turn.locked()

        return matches


def _side_and_step(fault: SystemFault) -> tuple[Side, str]:
    """A service has had its effect by the time that it acknowledges."""
    if fault.after == "effect":
        return "before", "ack"
    return ("after", fault.after) if fault.after else ("before", str(fault.before))
