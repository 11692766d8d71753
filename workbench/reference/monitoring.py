"""The model monitor: it routes by the health of the stages, buffers, and replays through dedupe."""

from collections import deque

from workbench.engine.clock import Timer
from workbench.engine.context import Context, Emit
from workbench.errors import StageUnavailable
from workbench.scenario.event import Event


class Monitor:
    """Events stay in order: while any wait in the buffer, live traffic waits behind them."""

    def __init__(self, context: Context, to_dedupe: Emit, to_order: Emit) -> None:
        self._context = context
        self._settings = context.settings.monitor
        self._to_dedupe = to_dedupe
        self._to_order = to_order
        self._down: set[str] = set()
        self._buffer: deque[Event] = deque()
        # What was buffered while ordering was down may only leave through dedupe.
        self._owes_replay = False
        self._timer: Timer | None = None
        self._overflowed = False
        self._bypass_batch = max(1, int(self._settings.bypass_rate / 10))
        self._bypass_left = 0
        self._bypass_renews_ms = 0.0

    def push(self, event: Event) -> None:
        if not self._buffer:
            if not self._down:
                self._to_dedupe(event)
                return
            if "order" not in self._down and self._may_bypass():
                self._to_order(event)
                return
        if len(self._buffer) < self._settings.capacity:
            self._buffer.append(event)
            self._resume()
        elif not self._overflowed:
            self._overflowed = True
            self._context.log(f"the monitor's buffer is full at {len(self._buffer):,}; it drops new events")

    def health(self, stage: str, up: bool) -> None:
        (self._down.discard if up else self._down.add)(stage)
        self._resume()

    def pending(self) -> int:
        return len(self._buffer)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _may_bypass(self) -> bool:
        now_ms = self._context.clock.now_ms
        if now_ms >= self._bypass_renews_ms:
            self._bypass_left = self._bypass_batch
            self._bypass_renews_ms = now_ms + 1_000 * self._bypass_batch / self._settings.bypass_rate
        self._bypass_left -= 1
        return self._bypass_left >= 0

    def _resume(self, after_ms: float = 0) -> None:
        self._owes_replay = bool(self._buffer) and (self._owes_replay or "order" in self._down)
        if self._buffer and self._timer is None and not self._is_blocked():
            self._timer = self._context.clock.call_later(after_ms, self._drain_a_batch)

    def _is_blocked(self) -> bool:
        return "order" in self._down or ("dedupe" in self._down and self._owes_replay)

    def _drain_a_batch(self) -> None:
        wait_ms = 0.0
        if not self._is_blocked():
            wait_ms = self._bypass() if self._down else self._replay()
        self._timer = None
        self._resume(wait_ms)

    def _bypass(self) -> float:
        while self._buffer and self._may_bypass():
            self._to_order(self._buffer.popleft())
        return self._bypass_renews_ms - self._context.clock.now_ms

    def _replay(self) -> float:
        settings = self._settings
        # Timers have a grain of one millisecond, which a batch has to fill.
        batch = max(settings.replay_batch, int(settings.replay_rate / 1_000) + 1)
        try:
            for _ in range(min(batch, len(self._buffer))):
                self._to_dedupe(self._buffer[0])
                self._buffer.popleft()
        except StageUnavailable:
            return settings.retry_after_ms
        return 1_000 * batch / settings.replay_rate


def monitor(context: Context, to_dedupe: Emit, to_order: Emit) -> Monitor:
    return Monitor(context, to_dedupe, to_order)
