"""The parts of one run, joined."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TypeVar

from workbench.engine.rig import Rig
from workbench.evidence.records import LinkRecord
from workbench.evidence.steps import Step
from workbench.parts.ledger import Ledger
from workbench.parts.load import Load
from workbench.parts.part import Part
from workbench.wire.link import Link
from workbench.wire.proxy import Proxy

P = TypeVar("P", bound=Part)
Watcher = Callable[[Step, Link | None], None]


class Parts(dict[str, Part]):
    """By name, in the order in which they start."""

    def add(self, part: P) -> P:
        """In the place of any part with its name."""
        self[part.name] = part
        return part

    def one(self, kind: type[P], name: str) -> P:
        part = self[name]
        assert isinstance(part, kind), f"{name} is no {kind.__name__}"
        return part

    def of(self, kind: type[P]) -> list[P]:
        return [part for part in self.values() if isinstance(part, kind)]


class System:
    """Named parts, with every link between them passing one proxy. Each step is recorded here."""

    def __init__(self, rig: Rig, parts: Parts) -> None:
        self.rig, self.parts = rig, parts
        self.proxy = Proxy(self.record, lambda work: rig.spawn(work, "the proxy"))
        self.ledger = Ledger(rig)
        # The part that is offered the events.
        self.load = parts.one(Load, "load")
        self.replica_numbers = count(1)
        self._watchers: list[Watcher] = []
        for part in parts.values():
            part.system = self

    def record(self, step: Step, link: Link | None = None, is_lost: bool = False) -> None:
        """With no link, the workbench itself took the step. A step is lost if its frame did not get through."""
        recorder = self.rig.recorder
        if link and step.kind == "connect":
            recorder.note(LinkRecord(link=link.number, client=link.client, server=link.server))
        recorder.take((self.rig.load_time_ms, link.number if link else 0, is_lost, step))
        if not is_lost:
            self.ledger.note(step, link)
            for watcher in self._watchers:
                watcher(step, link)
        if not link and self.proxy.aims.waiting:
            self.proxy.aims.strike("after", None, [step])

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        """It is told each step that gets through."""
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    @contextmanager
    def collecting(self, kinds: Iterable[str]) -> Iterator[list[Step]]:
        """The steps of these kinds, as they come."""
        steps, wanted = list[Step](), set(kinds)
        with self.watching(lambda step, _: steps.append(step) if step.kind in wanted else None):
            yield steps

    async def soon(self, condition: Callable[[], object], within_s: float = 10) -> bool:
        """Wait for the condition, but not past the time or the end of the run."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.rig.until(lambda: bool(condition() or self.rig.ended_by)), within_s)
        return bool(condition())
