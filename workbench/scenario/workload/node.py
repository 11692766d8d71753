"""One node's events: when they are created, and when they are sent.

Every purpose draws from a stream of its own, with a fixed number of draws for each event. So the chunk size
changes nothing, and adding or removing a fault changes only the events that it acts on.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from workbench.scenario.event import NODE_SLOTS
from workbench.scenario.faults import Dark, Jitter, Window
from workbench.scenario.model import Scenario
from workbench.scenario.profile import DelayTerm
from workbench.scenario.service import plain_node
from workbench.scenario.sizing import REPEAT_LAG_MS
from workbench.scenario.workload.columns import NONE, Array, Columns, select

_GAPS_A_BLOCK = 2_048
_SPACING_US = (1_000, 12_000)


def _delay_ms(terms: list[DelayTerm], draws: Array) -> Array:
    """Uses two columns of draws for each term."""
    total = np.zeros(len(draws), np.int64)
    for index, (chance, min_ms, max_ms) in enumerate(terms):
        size = np.floor(min_ms + draws[:, 2 * index + 1] * (max_ms - min_ms + 1)).astype(np.int64)
        total += np.where(draws[:, 2 * index] < chance, size, 0)
    return total


class Node:
    def __init__(
        self, scenario: Scenario, index: int, windows: list[Window], touched: Counter[Window]
    ) -> None:
        self._scenario = scenario
        self._index = index
        self._touched = touched
        name = scenario.nodes[index]
        self._windows = [window for window in windows if window.node_id == name]
        weights = [scenario.profile.node_weights.get(node, 1.0) for node in scenario.nodes]
        self._share = weights[index] / sum(weights)
        self._stream = cache(
            lambda purpose: np.random.default_rng([scenario.seed, *f"{purpose}\n{plain_node(name)}".encode()])
        )
        self._blocks = self._creation_times_us()
        self._ahead_us = np.empty(0, np.int64)
        self._sequence = 0
        self._last_send_us = -_SPACING_US[1]

    def take(self, until_ms: int) -> Columns:
        """The events created since the last call and before this time."""
        created_ms = self._take_times_us(until_ms * 1_000) // 1_000
        columns = self._draw(created_ms)
        lit = np.ones(len(created_ms), bool)
        for window in self._windows:
            if isinstance(window.fault, Jitter) and window.start_ms < until_ms:
                self._add_jitter(columns, window, window.fault.terms())
            elif isinstance(window.fault, Dark):
                first, end = np.searchsorted(created_ms, (window.start_ms, window.end_ms))
                lit[first:end] = False
                self._touched[window] += int(end - first)
        columns = select(columns, lit)
        count = len(columns["created_ms"])
        columns["key"] = (self._sequence + 1 + np.arange(count)) * NODE_SLOTS + self._index
        self._sequence += count
        columns["send_ms"] = self._send_times_ms(columns)
        columns["repeat_ms"] = np.where(columns["repeats"], columns["send_ms"] + columns["lag_ms"], NONE)
        return columns

    def _creation_times_us(self) -> Iterator[Array]:
        scenario, rates = self._scenario, self._scenario.profile.phase_rates
        if scenario.load:
            yield np.zeros(scenario.load.messages, np.int64)
            return
        for purpose, start_ms, end_ms, rate, low, high in (
            ("steady gaps", 0, scenario.steady_ms, scenario.steady_rate, 1.0, 1.0),
            (
                "chaotic gaps",
                scenario.steady_ms,
                scenario.duration_ms,
                scenario.chaotic_rate,
                rates.chaos_jitter_min,
                rates.chaos_jitter_max,
            ),
        ):
            at_us, end_us = start_ms * 1_000, end_ms * 1_000
            while at_us < end_us:
                draws = self._stream(purpose).random((_GAPS_A_BLOCK, 2))
                mean_gap_us = 1e6 / (rate * self._share * (low + (high - low) * draws[:, 1]))
                gaps_us = np.minimum(np.rint(-np.log1p(-draws[:, 0]) * mean_gap_us), end_us)
                times_us = at_us + np.cumsum(gaps_us.astype(np.int64))
                at_us = int(times_us[-1])
                yield times_us[times_us < end_us]

    def _take_times_us(self, until_us: int) -> Array:
        parts = [self._ahead_us]
        while not (len(parts[-1]) and parts[-1][-1] >= until_us):
            if (block := next(self._blocks, None)) is None:
                break
            parts.append(block)
        times_us = np.concatenate(parts)
        cut = np.searchsorted(times_us, until_us)
        self._ahead_us = times_us[cut:]
        return times_us[:cut]

    def _draw(self, created_ms: Array) -> Columns:
        profile, count = self._scenario.profile, len(created_ms)
        chaotic = created_ms >= self._scenario.steady_ms
        steady_terms, chaotic_terms = profile.delays.steady.terms(), profile.delays.chaotic.terms()
        delays = self._stream("delays").random((count, 2 * len(chaotic_terms)))
        order = self._stream("order").random((count, 2))
        keep, repeat = profile.ordering, profile.duplicates
        keep_chance = np.where(chaotic, keep.chaotic_preserve_order_chance, keep.steady_preserve_order_chance)
        repeat_chance = np.where(chaotic, repeat.chaotic_chance, repeat.steady_chance)
        repeats = self._stream("repeats").random(count) < repeat_chance
        lag_ms = np.zeros(count, np.int64)
        lags = self._stream("repeat lags").random((int(repeats.sum()), 2 * len(chaotic_terms)))
        lag_ms[repeats] = _delay_ms(chaotic_terms, lags) + REPEAT_LAG_MS
        return {
            "created_ms": created_ms,
            "chaotic": chaotic,
            "delay_ms": np.where(chaotic, _delay_ms(chaotic_terms, delays), _delay_ms(steady_terms, delays)),
            "keeps_order": order[:, 0] < keep_chance,
            "spacing_draw": order[:, 1],
            "repeats": repeats,
            "lag_ms": lag_ms,
            "link_draws": self._stream("links").random((count, 3)),
            "payload_draws": self._stream("payloads").random((count, 2)),
        }

    def _add_jitter(self, columns: Columns, window: Window, terms: list[DelayTerm]) -> None:
        rows = slice(*np.searchsorted(columns["created_ms"], (window.start_ms, window.end_ms)))
        stream = self._stream(f"jitter {window.start_ms} {window.end_ms} {terms}")
        draws = stream.random((rows.stop - rows.start, 2, 2 * len(terms)))
        extra_ms = _delay_ms(terms, draws[:, 0])
        columns["delay_ms"][rows] += extra_ms
        columns["lag_ms"][rows] += _delay_ms(terms, draws[:, 1])
        self._touched[window] += int(np.count_nonzero(extra_ms))

    def _send_times_ms(self, columns: Columns) -> Array:
        """An event that keeps its node's order waits for the sends before it, and a little longer."""
        ready_us = (columns["created_ms"] + columns["delay_ms"]) * 1_000
        low_us, high_us = _SPACING_US
        # At high rates the spacing shrinks, or it alone would hold the node below its rate.
        squeeze = min(1.0, 1e6 / (self._scenario.peak_rate * self._share) / (low_us + high_us))
        spacing_us = (squeeze * (low_us + (high_us - low_us) * columns["spacing_draw"])).astype(np.int64)
        spaced_us = np.cumsum(np.where(columns["keeps_order"], spacing_us, 0))
        # The closed form of: last = max(ready, last + spacing).
        last_us = spaced_us + np.maximum.accumulate(np.maximum(ready_us - spaced_us, self._last_send_us))
        if len(last_us):
            self._last_send_us = int(last_us[-1])
        send_ms: Array = np.where(columns["keeps_order"], last_us, ready_us) // 1_000
        return send_ms
