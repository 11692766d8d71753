"""The wall clock, at any scale, on an ordinary asyncio loop."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any

from workbench.engine.clock import Clock, Timer

# Further behind than this, the clock stretches and does not rush to catch up.
_SLACK_S = 0.1
_SPIN_LIMIT_TURNS = 50_000
_TURN_S = 0.002
# Real sockets and threads do not speed up with the scale.
_LEAST_DEADLINE_S = 5.0
_LINGER_S = 1.0


class WallClock(Clock):
    """Scenario time never passes a timer that has not fired, so a high scale cannot thin the load."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self._ms_per_s = 1_000 * scale
        self._began_s = self._origin_s = self._turn_began_s = monotonic()
        self._shown_ms = 0.0
        self._firing = False
        self._turns = 0
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def now_ms(self) -> float:  # type: ignore[override]
        # Other threads read this too, so it changes nothing.
        if self._firing:
            return self._shown_ms
        head = self._timers[:1]
        return max(self._shown_ms, min(self._wall_ms(), head[0][0]) if head else self._wall_ms())

    @property
    def stretch(self) -> float | None:
        elapsed_s = monotonic() - self._began_s
        return elapsed_s / max(elapsed_s - (self._origin_s - self._began_s), 1e-6)

    def schedule(self, at_ms: float, timer: Timer) -> Timer:
        self._shown_ms = self.now_ms
        super().schedule(max(at_ms, self._shown_ms), timer)
        if not self._firing and self._timers[0][2] is timer:
            self._arm()
        return timer

    def restart(self) -> None:
        self._shift_timers(self.now_ms)
        self._began_s = self._origin_s = monotonic()
        self._shown_ms, self._firing = 0.0, True
        # Two turns, so that the tasks that are about to be made have set their first timers.
        self.loop.call_soon(self.loop.call_soon, self._resume)

    def skip_to(self, at_ms: float) -> bool:
        self._turns = 0
        if not self._firing or at_ms > self._wall_ms() or monotonic() - self._turn_began_s > _TURN_S:
            return False
        if self._timers and self._timers[0][0] <= at_ms:
            return False
        self._shown_ms = max(self._shown_ms, at_ms)
        return True

    async def deadline(self, limit_ms: float) -> None:
        await asyncio.gather(self.sleep(limit_ms), asyncio.sleep(min(_LEAST_DEADLINE_S, limit_ms / 1_000)))

    async def linger(self, limit_ms: float) -> None:
        await asyncio.sleep(min(_LINGER_S, limit_ms / 1_000))

    def post(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(callback)

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        try:
            self.loop.run_until_complete(asyncio.Task(main, loop=self.loop))
        finally:
            self.loop.close()

    def _wall_ms(self) -> float:
        return (monotonic() - self._origin_s) * self._ms_per_s

    def _arm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if (due_ms := self.next_due_ms()) is not None:
            self._alarm = self.loop.call_later((due_ms - self._wall_ms()) / self._ms_per_s, self._fire)

    def _fire(self) -> None:
        due_ms = self.next_due_ms()
        if self._firing or due_ms is None or due_ms > self._wall_ms():
            self._arm()
            return
        self._turns = self._turns + 1 if due_ms <= self._shown_ms else 0
        if self._turns > _SPIN_LIMIT_TURNS:
            report = {
                "exception": RuntimeError("timers with no delay keep setting more, so time cannot move")
            }
            self.loop.call_exception_handler(report)
            self.take_due(due_ms)
        self._origin_s += max(0.0, (self._wall_ms() - due_ms) / self._ms_per_s - _SLACK_S)
        # Time stands still until the tasks that these timers wake have set their next ones.
        self._shown_ms = max(self._shown_ms, due_ms)
        self._firing, self._turn_began_s = True, monotonic()
        for timer in self.take_due(due_ms):
            timer.run(self.loop)
        self.loop.call_soon(self._resume)

    def _resume(self) -> None:
        self._firing = False
        self._arm()
