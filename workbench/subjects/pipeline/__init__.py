"""The in-process subject: transport, optional monitor, dedupe and order, each the model's or the user's."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from workbench import reference
from workbench.engine.rig import Rig
from workbench.infra.shared import Shared
from workbench.scenario.model import Scenario
from workbench.scenario.sizing import stage_settings
from workbench.subjects.pipeline.faults import INJECTIONS, STAGE_FAULTS
from workbench.subjects.pipeline.session import PipelineSession
from workbench.subjects.user_code import Factories, Neighbours, load_factories

_ADAPTER = {"adapter": ("context", "emit")}
_MONITOR = {"monitor": ("context", "to_dedupe", "to_order")}
_STAGES = {**_MONITOR, "dedupe": ("context", "emit"), "order": ("context", "emit")}


class PipelineSubject:
    """`pipeline` and `adapter` are objects that stand in for the modules that the scenario names."""

    def __init__(self, scenario: Scenario, pipeline: object = None, adapter: object = None) -> None:
        self._scenario = scenario
        self._settings = stage_settings(scenario)
        self._neighbours = Neighbours()
        own: Factories = {}
        self._origins: dict[str, str] = {}
        for option, name, given, shapes in (
            ("--pipeline", scenario.pipeline, pipeline, _STAGES),
            ("--monitor-module", scenario.monitor.module, None, _MONITOR),
            ("--adapter", scenario.adapter, adapter, _ADAPTER),
        ):
            if name:
                found = load_factories(name if given is None else given, option, shapes, self._neighbours)
                own |= found
                self._origins |= dict.fromkeys(found, Path(name).name if given is None else "yours")
        needs_monitor = "monitor" in own or any(fault.kind in STAGE_FAULTS for fault in scenario.faults)
        self._has_monitor = needs_monitor if scenario.monitor.enabled is None else scenario.monitor.enabled
        parts = ["adapter", *(stage for stage in _STAGES if stage != "monitor" or self._has_monitor)]
        self._factories = {part: own.get(part) or getattr(reference, part) for part in parts}

    @property
    def is_model(self) -> bool:
        return any(part not in self._origins for part in self._factories)

    @property
    def description(self) -> str:
        return " -> ".join(
            f"{part.replace('adapter', 'transport')} ({self._origins.get(part, 'model')})"
            for part in self._factories
        )

    def why_unsupported(self, fault_kind: str) -> str | None:
        if fault_kind not in INJECTIONS:
            return "it needs a [service] on a broker"
        if fault_kind in STAGE_FAULTS and not self._has_monitor:
            return "it needs the monitor, which the scenario turns off"
        if fault_kind == "replay_failure" and not any(
            f.kind == "order_outage" for f in self._scenario.faults
        ):
            return "nothing is replayed without an order_outage; add one"
        return None

    def settings(self) -> Mapping[str, object]:
        order, dedupe, monitor = self._settings.order, self._settings.dedupe, self._settings.monitor
        settings: dict[str, object] = {
            "subject": "pipeline",
            "order.late_after_ms": order.late_after_ms,
            "order.batch_size": order.batch_size,
            "order.late_policy": order.late_policy,
            "dedupe.window_ms": dedupe.window_ms,
            "dedupe.ledger_capacity": dedupe.ledger_capacity,
        }
        if self._has_monitor:
            for name in ("capacity", "bypass_rate", "replay_rate", "retry_after_ms"):
                settings[f"monitor.{name}"] = getattr(monitor, name)
        return settings

    def provisioned(self, shared: Shared) -> AbstractContextManager[None]:
        return self._neighbours.importable()

    def session(self, rig: Rig) -> PipelineSession:
        return PipelineSession(rig, self._settings, self._factories)
