"""The faults that a run of the npm harness claims, and whether its files show that each fired."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from workbench.errors import InputError
from workbench.evidence.records import FaultRecord
from workbench.importers.harness_files import HarnessRun, at, number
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
            record.touched = _node_count(run, node, "jitterExtraDelaysApplied")
            record.witnessed, record.detail = (
                record.touched > 0,
                f"the harness counted {record.touched:,} delayed sends",
            )
        elif kind == "dark":
            count = _node_count(run, node, "darkWindowsEntered")
            record.witnessed, record.detail = (
                count >= seen[kind, node],
                f"the harness counted {count:,} dark windows",
            )
        elif kind == "replay_failure":
            record.touched = record.witnessed = run.monitor.get("replayFailureInjected") is True
            record.detail = f"the harness made {'a' if record.witnessed else 'no'} replay fail"
        elif kind == "transport_outage":
            _witness_disconnection(run, record)
        else:
            component, routes = _ROUTES[kind]
            times = {
                line.get("state"): run.time_of(line)
                for line in transitions
                if line.get("component") == component
            }
            record.touched = sum(
                int(number(at(run.monitor, f"routingModes.{route}")) or 0) for route in routes
            )
            record.witnessed = record.touched > 0 or "offline" in times
            record.detail = f"the monitor counted {record.touched:,} events while it was down"
            if (began_ms := times.get("offline")) is not None:
                ended_ms = times.get("online")
                record.observed_start_ms = began_ms
                record.observed_end_ms = ended_ms if ended_ms is not None and ended_ms >= began_ms else None
        record.touched = int(record.touched)
        yield record


def _claimed(run: HarnessRun, scenario: Scenario | None) -> list[tuple[str, str | None, float, float]]:
    if scenario:
        return [
            (window.fault.kind, window.node_id, window.start_ms, window.end_ms)
            for window in scenario.windows()
        ]
    # The settings gave no windows, but what they claim must still be shown.
    claims: list[tuple[str, str | None]] = []
    for kind in ("dark", "jitter"):
        nodes = at(run.config, f"faultInjection.{kind}NodeIds")
        claims += [(kind, str(node)) for node in nodes] if isinstance(nodes, list) else []
    with suppress(InputError):
        name = at(run.config, "monitorConfig.scenarioId") if at(run.config, "monitorConfig.enabled") else None
        claims += [(fault["kind"], None) for fault in built_in(str(name), MONITOR_SCENARIOS).table["faults"]]
    return [(kind, node, 0, number(run.config.get("durationMs")) or 0) for kind, node in claims]


def _node_count(run: HarnessRun, node: str | None, name: str) -> int:
    completed = (
        line.get("stats") for line in run.lifecycle if line.get("nodeId") == node and "stats" in line
    )
    by_node = at(run.summary, "transport.nodeStats")
    stats = (by_node.get(node) if isinstance(by_node, dict) else None) or next(completed, None)
    return int(number(at(stats, name)) or 0)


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
        "a peer disconnected in its window" if record.witnessed else "no disconnect of it lies in its window"
    )
