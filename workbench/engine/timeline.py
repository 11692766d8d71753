"""Turns faults on and off at their times."""

import asyncio
from collections import defaultdict

from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, Session
from workbench.engine.witness import Witness
from workbench.scenario.faults import Window


class Timeline:
    """Each change is a task of its own, so that one that hangs cannot hold up the others."""

    def __init__(self, rig: Rig, session: Session) -> None:
        self._rig = rig
        self._injections: dict[Window, Injection] = {
            window: session.injection(Witness(rig, window)) for window in rig.windows
        }
        self._on: dict[Window, asyncio.Task[bool]] = {}
        self.changes: set[asyncio.Task[bool]] = set()

    async def play(self) -> None:
        moments: dict[int, list[Window]] = defaultdict(list)
        for window in self._injections:
            moments[window.start_ms].append(window)
            if not self._rig.scenario.load:  # With no clock, a fault ends by itself, perhaps early.
                moments[window.end_ms].append(window)
        for at_ms, windows in sorted(moments.items()):
            await self._rig.clock.sleep_until(at_ms)
            self._change(windows)

    def heal_all(self) -> None:
        self._change(list(self._on))

    def _change(self, windows: list[Window]) -> None:
        # Tasks that are made together run together, with no event between them. Starts go first, so that
        # windows that touch leave no gap; nodes go last, so that what they release meets the new state.
        for window in sorted(windows, key=lambda window: (window in self._on, window.node_id is not None)):
            injection, culprit = self._injections[window], f"the {window.fault.kind} fault"
            if injecting := self._on.pop(window, None):
                task = self._rig.spawn(_heal(injection, injecting), f"healing {culprit}")
            else:
                task = self._on[window] = self._rig.spawn(injection.inject(), f"injecting {culprit}")
            self.changes.add(task)
            task.add_done_callback(self.changes.discard)


async def _heal(injection: Injection, injecting: asyncio.Task[bool]) -> None:
    if await injecting:
        await injection.heal()
