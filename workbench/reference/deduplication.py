"""The model dedupe stage: a sliding window, or a ledger that never forgets."""

import math
from collections import deque

from workbench.engine.context import Context, Emit
from workbench.scenario.event import Event


class LedgerFullError(RuntimeError):
    """The ledger fails closed: it will not pass an event that it cannot remember."""


class _Window:
    def __init__(self, context: Context) -> None:
        self._clock = context.clock
        self._settings = context.settings.dedupe
        self._seen: set[str] = set()
        self._identities: deque[str] = deque()
        self._times_ms: deque[float] = deque()
        self._next_cleanup_ms = 0 if self._settings.cleanup else math.inf

    def claim(self, identity: str) -> bool:
        """A repeat does not refresh its entry."""
        now_ms = self._clock.now_ms
        if now_ms >= self._next_cleanup_ms:
            self._forget(now_ms - self._settings.window_ms)
            self._next_cleanup_ms = now_ms + self._settings.cleanup_every_ms
        if identity in self._seen:
            return False
        self._seen.add(identity)
        self._identities.append(identity)
        self._times_ms.append(now_ms)
        return True

    def _forget(self, before_ms: float) -> None:
        times_ms = self._times_ms
        while times_ms and times_ms[0] < before_ms:
            times_ms.popleft()
            self._seen.remove(self._identities.popleft())


class _Ledger:
    """An exact set of strings. Those that differ only in their last two characters share one integer."""

    def __init__(self, capacity: int) -> None:
        self._room = self._capacity = capacity
        self._bits: dict[str, int] = {}
        self._pages: dict[str, int] = {}

    def claim(self, identity: str) -> bool:
        stem, ending = identity[:-2], identity[-2:]
        bit = self._bits.get(ending) or self._bits.setdefault(ending, 1 << len(self._bits))
        page = self._pages.get(stem, 0)
        if page & bit:
            return False
        if not self._room:
            raise LedgerFullError(f"the dedupe ledger is full at {self._capacity:,}; raise ledger_capacity")
        self._room -= 1
        self._pages[stem] = page | bit
        return True


class Dedupe:
    def __init__(self, context: Context, emit: Emit) -> None:
        capacity = context.settings.dedupe.ledger_capacity
        self._claim = (_Ledger(capacity) if capacity else _Window(context)).claim
        self._emit = emit

    def push(self, event: Event) -> None:
        if self._claim(event.id or f"{event.node_id}::{event.sequence}"):
            self._emit(event)

    def close(self) -> None:
        """It holds no events."""


def dedupe(context: Context, emit: Emit) -> Dedupe:
    return Dedupe(context, emit)
