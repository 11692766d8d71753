"""The scenario that a run of the npm harness was configured with."""

from typing import Any

from workbench.errors import InputError
from workbench.importers.harness_files import HarnessRun, at
from workbench.scenario.loading import load_scenario
from workbench.scenario.model import Scenario

_OPTIONS = {
    "duration": "durationMs",
    "steady_for": "steadyForMs",
    "max_tail_drain": "maxTailDrainMs",
    "events_per_second": "eventsPerSecond",
    "chaos_multiplier": "chaosMultiplier",
    "time_scale": "timeScale",
    "node_ids": "nodeIds",
    "profile": "workloadProfile",
    "late_policy": "lateArrivalPolicy",
    "batch_size": "batchSize",
    "dark_nodes": "faultInjection.darkNodeIds",
    "dark_interval": "faultInjection.darkIntervalMs",
    "dark_duration": "faultInjection.darkDurationMs",
    "dark_start_after": "faultInjection.darkStartAfterMs",
    "dark_stagger": "faultInjection.darkStaggerMs",
    "jitter_nodes": "faultInjection.jitterNodeIds",
    "jitter_extra_delay_min": "faultInjection.jitterExtraDelayMinMs",
    "jitter_extra_delay_max": "faultInjection.jitterExtraDelayMaxMs",
    "jitter_spike_chance": "faultInjection.jitterSpikeChance",
    "jitter_spike_min": "faultInjection.jitterSpikeMinMs",
    "jitter_spike_max": "faultInjection.jitterSpikeMaxMs",
    "recovery_window": "rejoinShaping.recoveryWindowMs",
}
_DEDUPE = {"window": "slidingWindowSeconds", "max_window": "maxSlidingWindowSeconds"}


def scenario_of(run: HarnessRun) -> Scenario | None:
    """None, with the reason among the run's flaws, if the files do not give one that could be run."""
    config = run.config
    if "durationMs" not in config:
        run.flaws.append("its settings are missing, so the faults that it was to have may be unknown")
        return None
    given = {name: (path, at(config, path)) for name, path in _OPTIONS.items()}
    options: dict[str, Any] = {
        name: f"{value}ms" if path.endswith("Ms") else value
        for name, (path, value) in given.items()
        if value not in (None, [])
    }
    if "profile" not in options:  # Only run-config.json holds the whole profile.
        options["profile"] = run.profile_name
    if run.is_of_the_transport:
        drain_ms = config.get("maxDrainMs")
        options |= {"time_scale": 1, "max_tail_drain": None if drain_ms is None else f"{drain_ms}ms"}
    dedupe = {
        key: f"{value}s" for key, name in _DEDUPE.items() if (value := at(config, f"dedupeConfig.{name}"))
    }
    ledger = {"ledger_capacity": at(config, "dedupeConfig.maxDurableIdentities")}
    has_monitor = bool(at(config, "monitorConfig.enabled"))
    try:
        return load_scenario(
            **options,
            stack="npm",
            monitor=has_monitor,
            monitor_scenario=at(config, "monitorConfig.scenarioId") if has_monitor else None,
            max_late_arrival_ms=config.get("maxLateArrivalMs"),
            dedupe=(dedupe or {"preset": at(config, "dedupeConfig.preset")}) | ledger,
        ).model_copy(update={"name": run.name, "description": "The settings of a run of the npm harness."})
    except InputError as error:
        run.flaws.append(f"its settings make no scenario that could be run ({error})")
        return None
