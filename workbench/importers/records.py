"""What the files of the npm harness say, as rows of evidence. What they do not say gets no row."""

import json
from collections.abc import Iterator
from itertools import pairwise

from workbench.evidence.records import (
    Anomaly,
    Count,
    Failure,
    Gauge,
    PhaseRecord,
    Record,
    RunRecord,
    Setting,
    Status,
)
from workbench.importers.faults import faults_of
from workbench.importers.harness_files import HarnessRun, at, number, text
from workbench.scenario.model import Scenario

# For each count, where the layouts keep it. The second is that of the transport's own runs.
_COUNTS = {
    "generated": ("simulation.generated", "generator.generatedEvents"),
    "sends": ("simulation.sent", "generator.sentEvents"),
    "repeats_sent": ("simulation.duplicatesInjected", "generator.duplicatesInjected"),
    "copies_dropped_as_repeats": ("dedupe.droppedDuplicates",),
    "copies_ordered": ("stream.orderedEvents", "ordering.orderedEvents"),
    "late": ("stream.byAnomalyType.late_arrival", "ordering.byAnomalyType.late_arrival"),
    "repeats_noticed": ("stream.byAnomalyType.duplicate_event", "ordering.byAnomalyType.duplicate_event"),
}
_MONITOR_COUNTS = {
    "buffered": ("bufferedEvents",),
    "replayed": ("replayDeliveriesToDedupe", "routingModes.replay_through_dedupe"),
    "bypassed": ("forwardedToOrder",),
    "monitor_pending": ("pendingRows", "lastSnapshot.reservoir.totalPendingRows"),
}
_STATUSES: dict[str, Status] = {"completed": "completed", "failed": "crashed"}
_MAX_ANOMALIES = 100_000


def records_of(run: HarnessRun, scenario: Scenario | None, scenario_toml: str) -> Iterator[Record]:
    said = text(at(run.summary, "outcome.status") or "")
    phases = list(_phases(run))
    adapter = run.config.get("adapterModule") or (
        "the transport's own runner" if run.is_of_the_transport else None
    )
    yield RunRecord(
        scenario=run.name,
        seed=None,
        scenario_toml=scenario_toml,
        subject=text(
            f"the npm harness's run {run.folder.resolve().name}, with {adapter or 'its built-in simulation'}"
        ),
        is_model=False,
        started_at=run.started_at,
        duration_ms=int(
            number(run.config.get("durationMs")) or number(at(run.summary, "timing.wallElapsedMs")) or 0
        ),
        time_scale=number(run.config.get("timeScale")) or 1,
        planned_phases=[],
        status=_STATUSES.get(said, "interrupted"),
        wall_seconds=(number(at(run.summary, "timing.wallElapsedMs")) or 0) / 1_000,
    )
    if said != "completed":
        cause = at(run.summary, "outcome.failure.message")
        message = f"the harness recorded it as {said}{f': {cause}' if cause else ''}"
        if not said:
            message = (
                "its summary.json gives no outcome that can be read"
                if run.has("summary.json")
                else "it has no summary.json, so nothing shows that it finished"
            )
        phase = phases[-1].phase if phases else "running"
        yield Failure(
            number=1,
            kind="crashed" if said == "failed" else "interrupted",
            at_ms=run.elapsed_ms,
            phase=phase,
            message=text(message),
        )
    yield from (*phases, *_counts(run), *faults_of(run, scenario), *_gauges(run), *_anomalies(run))
    errors = at(run.summary, "shutdown.errors")
    settings = {
        "subject": "imported",
        "profile": run.profile_name or "unknown",
        "order.late_policy": run.config.get("lateArrivalPolicy"),
        "imported.verdict": at(run.summary, "outcome.verdict"),
        "imported.monitor": "on"
        if run.monitor.get("enabled") or at(run.config, "monitorConfig.enabled")
        else None,
        "imported.callback_boundary": at(run.summary, "shutdown.transportCallbackBoundary"),
        "imported.shutdown_errors": json.dumps(errors)[:500] if errors else None,
        "imported.anomaly_log": "kept" if run.has("anomalies.ndjson") else None,
        "imported.flaws": "; ".join(run.flaws) or None,
    }
    yield from (
        Setting(name=name, value=text(value)) for name, value in settings.items() if value is not None
    )


def _counts(run: HarnessRun) -> Iterator[Count]:
    monitor = run.monitor if run.monitor.get("enabled") else {}
    for table, places in ((run.summary, _COUNTS), (monitor, _MONITOR_COUNTS)):
        for name, paths in places.items():
            if (
                value := next(
                    (found for path in paths if (found := number(at(table, path))) is not None), None
                )
            ) is not None:
                yield Count(name=name, value=int(value))


def _phases(run: HarnessRun) -> Iterator[PhaseRecord]:
    marks = [
        (text(line.get("phase")), at_ms)
        for line in run.lifecycle
        if line.get("event") in ("adapter_shutdown_phase", "adapter_runtime_finished")
        and (at_ms := run.time_of(line)) is not None
    ]
    for step, ((phase, start_ms), (_, end_ms)) in enumerate(pairwise(marks), 1):
        yield PhaseRecord(
            step=step,
            phase=phase,
            start_ms=start_ms,
            end_ms=end_ms,
            start_position=0,
            pending_at_start=None,
            outcome="failed" if phase == at(run.summary, "shutdown.primaryFailurePhase") else "completed",
        )


def _gauges(run: HarnessRun) -> Iterator[Gauge]:
    counters = (
        {"received": "transport.receivedEvents", "ordered": "ordering.orderedEvents"}
        if run.is_of_the_transport
        else {"received": "received", "ordered": "ordered"}
    )
    of_the_monitor = run.lines("monitor-heartbeats.ndjson")
    for lines, names in ((run.heartbeats, counters), (of_the_monitor, {"monitor": "pendingRows"})):
        for line in lines:
            for name, path in names.items():
                if (value := number(at(line, path))) is not None and (at_ms := run.time_of(line)) is not None:
                    yield Gauge(at_ms=at_ms, name=name, value=value)


def _anomalies(run: HarnessRun) -> Iterator[Anomaly]:
    left_out = 0
    for index, line in enumerate(run.lines("anomalies.ndjson")):
        # Repeats are rare, and `duplicates` lists them, so the limit spares them.
        if index >= _MAX_ANOMALIES and line.get("type") != "duplicate_event":
            left_out += 1
            continue
        event_id = line.get("eventId")
        yield Anomaly(
            at_ms=run.time_of(line),
            kind=text(line.get("type") or line.get("kind") or "unknown"),
            event_id=text(event_id) if event_id else None,
            message=text(line.get("message") or ""),
        )
    if left_out:
        run.flaws.append(f"anomalies.ndjson: left out {left_out:,} after the first {_MAX_ANOMALIES:,}")
