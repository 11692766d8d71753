"""Settings that are derived from a scenario, and the retention preflight."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from workbench.errors import InputError
from workbench.scenario.durations import format_duration
from workbench.scenario.faults import Dark, DedupeOutage, Jitter, OrderOutage, ReplayFailure, Window
from workbench.scenario.model import Scenario
from workbench.scenario.profile import longest_delay_ms
from workbench.scenario.settings import OrderSettings, TransportSettings

REPEAT_LAG_MS = 250
REPLAY_MARGIN_MS = 180_000
# A backlog shrinks only while it is let out faster than the load adds to it.
_CATCH_UP_FACTOR = 4


@dataclass(frozen=True)
class ActiveDedupe:
    """What dedupe must remember. With `cleanup` off, nothing is ever forgotten."""

    window_ms: int
    cleanup: bool
    cleanup_every_ms: int
    ledger_capacity: int | None
    ledger_path: str | None


@dataclass(frozen=True)
class ActiveMonitor:
    capacity: int
    bypass_rate: float
    replay_rate: float
    replay_batch: int
    retry_after_ms: int
    database: str | None


@dataclass(frozen=True)
class Settings:
    """What stages read as `context.settings`, with every derived value filled in."""

    transport: TransportSettings
    monitor: ActiveMonitor
    dedupe: ActiveDedupe
    order: OrderSettings


def stage_settings(scenario: Scenario) -> Settings:
    """Raises InputError if the configured dedupe window cannot span an order outage."""
    monitor, dedupe = scenario.monitor, scenario.dedupe
    catch_up_rate = math.ceil(_CATCH_UP_FACTOR * scenario.peak_rate)
    replay_rate = monitor.replay_rate or max(250, catch_up_rate)
    return Settings(
        scenario.transport,
        ActiveMonitor(
            monitor.capacity,
            monitor.bypass_rate or max(1_000, catch_up_rate),
            replay_rate,
            monitor.replay_batch,
            monitor.retry_after_ms,
            monitor.database,
        ),
        ActiveDedupe(
            _dedupe_window_ms(scenario, replay_rate),
            dedupe.cleanup,
            dedupe.cleanup_every_ms,
            dedupe.ledger_capacity,
            dedupe.ledger_path,
        ),
        scenario.order,
    )


def _dedupe_window_ms(scenario: Scenario, replay_rate: float) -> int:
    windows = scenario.windows()
    outage_ms = _longest((w.start_ms, w.end_ms) for w in windows if isinstance(w.fault, OrderOutage))
    required_ms = outage_ms and outage_ms + REPLAY_MARGIN_MS
    window_ms, maximum_ms = scenario.dedupe.configured_ms()
    if maximum_ms is not None and maximum_ms < required_ms and not scenario.dedupe.ledger_capacity:
        raise InputError(
            f"dedupe may remember {format_duration(maximum_ms)} at most, but replay after the"
            f" {format_duration(outage_ms)} order outage needs {format_duration(required_ms)} (the outage plus"
            " 3m); raise the maximum, add a ledger, or leave dedupe unset to have its window derived"
        )
    if window_ms is None:
        hold_ms = _longest(_hold(window, scenario, replay_rate) for window in windows)
        window_ms = max(180_000, math.ceil((hold_ms + _repeat_gap_ms(scenario)) / 1_000) * 1_000)
    return min(max(window_ms, required_ms), maximum_ms or max(window_ms, required_ms))


def _hold(window: Window, scenario: Scenario, replay_rate: float) -> tuple[int, int]:
    """From when until when this fault can keep a repeat away from dedupe."""
    fault, length_ms = window.fault, window.end_ms - window.start_ms
    retry_ms = scenario.monitor.retry_after_ms
    if isinstance(fault, ReplayFailure):
        hold_ms = length_ms + retry_ms if fault.failure_limit is None else 0
    elif isinstance(fault, DedupeOutage) and any(isinstance(f, OrderOutage) for f in scenario.faults):
        hold_ms = length_ms  # A backlog that is owed a replay cannot bypass, so it waits for dedupe too.
    elif not fault.holds_traffic:
        hold_ms = 0
    elif isinstance(fault, Dark) and scenario.rejoin:
        hold_ms = length_ms + scenario.rejoin.window_ms
    elif isinstance(fault, OrderOutage):
        failures = sum(f.failure_limit or 0 for f in scenario.faults if isinstance(f, ReplayFailure))
        hold_ms = length_ms + failures * retry_ms
    else:
        hold_ms = length_ms
    if isinstance(fault, OrderOutage | DedupeOutage | ReplayFailure):
        # Then the backlog has to be replayed, while the load goes on.
        hold_ms += int(hold_ms * min(1.0, scenario.peak_rate / replay_rate) * 2)
    return window.start_ms, window.start_ms + hold_ms


def _repeat_gap_ms(scenario: Scenario) -> float:
    """The longest time between the two sends of a repeated event."""
    jitter_ms = sum(longest_delay_ms(fault.terms()) for fault in scenario.faults if isinstance(fault, Jitter))
    return longest_delay_ms(scenario.profile.delays.chaotic.terms()) + jitter_ms + REPEAT_LAG_MS


def _longest(spans: Iterable[tuple[int, int]]) -> int:
    """The longest stretch that spans cover without a break."""
    longest_ms = run_start_ms = 0
    run_end_ms = -1
    for start_ms, end_ms in sorted(spans):
        if start_ms > run_end_ms:
            run_start_ms = start_ms
        run_end_ms = max(run_end_ms, end_ms)
        longest_ms = max(longest_ms, run_end_ms - run_start_ms)
    return longest_ms
