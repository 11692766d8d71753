"""Stopping all traffic at one step, so that a fault strikes exactly there."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from workbench.evidence.steps import Step

if TYPE_CHECKING:
    from workbench.wire.link import Link

Side = Literal["before", "after"]
# The link is None for a step that the workbench itself takes.
Matcher = Callable[["Link | None", Step], bool]


@dataclass(eq=False)
class Aim:
    """It strikes once, at the first step that matches, and from then on holds every link."""

    side: Side
    matches: Matcher
    struck: asyncio.Future[Step]


class Aims:
    def __init__(self) -> None:
        self.waiting: list[Aim] = []
        self._holding: set[Aim] = set()
        self.released = asyncio.Event()
        self.released.set()

    @contextmanager
    def aimed(self, side: Side, matches: Matcher) -> Iterator[Aim]:
        self.waiting.append(aim := Aim(side, matches, asyncio.get_running_loop().create_future()))
        try:
            yield aim
        finally:
            self.release(aim)

    def release(self, aim: Aim) -> None:
        self.waiting[:] = [other for other in self.waiting if other is not aim]
        self._holding.discard(aim)
        if not self._holding:
            self.released.set()

    def strike(self, side: Side, link: "Link | None", steps: Sequence[Step]) -> None:
        for aim in [aim for aim in self.waiting if aim.side == side]:
            if hit := next((step for step in steps if aim.matches(link, step)), None):
                self.waiting.remove(aim)
                self._holding.add(aim)
                self.released.clear()
                aim.struck.set_result(hit)
