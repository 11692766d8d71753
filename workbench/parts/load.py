"""The part that gets the events into a system."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from workbench.evidence.records import Outcome
from workbench.parts.part import Part
from workbench.scenario.event import Event

Settled = Callable[[Outcome], None]


class Send(NamedTuple):
    event: Event
    # In place of the body that the event would get.
    body: str | None = None


class Load(Part, ABC):
    """Sends wait their turn here while the way in is closed. None is ever sent twice."""

    # How many sends may be waiting for their outcome.
    window: int
    takes_a_canary = True

    def __init__(self, name: str = "load") -> None:
        super().__init__(name)
        self._waiting: deque[Send] = deque()
        self._task: asyncio.Task[bool] | None = None
        self._pauses = 0
        self.unsettled = 0
        # Each is given the next event, and returns what to send in its place, or None to leave it alone.
        self.tamperers: list[Callable[[Event], list[Send] | None]] = []

    @property
    def pending(self) -> int:
        return len(self._waiting) + self.unsettled

    async def start(self) -> None:
        self._task = self.system.rig.spawn(self._serve(), "sending the load")

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def offer(self, event: Event) -> None:
        changed = next(filter(None, (tamper(event) for tamper in self.tamperers)), None)
        if watcher := self.system.watcher:
            watcher.expect(event, self.system.samples.body(event))
        self._waiting += changed or [Send(event)]
        self._resume()

    def why_refused(self) -> str:
        """Why no canary got in."""
        return "the first message was not taken"

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._resume()

    def _resume(self) -> None:
        while self._waiting and self.unsettled < self.window and not self._pauses and self._is_open():
            send = self._waiting.popleft()
            self.unsettled += 1
            self.system.patience.allow_for_more_work()
            attempt = self.system.ledger.attempt(send.event.id)
            self._transmit(send, partial(self._settle, send.event.id, attempt))

    def _settle(self, event_id: str, attempt: int | None, outcome: Outcome) -> None:
        self.unsettled -= 1
        self.system.ledger.settle(event_id, attempt, outcome)
        self._resume()

    @abstractmethod
    def _is_open(self) -> bool:
        """Whether it can take a send now. Call `_resume` when that becomes so."""

    @abstractmethod
    def _transmit(self, send: Send, settled: Settled) -> None: ...

    @abstractmethod
    async def _serve(self) -> None:
        """Keep the way in open, until cancelled."""
