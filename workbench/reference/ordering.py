"""The model order stage: it holds events until the watermark passes them, then releases them in clock order."""

import math
from heapq import heappop, heappush

from workbench.engine.context import Context, Emit
from workbench.scenario.event import Event, HybridClock


class LateEventError(RuntimeError):
    """An event was late under the `fail` policy."""


class Order:
    def __init__(self, context: Context, emit: Emit) -> None:
        self._settings = context.settings.order
        self._late_after_ms = self._settings.late_after_ms
        self._strict = self._settings.strict
        self._emit = emit
        self._watermark_ms = -math.inf
        self._held: list[tuple[int, int, int, Event]] = []
        self._arrivals = 0

    def push(self, event: Event) -> None:
        if self._strict:
            Event.from_json(event.to_json())  # Raises, and names the field, if one has the wrong type.
        clock = event.clock
        if clock.__class__ is not HybridClock:
            self._unordered(event)
            return
        time_ms = clock.physical_ms
        if time_ms < self._watermark_ms:
            self._late(event)
            return
        held = self._held
        self._arrivals = arrival = self._arrivals + 1
        heappush(held, (time_ms, clock.logical, arrival, event))
        watermark_ms: float = time_ms - self._late_after_ms
        if watermark_ms > self._watermark_ms:
            self._watermark_ms = watermark_ms
        else:
            watermark_ms = self._watermark_ms
        while held and held[0][0] <= watermark_ms:
            self._emit(heappop(held)[3])

    def pending(self) -> int:
        return len(self._held)

    def close(self) -> None:
        self._flush()

    def _late(self, event: Event) -> None:
        policy = self._settings.late_policy
        if policy == "fail":
            behind_ms = self._watermark_ms - event.clock.physical_ms
            raise LateEventError(
                f"{event.id} came {behind_ms:.0f} ms behind the watermark, under the fail policy"
            )
        if policy != "drop":
            self._emit(event)
        if policy == "emit_correction":
            self._flush()

    def _unordered(self, event: Event) -> None:
        if not self._settings.allow_unknown_order:
            raise ValueError(f"{event.id} has no usable clock, and unknown order is not allowed")
        self._emit(event)

    def _flush(self) -> None:
        while self._held:
            self._emit(heappop(self._held)[3])


def order(context: Context, emit: Emit) -> Order:
    return Order(context, emit)
