"""The controls of one fault. Its slider lies under the timeline, and spans the same time."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from workbench.faults.base import Momentary
from workbench.lab import parts
from workbench.scenario.durations import format_duration
from workbench.scenario.faults import PIPELINE_FAULTS, Dark, Fault, NodeFault, fault_kinds
from workbench.scenario.model import Scenario
from workbench.views.scenario import LABELS_PX, TIME_PX


def kinds_for(scenario: Scenario) -> list[str]:
    return [kind for kind in fault_kinds() if (kind in PIPELINE_FAULTS) != bool(scenario.service)]


class FaultRow:
    """A fault stays as the scenario has it until it is touched, so a standard window follows the duration."""

    def __init__(
        self, fault: Fault, changed: Callable[[], None], remove: Callable[["FaultRow"], None]
    ) -> None:
        self.fault, self._changed = fault, changed
        self._is_being_set = False
        self._kind = widgets.Dropdown(
            layout={"width": f"{LABELS_PX - 14}px", "flex": "none"}, tooltip="kind of fault"
        )
        self._node = widgets.Dropdown(layout={"width": "100px", "flex": "none"}, tooltip="node")
        self._window = widgets.FloatRangeSlider(
            readout=False, behavior="drag-tap", layout={"width": f"{TIME_PX + 16}px", "flex": "none"}
        )
        self._span = widgets.Label(layout={"flex": "none"})
        drop = parts.button("", lambda: remove(self), icon="times", tooltip="Remove this fault")
        self.widget = widgets.HBox([self._kind, self._window, drop, self._node, self._span]).add_class(
            "workbench-fault"
        )
        for control in (self._kind, self._node, self._window):
            parts.on_change(control, self._edit)

    def fit(self, scenario: Scenario) -> None:
        """Show the fault as it lies in this run."""
        fault, duration_ms = self.fault, scenario.duration_ms
        start_ms, end_ms = fault.spans(duration_ms, scenario.steady_ms)[0]
        self._is_being_set = True
        parts.offer(self._kind, [(kind, kind) for kind in kinds_for(scenario)], fault.kind)
        parts.offer(self._node, [(node, node) for node in scenario.nodes], getattr(fault, "node", None))
        parts.show(self._node, isinstance(fault, NodeFault))
        self._window.max = duration_ms / 1_000
        self._window.step = 10 if duration_ms >= 3_600_000 else 1 if duration_ms >= 60_000 else 0.1
        self._window.value = tuple(
            min(at_ms, duration_ms) / 1_000 for at_ms in sorted((start_ms, max(end_ms, 0)))
        )
        self._is_being_set = False
        length = "" if isinstance(fault, Momentary) else f" for {format_duration(max(end_ms - start_ms, 0))}"
        self._span.value = f"at {format_duration(start_ms)}{length}"

    def _edit(self) -> None:
        if self._is_being_set:
            return
        kind, shape = self._kind.value, fault_kinds()[self._kind.value]
        keys: dict[str, Any] = self.fault.to_table() if kind == self.fault.kind else {"kind": kind}
        start_ms, end_ms = (round(second * 1_000) for second in self._window.value)
        if kind != "replay_failure" or kind == self.fault.kind:  # With no window, it fails the first replay.
            keys["at"] = f"{start_ms}ms"
            if not issubclass(shape, Momentary):
                keys["for"] = f"{max(end_ms - start_ms, round(self._window.step * 1_000))}ms"
        if issubclass(shape, NodeFault):
            keys["node"] = self._node.value
        if shape is Dark and end_ms - start_ms >= getattr(self.fault, "every_ms", 0):
            keys["every"] = f"{round(self._window.max * 1_000)}ms"
        self.fault = shape.model_validate(keys)
        self._changed()
