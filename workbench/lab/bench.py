"""The panels together, and the jobs that their buttons start."""

import os
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from workbench.api.running import load_scenario, run_plan
from workbench.api.searching import shrink
from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError
from workbench.evidence import layout
from workbench.explore.launch import plan_run
from workbench.infra.shared import Shared
from workbench.lab import finding, parts
from workbench.lab.background import Background, Work
from workbench.lab.browser import Browser
from workbench.lab.planner import Planner
from workbench.subjects.user_code import IN_MEMORY
from workbench.views.document import Code, Heading, Paragraph
from workbench.views.progress import Draw
from workbench.views.run import Run

_STYLE = """<style>
.workbench-page .widget-html-content { line-height: 1.45; }
.workbench-fault .noUi-connect { cursor: grab; }
</style>"""


def investigate(
    scenario: str | os.PathLike[str] = "monitor-order-outage",
    *,
    output_dir: str | os.PathLike[str] = layout.DEFAULT_OUTPUT_DIR,
    **options: Any,
) -> Any:
    """Controls to plan a run, watch it, and follow a failure to one event. They start from this scenario."""
    return _Bench(os.fspath(scenario), Path(output_dir), options).widget


class _Bench:
    def __init__(self, source: str, output_dir: Path, options: dict[str, Any]) -> None:
        self._output_dir = output_dir
        self._jobs = jobs = Background()
        self._planner = Planner(source, options, jobs, self._run)
        actions = [
            jobs.button(
                "Shrink",
                self._shrink,
                icon="compress",
                tooltip="Find the smallest scenario that fails like this",
            ),
            jobs.button("Write a report", self._report, can_stop=False, icon="file-text"),
            parts.button("Edit its scenario", self._edit, icon="pencil"),
        ]
        self._browser = Browser(output_dir, actions)
        self.widget = widgets.VBox(
            [
                widgets.HTML(_STYLE + parts.html(Heading("Plan a run"))),
                self._planner.widget,
                jobs.widget,
                widgets.HTML(parts.html(Heading("Look into a run"))),
                self._browser.widget,
            ]
        )
        if shell := finding.shell():
            shell.events.register("post_run_cell", lambda _: self._planner.find_subjects())

    def _run(self) -> Work:
        plan = plan_run(*self._planner.options())

        def work(interrupts: Interrupts, draw: Draw) -> None:
            with Shared() as shared:
                self._browser.list_runs(run_plan(plan, shared, self._output_dir, None, draw, interrupts))

        return work

    def _shrink(self) -> Work:
        run = self._chosen()
        scenario = load_scenario(run.folder / layout.SCENARIO)
        # A run from before the kernel's restart gets the stages that the notebook defines now.
        cells = finding.as_options(finding.notebook_factories())
        objects = {option: given for option, given in cells.items() if getattr(scenario, option) == IN_MEMORY}

        def work(interrupts: Interrupts, draw: Draw) -> None:
            options = objects | run.objects
            shrunk = shrink(run, output_dir=self._output_dir, progress=draw, interrupts=interrupts, **options)
            if shrunk.file:
                self._planner.load(load_scenario(shrunk.file))
            loaded = [Paragraph("Its scenario is in the controls above, ready to be saved for CI.")] * bool(
                shrunk.file
            )
            self._jobs.message.value = parts.html(*shrunk.document().blocks[:2], *loaded)
            self._browser.list_runs(shrunk.run)

        return work

    def _report(self) -> Work:
        run = self._chosen()

        def work(_interrupts: Interrupts, draw: Draw) -> None:
            draw(0.5, "Executing the report's notebook")
            path = run.report(run.summary.run_dir)
            said = Paragraph("The report is one file that needs no network, with its notebook beside it:")
            self._jobs.message.value = parts.html(said, Code(str(path)))

        return work

    def _edit(self) -> None:
        with parts.errors_shown_in(self._jobs.message):
            self._planner.load(load_scenario(self._chosen().folder / layout.SCENARIO))

    def _chosen(self) -> Run:
        if not self._browser.run:
            raise InputError("choose a run first")
        return self._browser.run
