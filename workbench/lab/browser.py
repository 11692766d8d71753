"""The panel in which a run is looked into: from a check to its counterexamples, and on to one event."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from workbench.api import reading
from workbench.errors import InputError
from workbench.lab import parts
from workbench.scenario.durations import format_duration
from workbench.views.document import Paragraph, visible
from workbench.views.listings import verdict_of
from workbench.views.run import Run
from workbench.views.sections import tally

_RUNS_LISTED = 200
_FINDINGS_LISTED = 500
_CHARTS = ("timeline", "verdict", "recovery", "shutdown")


class Browser:
    def __init__(self, output_dir: Path, actions: list[Any]) -> None:
        self._output_dir = output_dir
        self._opened: dict[Path, Run] = {}
        self.run: Run | None = None
        self._runs = parts.field(widgets.Dropdown, "Run", 620)
        self._checks = widgets.Select(
            rows=6, layout={"width": "330px", "flex": "none"}, tooltip="checks with findings"
        )
        self._findings = widgets.Select(rows=6, layout={"flex": "1"}, tooltip="findings")
        self._event = parts.field(
            widgets.Text, "Event", 330, continuous_update=False, placeholder="type or pick an id"
        )
        self._neighbours = parts.row()
        self._verdict, self._life, self._details, self._claim = (parts.page() for _ in range(4))
        self._chart, self._canvas = widgets.ToggleButtons(options=_CHARTS), widgets.Output()
        self._lists = widgets.HBox([self._checks, self._findings])
        self._tabs = widgets.Tab(
            [
                widgets.VBox([self._lists, self._claim, self._event, self._life, self._neighbours]),
                widgets.VBox([self._chart, self._canvas]),
                self._details,
            ],
            titles=("Counterexamples", "Charts", "Details"),
        )
        self._body = widgets.VBox([self._verdict, parts.row(*actions), self._tabs])
        self._empty = widgets.HTML(parts.html(Paragraph("There are no runs yet. Press Run.")))
        refresh = parts.button("", self.list_runs, icon="refresh", tooltip="Look for new runs")
        self.widget = widgets.VBox([parts.row(self._runs, refresh), self._empty, self._body])
        for control, action, target in (
            (self._runs, self._open_run, self._verdict),
            (self._checks, self._list_findings, self._claim),
            (self._findings, self._open_finding, self._life),
            (self._event, self._explain, self._life),
            (self._chart, self._draw, self._verdict),
        ):
            parts.on_change(control, _guarded(action, target))
        self._tabs.observe(lambda _: _guarded(self._draw, self._verdict)(), "selected_index")
        self.list_runs()

    def list_runs(self, chosen: Run | None = None) -> None:
        """Newest first."""
        if chosen:  # It knows its stages, where those were objects.
            self._opened[chosen.folder] = chosen
        options = []
        for run in reversed(reading.runs(self._output_dir)[-_RUNS_LISTED:]):
            try:
                verdict: str = verdict_of(run.summary)
            except InputError:
                verdict = "cannot be read"
            options.append((visible(f"{run.folder.name}: {verdict}"), run.folder))
        parts.show(self._empty, not options)
        parts.show(self._body, options)
        parts.offer(self._runs, options, chosen.folder if chosen else self._runs.value)

    def _open_run(self) -> None:
        folder, self.run = self._runs.value, None
        parts.offer(self._checks, [])
        self._event.value = self._details.value = ""
        if folder:
            near = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
            self.run = run = Run(
                near, objects=self._opened[folder].objects if folder in self._opened else None
            )
            self._verdict.value = run.sections.verdict()._repr_html_()
            self._details.value = parts.html(*run.document().blocks[len(run.sections.verdict().blocks) :])
            found = [
                c
                for status in ("violated", "unknown", "excused")
                for c in run.checks.values()
                if c.status == status
            ]
            parts.show(self._lists, found)
            self._claim.value = parts.html(
                Paragraph("No check has a finding. Type any event's id to follow it.")
            )
            parts.offer(
                self._checks, [(visible(f"{check.name}: {tally(check)}"), check.name) for check in found]
            )
            self._draw()

    def _list_findings(self) -> None:
        options = []
        if self.run and self._checks.value:
            check = self.run.checks[self._checks.value]
            first = (
                self.run.findings(check.name)
                .order("kind = 'excused', at_ms, event_id")
                .limit(_FINDINGS_LISTED)
            )
            for number, (_, event_id, at_ms, detail) in enumerate(first.fetchall()):
                words = [event_id, None if at_ms is None else f"at {format_duration(at_ms)}:", detail]
                options.append((visible(" ".join(filter(None, words))), (number, event_id)))
            cut = f" The first {len(options)} findings are listed." * (len(options) == _FINDINGS_LISTED)
            self._claim.value = parts.html(Paragraph(f"{check.name} claims: {check.claim}.{cut}"))
        parts.offer(self._findings, options)
        self._open_finding()

    def _open_finding(self) -> None:
        self._event.value = (self._findings.value and self._findings.value[1]) or ""

    def _explain(self) -> None:
        self._neighbours.children = []
        if not self.run or not self._event.value.strip():
            self._life.value = ""
        else:
            life = self.run.explain(self._event.value)
            self._life.value = life._repr_html_()
            ids = list(dict.fromkeys(neighbour.event_id for neighbour in life.data.neighbours))[:8]
            self._neighbours.children = [widgets.Label("Follow")] * bool(ids) + list(map(self._link_to, ids))

    def _link_to(self, event_id: str) -> Any:
        return parts.button(event_id, lambda: setattr(self._event, "value", event_id)).add_class(
            "mathjax_ignore"
        )

    def _draw(self) -> None:
        """Only while the charts are in view, because they are the slowest part."""
        self._canvas.outputs = ()
        if self.run and self._tabs.selected_index == 1:
            data = getattr(self.run.charts, self._chart.value)().live()
            # Set, not displayed: `with output` would send it to whichever cell ran last.
            self._canvas.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)


def _guarded(action: Callable[[], None], target: Any) -> Callable[[], None]:
    def act() -> None:
        with parts.errors_shown_in(target):
            action()

    return act
