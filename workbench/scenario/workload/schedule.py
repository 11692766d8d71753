"""Sends that wait for their time, and the pacing of a dark node's return."""

import math
from collections import deque

import numpy as np

from workbench.scenario.event import NODE_SLOTS, Event
from workbench.scenario.faults import Dark, Window
from workbench.scenario.model import Scenario
from workbench.scenario.settings import Rejoin
from workbench.scenario.workload.columns import NONE, Columns, concatenate, select


class _TokenBucket:
    """Lets a burst out when a dark window ends, then a steady rate, then whatever is left."""

    def __init__(self, window: Window, rejoin: Rejoin) -> None:
        self._opens_ms = window.end_ms
        self.closes_ms = window.end_ms + rejoin.window_ms
        self._interval_ms = 1_000 / rejoin.rate
        self._burst_ms = (rejoin.burst - 1) * self._interval_ms
        self._full_at_ms = float(window.end_ms)

    def admit(self, due_ms: int) -> int:
        at_ms = max(due_ms, self._opens_ms, self._full_at_ms - self._burst_ms)
        self._full_at_ms = max(self._full_at_ms, at_ms) + self._interval_ms
        return min(math.ceil(at_ms), self.closes_ms)


class Schedule:
    def __init__(self, scenario: Scenario, windows: list[Window]) -> None:
        self._nodes = scenario.nodes
        self._last_ms = scenario.duration_ms + scenario.max_tail_drain_ms
        self._waiting: list[Columns] = []
        self._added = 0
        self._buckets = deque(
            (window, _TokenBucket(window, scenario.rejoin))
            for window in windows
            if scenario.rejoin and isinstance(window.fault, Dark)
        )
        self._caught_up_ms: dict[Window, int] = {}

    def caught_up_ms(self, window: Window) -> int:
        return self._caught_up_ms.get(window, window.end_ms)

    def add(self, events: list[Event], columns: Columns) -> None:
        repeated = np.flatnonzero(columns["repeat_ms"] != NONE)
        rows = np.concatenate([np.arange(len(events)), repeated])
        due_ms = np.concatenate([columns["send_ms"], columns["repeat_ms"][repeated]])
        is_repeat = np.arange(len(rows)) >= len(events)
        self._waiting.append(
            {
                "due_ms": np.minimum(due_ms, self._last_ms),
                "event": np.fromiter(events, object, len(events))[rows],
                "node": columns["key"][rows] % NODE_SLOTS,
                "is_repeat": is_repeat,
                "paced": np.zeros(len(rows), bool),
                # Sends that are due together go in order of creation, whatever the chunk size.
                "rank": 2 * (self._added + rows) + is_repeat,
            }
        )
        self._added += len(events)

    def take(self, until_ms: int | None) -> tuple[list[int], list[Event], list[bool]]:
        """The sends due before this time, in order; with None, all of them."""
        until_ms = self._last_ms + 1 if until_ms is None else until_ms
        sends = concatenate(self._waiting)
        self._pace(sends, until_ms)
        due = np.flatnonzero(sends["due_ms"] < until_ms)
        due = due[np.lexsort((sends["rank"][due], sends["due_ms"][due]))]
        self._waiting = [select(sends, sends["due_ms"] >= until_ms)]
        return sends["due_ms"][due].tolist(), sends["event"][due].tolist(), sends["is_repeat"][due].tolist()

    def _pace(self, sends: Columns, until_ms: int) -> None:
        """Catch-up traffic is what fell due in the dark, and the repeats that follow soon after."""
        due_ms = sends["due_ms"]
        for window, bucket in self._buckets:
            if window.start_ms >= until_ms:
                break
            rows = np.flatnonzero(
                (sends["node"] == self._nodes.index(str(window.node_id)))
                & ~sends["paced"]
                & (due_ms >= window.start_ms)
                & (
                    due_ms
                    < np.minimum(until_ms, np.where(sends["is_repeat"], bucket.closes_ms, window.end_ms))
                )
            )
            for row in rows[np.lexsort((sends["rank"][rows], due_ms[rows]))]:
                at_ms = min(bucket.admit(int(due_ms[row])), self._last_ms)
                if due_ms[row] < window.end_ms:
                    self._caught_up_ms[window] = at_ms
                due_ms[row] = at_ms
            sends["paced"][rows] = True
        while self._buckets and self._buckets[0][1].closes_ms <= until_ms:
            self._buckets.popleft()
