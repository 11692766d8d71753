"""The faults that a run of the npm harness claims, and whether its files show that each fired."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from workbench.errors import InputError
from workbench.evidence.records import FaultRecord
from workbench.importers.harness_files import HarnessRun, at, number, plural, text
from workbench.scenario.catalogue import MONITOR_SCENARIOS, built_in
from workbench.scenario.model import Scenario

_ROUTES = {
    "dedupe_outage": ("dedupe", ("dedupe_bypass_throttled", "full_outage_buffer")),
    "order_outage": ("causal-order", ("order_buffer_only", "full_outage_buffer")),
}


def faults_of(run: HarnessRun, scenario: Scenario | None) -> Iterator[FaultRecord]:
    seen: Counter[tuple[str, str | None]] = Counter()
    transitions = list(run.lines("monitor-health.ndjson", "scenario_transition"))
    for fault, (kind, node, start_ms, end_ms) in enumerate(_claimed(run, scenario), 1):
        record = FaultRecord(
            fault=fault, kind=kind, node_id=node, requested_start_ms=start_ms, requested_end_ms=end_ms
        )
        seen[kind, node] += 1
        if kind == "jitter":
            count = _node_count(run, node, "jitterExtraDelaysApplied")
            record.touched, record.witnessed = count or 0, bool(count)
            record.detail = _counted(count, "delayed send")
        elif kind == "dark":
            _witness_darkness(run, record, seen[kind, node])
        elif kind == "replay_failure":
            record.touched = record.witnessed = run.monitor.get("replayFailureInjected") is True
            record.detail = f"the harness made {'a' if record.witnessed else 'no'} replay fail"
        elif kind == "transport_outage":
            _witness_disconnection(run, record)
        else:
            component, routes = _ROUTES[kind]
            times = {
                text(line.get("state")): run.time_of(line)
                for line in transitions
                if line.get("component") == component
            }
            record.touched = sum(
                int(number(at(run.monitor, f"routingModes.{route}")) or 0) for route in routes
            )
            record.witnessed = record.touched > 0 or "offline" in times
            record.detail = (
                f"the monitor counted {plural(record.touched, 'event')} in the outage"
                if "routingModes" in run.monitor
                else "the monitor logged it"
                if record.witnessed
                else "the monitor left no record of it"
            )
            if (began_ms := times.get("offline")) is not None:
                ended_ms = times.get("online")
                record.observed_start_ms = began_ms
                record.observed_end_ms = ended_ms if ended_ms is not None and ended_ms >= began_ms else None
        record.touched = int(record.touched)
        yield record


def _claimed(run: HarnessRun, scenario: Scenario | None) -> list[tuple[str, str | None, float, float]]:
    windows: list[tuple[str, str | None, float, float]] = [
        (window.fault.kind, window.node_id, window.start_ms, window.end_ms)
        for window in (scenario.windows() if scenario else ())
    ]
    # A fault to which the settings give no window is still claimed, and must still be shown.
    claims: list[tuple[str, str | None]] = []
    for kind in ("dark", "jitter"):
        nodes = at(run.config, f"faultInjection.{kind}NodeIds")
        claims += [(kind, text(node)) for node in nodes] if isinstance(nodes, list) else []
    with suppress(InputError):
        name = at(run.config, "monitorConfig.scenarioId") if at(run.config, "monitorConfig.enabled") else None
        claims += [(fault["kind"], None) for fault in built_in(str(name), MONITOR_SCENARIOS).table["faults"]]
    duration_ms = number(run.config.get("durationMs")) or 0
    return windows + [
        (kind, node, 0, duration_ms)
        for kind, node in dict.fromkeys(claims)
        if not any(kind == window[0] and node in (None, window[1]) for window in windows)
    ]


def _node_count(run: HarnessRun, node: str | None, name: str) -> int | None:
    completed = (
        line.get("stats") for line in run.lifecycle if line.get("nodeId") == node and "stats" in line
    )
    by_node = at(run.summary, "transport.nodeStats")
    stats = (by_node.get(node) if isinstance(by_node, dict) else None) or next(completed, None)
    count = number(at(stats, name))
    return None if count is None else max(0, int(count))


def _counted(count: int | None, noun: str) -> str:
    return (
        f"the files have no count of {noun}s"
        if count is None
        else f"the harness counted {plural(count, noun)}"
    )


def _witness_darkness(run: HarnessRun, record: FaultRecord, nth: int) -> None:
    """Only the built-in simulation logs each window. With an adapter there is just their number."""
    starts, ends = (
        [
            run.time_of(line)
            for line in run.lifecycle
            if (line.get("nodeId"), line.get("state")) == (record.node_id, state)
        ]
        for state in ("dark_start", "dark_end")
    )
    count = _node_count(run, record.node_id, "darkWindowsEntered")
    if count is None and starts:
        count = len(starts)
    record.witnessed, record.detail = (count or 0) >= nth, _counted(count, "dark window")
    if record.witnessed and len(starts) == len(ends) == count:
        record.observed_start_ms, record.observed_end_ms = starts[nth - 1], ends[nth - 1]


def _witness_disconnection(run: HarnessRun, record: FaultRecord) -> None:
    """Every peer disconnects at shutdown, so only a disconnect in the window counts. Peers are not named by node."""
    drops = [
        at_ms
        for line in run.lifecycle
        if line.get("status") == "disconnected"
        and (at_ms := run.time_of(line)) is not None
        and record.requested_start_ms <= at_ms < record.requested_end_ms
    ]
    injected = number(run.monitor.get("scenarioTransportOutages"))
    # A dark node disconnects too, so where there is one, the harness must also have counted the outage.
    is_alone = injected is None and not at(run.config, "faultInjection.darkNodeIds")
    record.witnessed = bool(drops or not run.lifecycle) and (bool(injected) or (is_alone and bool(drops)))
    record.detail = (
        "a peer disconnected in its window"
        if record.witnessed
        else "the files show no disconnect of it in its window"
    )
