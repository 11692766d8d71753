"""One window of one fault: waiting for its step, holding the traffic there, and keeping its record."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from workbench.engine.witness import Witness
from workbench.evidence.steps import Step, label_of
from workbench.faults.base import SystemFault
from workbench.parts.expectations import matches
from workbench.parts.fleet import Fleet
from workbench.parts.load import Load
from workbench.parts.part import Server
from workbench.parts.system import System
from workbench.wire.aims import Aim, Side
from workbench.wire.link import Link

_OF_NO_MESSAGE = ("open", "declare", "consume")
# A message's last steps may come a little after its effects.
_LAST_STEPS_MS = 1_000


class Strike:
    """What a fault is given to work with. If it is aimed, no frame moves until it is in effect."""

    def __init__(self, system: System, witness: Witness) -> None:
        fault, service = witness.window.fault, system.rig.scenario.service
        assert isinstance(fault, SystemFault) and service
        self.system, self._witness, self._fault = system, witness, fault
        self.target = fault.part_in(system.parts, service)
        self._aim: Aim | None = None
        self._in_effect_ms: float | None = None
        witness.describe(self.target.name, sorted(fault.traits))

    @property
    def step(self) -> Step | None:
        """The one that it struck at, if it was aimed."""
        return self._aim.struck.result() if self._aim else None

    @property
    def is_aimed(self) -> bool:
        return self._aim is not None

    @property
    def is_before(self) -> bool:
        """Whether the frame of its step is still being held."""
        return self._aim is not None and self._aim.side == "before"

    def let_the_load_go(self) -> None:
        """Its share of a counted load. That goes by itself once the fault waits for a step, or is in effect."""
        self.system.pacing.open_wave(self._witness.window.number)

    def in_effect(self) -> None:
        """Lets the traffic go on. Only a fault that needs traffic before it can last has to call this."""
        if self._in_effect_ms is None:
            self._in_effect_ms = self.system.rig.clock.now_ms
            self._witness.took_effect()
        if self._aim:
            self.system.proxy.aims.release(self._aim)
        self.let_the_load_go()

    async def lasts(self, until: Callable[[], object] = bool) -> None:
        """The fault is in effect. Returns once it has been so for its length, or as soon as `until` holds."""
        self.in_effect()
        rig, window = self.system.rig, self._witness.window
        end_ms = (self._in_effect_ms or 0) + window.end_ms - window.start_ms
        await rig.until(lambda: bool(rig.ended_by or until()) or rig.clock.now_ms >= end_ms)

    async def while_loaded(self, happening: asyncio.Future[Any]) -> bool:
        """Whether it happens while there is still work that could bring it about."""
        ended = self.system.rig.spawn(self.system.rig.until(self._is_too_late), "the runner")
        await asyncio.wait([happening, ended], return_when=asyncio.FIRST_COMPLETED)
        ended.cancel()
        return happening.done()

    async def inject(self) -> None:
        rig, pacing = self.system.rig, self.system.pacing
        if rig.scenario.load:
            await pacing.until_the_turn_of(self._witness.window.number)
        async with AsyncExitStack() as stack:
            stack.callback(pacing.fault_ended)
            stack.callback(self.let_the_load_go)
            if not rig.ended_by:
                await stack.enter_async_context(self._fault.armed(self))
                await self._strike(stack)

    async def heal(self) -> None:
        """`inject` has done that, because a fault's length counts from when it is in effect."""

    async def _strike(self, stack: AsyncExitStack) -> None:
        system, fault, witness = self.system, self._fault, self._witness
        turn = self.target.turn if fault.takes_turns and isinstance(self.target, Server) else asyncio.Lock()
        aim = fault.aim(self.target)
        if aim and not await self._until_its_step(stack, turn, *aim):
            witness.saw(0, False, f"it waited for {aim[1]} number {fault.nth}, which never came")
            return
        if not isinstance(self.target, Load):
            stack.enter_context(system.pacing.fault_on())
        await stack.enter_async_context(turn)
        witness.began()
        touched = await fault.apply(self)
        self.in_effect()
        witness.saw(touched, touched > 0, f"{fault.touches}: {touched:,}")
        witness.ended()
        system.patience.renew()

    async def _until_its_step(self, stack: AsyncExitStack, turn: asyncio.Lock, side: Side, kind: str) -> bool:
        system = self.system
        if kind == "idle":
            self.let_the_load_go()
            idle = system.rig.spawn(system.rig.until(self._is_idle), "the runner")
            stack.callback(idle.cancel)
            if has_come := await self.while_loaded(idle):
                self._witness.struck("while idle", None)
            return has_come
        aim = stack.enter_context(system.proxy.aims.aimed(side, self._matcher(kind, turn)))
        self.let_the_load_go()
        if has_come := await self.while_loaded(aim.struck):
            self._aim = aim
            self._witness.struck(f"{side} {kind}", aim.struck.result().event_id)
        return has_come

    def _is_at_rest(self) -> bool:
        system = self.system
        return not (system.load.pending or system.ledger.missing or system.held())

    def _is_idle(self) -> bool:
        pacing = self.system.pacing
        return self._is_at_rest() and (
            not self.system.rig.scenario.load or (pacing.is_spent and pacing.is_at_rest)
        )

    def _is_too_late(self) -> bool:
        system, rig = self.system, self.system.rig
        if rig.ended_by or not system.pacing.is_spent:
            return bool(rig.ended_by)
        if not self._is_at_rest():
            return system.patience.has_run_out
        return system.pacing.is_at_rest and rig.clock.now_ms - system.ledger.progress_ms > _LAST_STEPS_MS

    def _matcher(self, kind: str, turn: asyncio.Lock) -> Callable[[Link | None, Step], bool]:
        system, fault = self.system, self._fault
        services = {fleet.name for fleet in system.parts.of(Fleet) if fleet.role == "service"}
        label = fault.label(self.target)
        is_narrowed = bool(fault.by or label)
        taken: set[object] = set()

        def is_wanted(link: Link | None, step: Step) -> bool:
            if fault.by and (not link or link.client != fault.by):
                return False
            if label and not matches(label_of(step, link.server if link else ""), label):
                return False
            if fault.input and system.ids.sequence_of(step.event_id or "") != fault.input:
                return False
            if not step.event_id:
                return kind in _OF_NO_MESSAGE or bool(fault.on)
            if kind in ("deliver", "ack") and not is_narrowed:
                return "input" in step.marks and not system.ids.is_canary(step.event_id)
            # Unless it says whose, only a consumer's first commit for an event counts.
            if (
                kind == "commit"
                and not is_narrowed
                and (not link or link.client not in services or step.event_id in taken)
            ):
                return False
            return not system.ids.is_canary(step.event_id) and (
                bool(link) or kind not in ("request", "response")
            )

        def matcher(link: Link | None, step: Step) -> bool:
            if step.kind != kind or not is_wanted(link, step):
                return False
            taken.add(step.event_id if kind == "commit" and not is_narrowed else len(taken))
            # Holding all traffic until another fault has ended would be a partition that nobody asked for.
            return len(taken) >= fault.nth and not turn.locked()

        return matcher
