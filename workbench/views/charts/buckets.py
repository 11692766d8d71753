"""Cutting a run's time into buckets, so that any run gives a few hundred rows. They are finer in the focus."""

import math
from dataclasses import dataclass

_WIDTHS_MS = (
    *(1, 2, 5, 10, 20, 50, 100, 200, 500),
    *(seconds * 1_000 for seconds in (1, 2, 5, 10, 20, 30)),
    *(minutes * 60_000 for minutes in (1, 2, 5, 10, 30, 60, 240, 1_440, 10_080)),
)


@dataclass(frozen=True)
class Buckets:
    low: int
    high: int
    fine: int
    coarse: int
    last: int

    @classmethod
    def over(cls, end_ms: float, focus: tuple[float, float], events: float, count: int) -> "Buckets":
        def width_ms(span_ms: float) -> int:
            # With under a dozen events in it, a bucket shows only noise.
            wanted_ms = min(max(span_ms / count, 12 * end_ms / max(events, 1)), span_ms / 10)
            return next((width for width in _WIDTHS_MS if width >= wanted_ms), _WIDTHS_MS[-1])

        coarse = width_ms(end_ms)
        low, high = int(focus[0] // coarse * coarse), math.ceil(focus[1] / coarse) * coarse
        # Fine buckets must fit exactly into coarse ones, and there must not be too many.
        fine = max(min(width_ms(focus[1] - focus[0]), coarse), math.ceil((high - low) / (3 * count)))
        fine = next((width for width in _WIDTHS_MS if width >= fine and coarse % width == 0), coarse)
        return cls(low, high, fine, coarse, (int(end_ms // coarse) + 2) * coarse)

    def start_of(self, column: str) -> str:
        """SQL for the start of the bucket of a column of whole milliseconds."""
        width = f"if({column} >= {self.low} and {column} < {self.high}, {self.fine}, {self.coarse})"
        return f"{column} - {column} % {width}"

    def width_at(self, start_ms: int) -> int:
        return self.fine if self.low <= start_ms < self.high else self.coarse

    def starts(self) -> list[int]:
        low, high, coarse = self.low, self.high, self.coarse
        return [*range(0, low, coarse), *range(low, high, self.fine), *range(high, self.last, coarse)]
