"""The parts of one run, joined."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TypeVar

from workbench.engine.rig import Rig
from workbench.evidence.records import LinkRecord
from workbench.evidence.steps import Step
from workbench.parts.expectations import Briefing
from workbench.parts.ids import Ids
from workbench.parts.ledger import Ledger
from workbench.parts.load import Load
from workbench.parts.pacing import Pacing
from workbench.parts.part import Part
from workbench.parts.patience import Patience
from workbench.parts.samples import Samples
from workbench.parts.watcher import Watcher
from workbench.wire.link import Link
from workbench.wire.proxy import Proxy

P = TypeVar("P", bound=Part)
_OF_SOME_INPUT = ("request", "response", "publish", "confirm", "nack")
Listener = Callable[[Step, Link | None], None]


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

    def __init__(self, rig: Rig, parts: Parts, ids: Ids, samples: Samples, briefing: Briefing) -> None:
        self.rig, self.parts, self.ids, self.samples = rig, parts, ids, samples
        self.briefing = briefing
        self.proxy = Proxy(self.record, lambda work: rig.spawn(work, "the proxy"))
        self.ledger = Ledger(rig, ids)
        self.patience = Patience(rig, self.ledger)
        # The part that is offered the events.
        self.load = parts.one(Load, "load")
        self.watcher = next(iter(parts.of(Watcher)), None)
        self.pacing = Pacing(self)
        self.replica_numbers = count(1)
        self._listeners: list[Listener] = []
        for part in parts.values():
            part.system = self

    def held(self) -> list[str]:
        is_starting, looping = self.rig.phase == "starting", self.ledger.looping
        return [
            event_id
            for part in self.parts.values()
            for event_id in part.held()
            if event_id not in looping and (is_starting or not self.ids.is_canary(event_id))
        ]

    async def backlog(self) -> int:
        return sum([await part.backlog() for part in self.parts.values()])

    async def lacking(self) -> int:
        return sum([await part.lacking() for part in self.parts.values()])

    def record(self, step: Step, link: Link | None = None, is_lost: bool = False) -> None:
        """With no link, the workbench itself took the step. A step is lost if its frame did not get through."""
        recorder = self.rig.recorder
        if link and step.kind == "connect":
            recorder.note(LinkRecord(link=link.number, client=link.client, server=link.server))
        kept = step
        if not step.event_id and step.kind in _OF_SOME_INPUT and (in_flight := self.pacing.in_flight):
            kept = step._replace(event_id=in_flight, marks=(*step.marks, "in_flight"))
        recorder.take((self.rig.load_time_ms, link.number if link else 0, is_lost, kept))
        if not is_lost:
            self.ledger.note(step, link)
            if link and not step.event_id:
                self.patience.note(step, link)
            for listener in self._listeners:
                listener(step, link)
        if not link and self.proxy.aims.waiting:
            self.proxy.aims.strike("after", None, [step])

    def listen(self, listener: Listener) -> None:
        """For the rest of the run."""
        self._listeners.append(listener)

    @contextmanager
    def watching(self, listener: Listener) -> Iterator[None]:
        """It is told each step that gets through."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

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
