"""The virtual clock, and the small asyncio loop that jumps from timer to timer."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, NoReturn

from workbench.engine.clock import Clock, Timer
from workbench.engine.stacks import where_waiting

_SPIN_LIMIT_TURNS = 1_000_000
_NEEDS_THE_REAL_WORLD = """
    add_reader add_writer add_signal_handler call_soon_threadsafe connect_accepted_socket connect_read_pipe
    connect_write_pipe create_connection create_datagram_endpoint create_server create_unix_connection
    create_unix_server getaddrinfo getnameinfo run_in_executor sendfile sock_accept sock_connect sock_recv
    sock_recv_into sock_recvfrom sock_recvfrom_into sock_sendall sock_sendfile sock_sendto start_tls
    subprocess_exec subprocess_shell
"""


class VirtualClockError(RuntimeError):
    """The code under test needs something that only the wall clock can give."""


class VirtualClock(Clock):
    # What the user can do about code that needs real time.
    way_out = "add --time-scale to run on the wall clock"

    def __init__(self) -> None:
        super().__init__()
        self.now_ms = 0
        self._ready: deque[Timer] = deque()
        self._turns = 0
        self.loop = self._loop = _VirtualLoop(self, self._ready)  # type: ignore[abstract]

    def schedule(self, at_ms: float, timer: Timer) -> Timer:
        # Whole milliseconds keep sums exact. The slack absorbs the error of a float in seconds.
        return super().schedule(max(math.ceil(min(at_ms, 2**53) - 1e-4), self.now_ms), timer)

    def restart(self) -> None:
        self._loop.origin_ms += self.now_ms
        self._shift_timers(self.now_ms)
        self.now_ms = 0

    def skip_to(self, at_ms: float) -> bool:
        timers = self._timers
        if self._ready or (timers and timers[0][0] <= at_ms):
            self._turns = 0
            return False
        self.now_ms = at_ms
        return True

    async def deadline(self, limit_ms: float) -> None:
        await self.sleep(limit_ms)

    async def linger(self, limit_ms: float) -> None:
        end_ms = self.now_ms + limit_ms
        await self.sleep(0)
        while self._ready or ((due_ms := self.next_due_ms()) is not None and due_ms <= end_ms):
            await self.sleep_until(self.now_ms if self._ready else self.next_due_ms() or 0)

    def post(self, callback: Callable[[], object]) -> None:
        self._ready.append(Timer(callback, ()))

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        loop, ready = self._loop, self._ready
        asyncio._set_running_loop(loop)
        try:
            task = asyncio.Task(main, loop=loop)
            while not task.done():
                if not ready:
                    self._jump()
                for _ in range(len(ready)):
                    ready.popleft().run(loop)
                self._turns += 1
                if self._turns > _SPIN_LIMIT_TURNS:
                    self._refuse("code under test keeps yielding without ever waiting, so time cannot move")
            task.result()
        finally:
            loop.closed = True
            asyncio._set_running_loop(None)

    def _jump(self) -> None:
        due_ms = self.next_due_ms()
        if due_ms is None:
            self._refuse("every task waits, and no timer is left to wake one")
        if due_ms > self.now_ms:
            self.now_ms, self._turns = due_ms, 0
        self._ready.extend(self.take_due(due_ms))

    def _refuse(self, problem: str) -> NoReturn:
        places = sorted({place for task in asyncio.all_tasks(self._loop) if (place := where_waiting(task))})
        where = f" ({'; '.join(places[:3])})" if places else ""
        raise VirtualClockError(f"{problem}{where}; wait on a timer or an event, or {self.way_out}")


class _VirtualLoop(asyncio.AbstractEventLoop):
    """As much of a loop as tasks, futures, locks, queues and time-outs need."""

    def __init__(self, clock: VirtualClock, ready: deque[Timer]) -> None:
        self._clock = clock
        self._ready = ready
        self._exception_handler: Any = None
        self._task_factory: Any = None
        self.origin_ms = 0.0
        self.closed = False
        for name in _NEEDS_THE_REAL_WORLD.split():
            setattr(self, name, self._refusal(name))

    def _refusal(self, name: str) -> Callable[..., NoReturn]:
        def refuse(*_args: object, **_options: object) -> NoReturn:
            error = VirtualClockError(
                f"{name}() needs real I/O or threads, which the virtual clock cannot wait for;"
                f" {self._clock.way_out}"
            )
            # Reported as well as raised, because a retry loop in the caller may swallow it.
            self._ready.append(Timer(self.call_exception_handler, ({"exception": error},)))
            raise error

        return refuse

    def time(self) -> float:
        return (self.origin_ms + self._clock.now_ms) / 1_000

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        self._ready.append(timer := Timer(callback, args, context))
        return timer

    def call_later(self, delay: float, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        timer = Timer(callback, args, context)
        timer.due_s = self.time() + delay
        # A wait that is above zero must move time, however short it is.
        return self._clock.schedule(self._clock.now_ms + (max(delay * 1_000, 1) if delay > 0 else 0), timer)

    def call_at(self, when: float, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        return self.call_later(when - self.time(), callback, *args, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> Any:
        if self._task_factory:
            return self._task_factory(self, coro, **options)
        return asyncio.Task(coro, loop=self, **options)

    def set_task_factory(self, factory: Any) -> None:
        self._task_factory = factory

    def get_task_factory(self) -> Any:
        return self._task_factory

    def set_exception_handler(self, handler: Any) -> None:
        self._exception_handler = handler

    def get_exception_handler(self) -> Any:
        return self._exception_handler

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if self._exception_handler:
            self._exception_handler(self, context)

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return not self.closed

    def is_closed(self) -> bool:
        return self.closed
