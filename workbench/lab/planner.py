"""The panel in which a scenario is put together."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from workbench.api.running import load_scenario
from workbench.engine.interrupts import Interrupts
from workbench.explore.launch import plan_run
from workbench.lab import finding, parts
from workbench.lab.background import Background, Work
from workbench.lab.fault_row import FaultRow, kinds_for
from workbench.lab.saving import save_for_ci
from workbench.scenario.catalogue import SCENARIOS
from workbench.scenario.faults import Fault, parse_fault
from workbench.scenario.profile import built_in_profiles
from workbench.subjects.user_code import IN_MEMORY
from workbench.views.progress import Draw
from workbench.views.scenario import Scenario, timeline_picture

_OWN, _CELLS = ("scenario", ""), ("cells", "")


class Planner:
    def __init__(
        self, source: str, options: dict[str, Any], jobs: Background, run: Callable[[], Work]
    ) -> None:
        self._is_being_set = True
        self._rows: list[FaultRow] = []
        self._source = parts.field(widgets.Dropdown, "Scenario", 400)
        self._subject = parts.field(widgets.Dropdown, "Subject", 400)
        self._profile = parts.field(widgets.Dropdown, "Profile", 400)
        self._seed = parts.field(widgets.IntText, "Seed", 198)
        self._duration = parts.field(widgets.Text, "Duration", 198, continuous_update=False)
        self._file = parts.field(widgets.Text, "File", 300, value="scenario.toml")
        self._preview, self._message, self._faults = widgets.HTML(), parts.page(), widgets.VBox()
        self.widget = widgets.VBox(
            [
                parts.row(self._source, self._subject),
                parts.row(self._profile, self._seed, self._duration),
                self._preview,
                self._faults,
                parts.row(
                    jobs.button("Run", run, button_style="primary", icon="play"),
                    parts.button("Add a fault", self._add_fault, icon="plus"),
                    self._file,
                    jobs.button("Save for CI", self._save, icon="save"),
                ),
                self._message,
            ]
        )
        self._subject_files = list(finding.subject_files())
        names = dict.fromkeys([source, *SCENARIOS, *finding.scenario_files()])
        parts.offer(self._source, [(name, name) for name in names], source)
        self.load(load_scenario(source, **options))
        parts.on_change(self._source, self._load_source)
        for control in (self._subject, self._profile, self._seed, self._duration):
            parts.on_change(control, self._refresh)

    def load(self, scenario: Scenario) -> None:
        self._is_being_set, self._base = True, scenario
        profiles = [(name, name) for name in built_in_profiles() if name != scenario.profile.name]
        parts.offer(self._profile, [(scenario.profile.name, ""), *profiles], "")
        self._seed.value, self._duration.value = scenario.seed, scenario.to_table()["duration"]
        self.find_subjects(
            _CELLS
            if IN_MEMORY in (scenario.pipeline, scenario.adapter)
            else _OWN
            if scenario.pipeline or scenario.adapter
            else None
        )
        self._is_being_set = False
        self._set_faults([self._row(fault) for fault in scenario.faults])

    def find_subjects(self, choice: tuple[str, str] | None = None) -> None:
        base, cells = self._base, finding.notebook_factories()
        named = [Path(name).name for name in (base.pipeline, base.adapter) if name]
        own = (
            " ".join(base.service.command) or "the broker"
            if base.service
            else ", ".join(named) or "the reference model"
        )
        options = [(own, _OWN)]
        if not base.service:
            options += [(f"this notebook's {', '.join(cells)}", _CELLS)] if cells else []
            options += [(f"{name} ({option})", (option, name)) for option, name in self._subject_files]
        if options != list(self._subject.options) or choice:
            parts.offer(self._subject, options, choice or self._subject.value)

    def options(self) -> tuple[Scenario, dict[str, Any]]:
        """The scenario as the controls have it, and the objects that go with it."""
        option, name = self._subject.value
        scenario = load_scenario(
            self._load(), faults=[row.fault for row in self._rows], **({option: name} if name else {})
        )
        return scenario, finding.as_options(
            finding.notebook_factories()
        ) if self._subject.value == _CELLS else {}

    def _load(self) -> Scenario:
        """Without the faults, which may lie outside it."""
        return load_scenario(
            self._base,
            faults=[],
            seed=self._seed.value,
            duration=self._duration.value,
            profile=self._profile.value or None,
        )

    def _refresh(self) -> None:
        if not self._is_being_set:
            with parts.errors_shown_in(self._message):
                load = self._load()
                for row in self._rows:
                    row.fit(load)
                self._preview.value, self._message.value = timeline_picture(self.options()[0]), ""

    def _load_source(self) -> None:
        with parts.errors_shown_in(self._message):
            self.load(load_scenario(self._source.value))

    def _row(self, fault: Fault) -> FaultRow:
        return FaultRow(
            fault, self._refresh, lambda gone: self._set_faults([r for r in self._rows if r is not gone])
        )

    def _set_faults(self, rows: list[FaultRow]) -> None:
        self._rows = rows
        # A slider that is still being drawn misses a change of its value, so each is set before it is shown.
        self._refresh()
        self._faults.children = [row.widget for row in rows]

    def _add_fault(self) -> None:
        with parts.errors_shown_in(self._message):
            load = self._load()
            kind, tenth_ms = kinds_for(load)[0] if not load.service else "half_open", load.duration_ms // 10
            fault = parse_fault({"kind": kind, "at": f"{4 * tenth_ms}ms", "for": f"{tenth_ms or 1}ms"})
            self._set_faults([*self._rows, self._row(fault)])

    def _save(self) -> Work:
        name = self._file.value.strip()
        plan = plan_run(*self.options())

        def work(interrupts: Interrupts, draw: Draw) -> None:
            said = save_for_ci(
                plan, Path(name if name.lower().endswith(".toml") else f"{name}.toml"), interrupts, draw
            )
            self._message.value = parts.html(*said)

        return work
