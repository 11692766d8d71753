"""The Markdown that the benchmarks print, a row at a time, and the failures met on the way."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from timing import Failed


class Page:
    def __init__(self) -> None:
        self.failures = 0

    def text(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def table(self, words: list[str], figures: list[str]) -> None:
        print()
        self.row(*words, *figures)
        print("|" + "---|" * len(words) + "--:|" * len(figures))

    def row(self, *cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """One failure does not cost the figures that come after it."""
        try:
            yield
        except Failed as failure:
            self.failures += 1
            print(failure, file=sys.stderr, flush=True)


def seconds(value: float) -> str:
    return f"{value:.2f}" if value < 1 else f"{value:.1f}"
