"""The ways to make a scenario simpler. Each pass offers its boldest step first."""

from collections.abc import Callable, Iterator
from typing import Any

from workbench.faults.base import SystemFault
from workbench.judge.results import Summary
from workbench.scenario.faults import Dark, Fault, NodeFault, ReplayFailure
from workbench.scenario.model import Scenario

_SHORTEST_MS = 1_000


def pinned(scenario: Scenario) -> Scenario:
    """The same run, with one fault for each window and with nothing that moves when the duration changes."""
    faults: list[Fault] = []
    for window in scenario.windows():
        fault = window.fault
        keys: dict[str, Any] = {"at_ms": window.start_ms}
        if fault.for_ms or not isinstance(fault, ReplayFailure | SystemFault):
            keys["for_ms"] = window.end_ms - window.start_ms
        if isinstance(fault, NodeFault):
            keys["node"] = window.node_id
        if isinstance(fault, Dark):
            keys["every_ms"] = scenario.duration_ms
        faults.append(fault.model_copy(update=keys))
    return _with(scenario, faults=tuple(faults), steady_for_ms=scenario.steady_ms, rate=scenario.steady_rate)


def _with(scenario: Scenario, **changes: Any) -> Scenario:
    return scenario.model_copy(update=changes)


def _retimed(scenario: Scenario, move: Callable[[int], float]) -> Scenario:
    """With every moment moved. A fault that is left with no length is gone."""
    grain_ms = 1_000 if move(scenario.duration_ms) >= 30_000 else 100

    def moved(at_ms: int) -> int:
        return max(0, round(move(at_ms) / grain_ms) * grain_ms)

    duration_ms = max(moved(scenario.duration_ms), _SHORTEST_MS)
    faults = []
    for fault in scenario.faults:
        start_ms = moved(fault.at_ms or 0)
        length_ms = fault.for_ms and moved((fault.at_ms or 0) + fault.for_ms) - start_ms
        if length_ms != 0 and start_ms < duration_ms:
            faults.append(fault.model_copy(update={"at_ms": start_ms, "for_ms": length_ms}))
    steady_ms = duration_ms if scenario.steady_ms == scenario.duration_ms else moved(scenario.steady_ms)
    return _with(scenario, duration_ms=duration_ms, steady_for_ms=steady_ms, faults=tuple(faults))


def _end_sooner(scenario: Scenario, run: Summary) -> Iterator[Scenario]:
    """What happens before the end stays exactly as it was."""
    found = (finding for check in run.checks if check.status == "violated" for finding in check.findings)
    first_ms = min((finding.at_ms for finding in found if finding.at_ms is not None), default=None)
    whole_ms = scenario.duration_ms
    ends = [whole_ms / 2, whole_ms * 0.8] + (
        [] if first_ms is None else [first_ms + 1_000, first_ms * 1.1 + 60_000]
    )
    for end_ms in sorted(end_ms for end_ms in ends if end_ms <= whole_ms * 0.9):
        yield _retimed(scenario, lambda at_ms: min(at_ms, end_ms))  # noqa: B023


def _fewer_faults(scenario: Scenario, _run: Summary) -> Iterator[Scenario]:
    faults, size = scenario.faults, len(scenario.faults)
    while size:
        for first in range(0, len(faults), size):
            yield _with(scenario, faults=faults[:first] + faults[first + size :])
        size //= 2


def _fewer_nodes(scenario: Scenario, _run: Summary) -> Iterator[Scenario]:
    """The rate falls with them, so that each node that stays makes the events that it made before."""
    weights = {node: scenario.profile.node_weights.get(node, 1.0) for node in scenario.nodes}
    needed = {fault.node for fault in scenario.faults if isinstance(fault, NodeFault)}
    spare = [node for node in reversed(scenario.nodes) if node not in needed]
    size = min(len(spare), len(scenario.nodes) - 1)
    while size:
        for first in range(0, len(spare), size):
            kept = tuple(node for node in scenario.nodes if node not in spare[first : first + size])
            share = sum(map(weights.__getitem__, kept)) / sum(weights.values())
            yield _with(scenario, nodes=kept, rate=scenario.steady_rate * share)
        size //= 2


def _start_later(scenario: Scenario, _run: Summary) -> Iterator[Scenario]:
    starts = [fault.at_ms or 0 for fault in scenario.faults if fault.at_ms or fault.for_ms]
    for share in (0.95, 0.5):
        cut_ms = share * min(filter(None, starts), default=scenario.steady_ms)
        if cut_ms >= scenario.duration_ms / 10:
            yield _retimed(scenario, lambda at_ms: at_ms - cut_ms)  # noqa: B023


def _less_load(scenario: Scenario, _run: Summary) -> Iterator[Scenario]:
    for factor in (1 / 8, 1 / 2):
        yield _with(scenario, rate=float(f"{scenario.steady_rate * factor:.2g}"))
        yield _retimed(scenario, lambda at_ms: at_ms * factor)  # noqa: B023


PASSES = (_end_sooner, _fewer_faults, _fewer_nodes, _start_later, _less_load)
