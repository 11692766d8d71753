"""Asyncio code on a virtual clock, for unit tests."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from workbench.engine.clock import Timer
from workbench.engine.stacks import where_running, where_waiting
from workbench.engine.virtual import VirtualClock, VirtualClockError

T = TypeVar("T")


class _Watched(VirtualClock):
    """It knows where each timer was set, and tells its conductor when nothing more can happen."""

    way_out = "replace that code with a double, or run the test with asyncio.run()"

    def __init__(self, limit_ms: float) -> None:
        super().__init__()
        self._origins: dict[Timer, str | None] = {}
        self._limit_ms = limit_ms
        self.is_over = asyncio.Event()
        self.settled: list[asyncio.Future[None]] = []

    def schedule(self, at_ms: float, timer: Timer) -> Timer:
        self._origins[timer] = where_running(sys._getframe())
        return super().schedule(at_ms, timer)

    def take_due(self, until_ms: float) -> list[Timer]:
        due = super().take_due(until_ms)
        for timer in due:
            self._origins.pop(timer, None)
        return due

    def armed(self) -> list[str]:
        return [
            f"one set in {self._origins[timer] or 'a library'} is due in {(due_ms - self.now_ms) / 1_000:g} s"
            for due_ms, _, timer in sorted(self._timers)
            if not timer.cancelled()
        ]

    async def settle(self) -> None:
        """Return once all that can run without time passing has run."""
        self.settled.append(self.loop.create_future())
        await self.settled[-1]

    def _jump(self) -> None:
        due_ms = self.next_due_ms()
        if self.settled and (due_ms is None or due_ms > self.now_ms):
            if not (waiter := self.settled.pop()).done():
                waiter.set_result(None)
        elif due_ms is None or due_ms > self._limit_ms:
            self.is_over.set()
        else:
            super()._jump()


class UnitClock:
    """Time passes only while every task waits, so an hour of back-off takes no time. Its grain is a millisecond."""

    def __init__(self) -> None:
        self._clock = _Watched(0)

    @property
    def now(self) -> float:
        """Seconds since `run` began."""
        return self._clock.now_ms / 1_000

    async def advance(self, seconds: float) -> None:
        """Let this much time pass, and all that is then due run."""
        await self._clock.sleep(round(seconds * 1_000))
        await self._clock.settle()

    def run(self, test: Coroutine[Any, Any, T], *, within: float = 3_600) -> T:
        """The coroutine's result. Fails if it can never finish, outlasts `within` seconds, or leaves a timer armed."""
        __tracebackhide__ = True
        self._clock = clock = _Watched(within * 1_000)
        errors: list[BaseException] = []
        tasks: list[asyncio.Task[Any]] = []

        def kept_task(loop: Any, work: Any, **options: Any) -> asyncio.Task[Any]:
            tasks.append(asyncio.Task(work, loop=loop, **options))
            return tasks[-1]

        async def conduct() -> None:
            task = clock.loop.create_task(test)
            task.add_done_callback(lambda _: clock.is_over.set())
            await clock.is_over.wait()
            await clock.settle()
            # What nothing awaited would be reported only at collection, in some other test.
            errors.extend(error for done in tasks if done._log_traceback and (error := done.exception()))
            if not task.done():
                why = (
                    f"did not finish in {within:g} s"
                    if clock.armed()
                    else "can never finish: no timer is left to wake it"
                )
                errors.append(AssertionError(f"the await in {where_waiting(task) or 'the test'} {why}"))
            if armed := clock.armed():
                errors.append(AssertionError(f"a timer was left armed: {'; '.join(armed[:5])}"))
            for left in tasks:
                left.cancel()
            await clock.settle()

        clock.loop.set_task_factory(kept_task)
        clock.loop.set_exception_handler(
            lambda _, report: errors.append(report.get("exception") or RuntimeError(report["message"]))
        )
        try:
            clock.run(conduct())
        except VirtualClockError as error:
            errors.append(error)
        if errors:
            raise errors[0]
        result: T = tasks[0].result()
        return result
