"""The seeded load of a run, generated a chunk at a time so that memory stays flat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.scenario.event import Event
from workbench.scenario.faults import Window
from workbench.scenario.model import Scenario
from workbench.scenario.profile import longest_delay_ms
from workbench.scenario.workload.causality import Causality
from workbench.scenario.workload.columns import Columns, concatenate, select
from workbench.scenario.workload.events import build_events
from workbench.scenario.workload.node import Node
from workbench.scenario.workload.schedule import Schedule

CHUNK_EVENTS = 16_384


@dataclass(frozen=True)
class Chunk:
    """The events created in one slice of time, and the sends that fall due in it."""

    events: list[Event]
    columns: Columns
    send_at_ms: list[int]
    sends: list[Event]
    is_repeat: list[bool]


class Workload:
    def __init__(self, scenario: Scenario, windows: list[Window], chunk_events: int = CHUNK_EVENTS) -> None:
        self._scenario = scenario
        # For the faults that act on the load itself: the events that each silenced or delayed.
        self.touched: Counter[Window] = Counter()
        self._nodes = [Node(scenario, index, windows, self.touched) for index in range(len(scenario.nodes))]
        self._causality = Causality(scenario)
        self._schedule = Schedule(scenario, windows)
        # Delayed sends are carried from slice to slice, so a slice must not be tiny beside a delay.
        shortest_ms = longest_delay_ms(scenario.profile.delays.chaotic.terms()) / 100
        self._slice_ms = max(1, int(chunk_events / scenario.peak_rate * 1_000), int(min(shortest_ms, 2_000)))

    def caught_up_ms(self, window: Window) -> int:
        """When the last send that rejoin shaping held back for this dark window is due."""
        return self._schedule.caught_up_ms(window)

    def __iter__(self) -> Iterator[Chunk]:
        duration_ms = self._scenario.duration_ms
        for start_ms in range(0, duration_ms, self._slice_ms):
            end_ms = min(start_ms + self._slice_ms, duration_ms)
            columns = concatenate([node.take(end_ms) for node in self._nodes])
            columns = select(columns, np.argsort(columns["created_ms"], kind="stable"))
            columns |= self._causality.link(columns)
            events = build_events(columns, self._scenario.nodes)
            self._schedule.add(events, columns)
            yield Chunk(events, columns, *self._schedule.take(end_ms if end_ms < duration_ms else None))
