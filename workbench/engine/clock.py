"""Scenario time: what the virtual clock and the wall clock have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from heapq import heappop, heappush
from itertools import count
from typing import Any


class Timer:
    """A callback that waits for its turn. It is also the virtual loop's handle."""

    __slots__ = ("args", "callback", "context", "due_s")

    def __init__(
        self, callback: Callable[..., object], args: tuple[Any, ...], context: Context | None = None
    ) -> None:
        self.callback: Callable[..., object] | None = callback
        self.args = args
        self.context = copy_context() if context is None else context
        self.due_s = 0.0

    def cancel(self) -> None:
        self.callback, self.args = None, ()

    def cancelled(self) -> bool:
        return self.callback is None

    def when(self) -> float:
        return self.due_s

    def run(self, loop: asyncio.AbstractEventLoop) -> None:
        if self.callback is not None:
            try:
                self.context.run(self.callback, *self.args)
            except BaseException as error:
                loop.call_exception_handler({"message": "a timer raised", "exception": error})


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class Clock(ABC):
    """Milliseconds since the load began. Timers that are due together fire in the order they were set."""

    now_ms: float
    loop: asyncio.AbstractEventLoop

    def __init__(self) -> None:
        self._timers: list[tuple[float, int, Timer]] = []
        self._serial = count()

    def call_later(self, delay_ms: float, callback: Callable[..., object], *args: Any) -> Timer:
        return self.schedule(self.now_ms + delay_ms, Timer(callback, args))

    async def sleep(self, delay_ms: float) -> None:
        await self.sleep_until(self.now_ms + delay_ms)

    async def sleep_until(self, at_ms: float) -> None:
        future = self.loop.create_future()
        timer = self.schedule(at_ms, Timer(_resolve, (future,)))
        try:
            await future
        finally:
            timer.cancel()

    # The rest is for the engine, not for stages.

    def schedule(self, at_ms: float, timer: Timer) -> Timer:
        heappush(self._timers, (at_ms, next(self._serial), timer))
        return timer

    def next_due_ms(self) -> float | None:
        while self._timers and self._timers[0][2].callback is None:
            heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def take_due(self, until_ms: float) -> list[Timer]:
        due = []
        while self._timers and self._timers[0][0] <= until_ms:
            due.append(heappop(self._timers)[2])
        return due

    def _shift_timers(self, by_ms: float) -> None:
        self._timers[:] = sorted((due_ms - by_ms, serial, timer) for due_ms, serial, timer in self._timers)

    @property
    def stretch(self) -> float | None:
        """Wall time taken over wall time planned, where there was a plan."""
        return None

    @abstractmethod
    def restart(self) -> None:
        """Make this moment time zero, so that a slow start does not eat into the load."""

    @abstractmethod
    def skip_to(self, at_ms: float) -> bool:
        """Move to this time if nothing else needs a turn first. This saves a timer for each event."""

    @abstractmethod
    async def deadline(self, limit_ms: float) -> None:
        """Return when a task that was given this long has run out of time."""

    @abstractmethod
    async def linger(self, limit_ms: float) -> None:
        """Give leftover timers and tasks the chance to show themselves."""

    @abstractmethod
    def run(self, main: Coroutine[Any, Any, None]) -> None:
        """Run the loop on this thread, then close it."""

    @abstractmethod
    def post(self, callback: Callable[[], object]) -> None:
        """From any thread: have the loop call this soon. Does nothing once the loop has closed."""
