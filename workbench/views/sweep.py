"""A sweep, as users get it back."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.explore.causes import Cause, group_by_cause
from workbench.judge.results import Summary, Verdict, worst
from workbench.scenario.durations import format_duration
from workbench.search.sweeps.store import Result, SweepFolder
from workbench.views.document import Banner, Block, Code, Document, Heading, Paragraph, Status, Table
from workbench.views.document import Figure as Text
from workbench.views.judged import Judged
from workbench.views.junit import Case, Cases, check_case, unfinished
from workbench.views.many import Runs, Tabular
from workbench.views.run import Run

if TYPE_CHECKING:
    from workbench.views.charts.figure import Figure

_ROWS_SHOWN = 40
_FAULTS_BY_KIND = """
    select
        kind, count(*), count(*) filter (witnessed),
        count(*) filter (witnessed and recovery_ms is null and status = 'completed'),
        count(*) filter (witnessed and recovery_ms is null and status <> 'completed'),
        max(recovery_ms) filter (witnessed)
    from faults join (select run, status from runs) using (run)
    group by kind
    order by kind
"""


def _slowest(slowest_ms: float | None, never: int, cut_off: int) -> Text:
    if never:
        return Text("never")
    if slowest_ms is None:
        return Text("unknown" if cut_off else "")
    return Text("at least " * bool(cut_off) + format_duration(slowest_ms))


class Sweep(Judged, Tabular):
    """Its verdict is the worst of its runs', and no pass unless all of them ran."""

    def __init__(
        self, folder: Path, notes: Sequence[str] = (), objects: Sequence[dict[str, Any]] = ()
    ) -> None:
        self.folder, self.notes, self._objects = folder, notes, objects
        self.plan = SweepFolder(folder).read_plan()
        self.results: list[Result] = SweepFolder(folder).results(self.plan)
        self.planned = len(self.plan.seeds) * len(self.plan.cells)

    @property
    def verdict(self) -> Verdict:
        cut_short: list[Verdict] = ["invalid_run"] if self._cut_short else []
        return worst([*(result.summary.verdict for result in self.results), *cut_short])

    @cached_property
    def causes(self) -> list[Cause]:
        return group_by_cause(self.summaries())

    @property
    def runs(self) -> Runs:
        """Those whose evidence was kept."""
        return Runs(self._run(result) for result in self.results if result.summary.run_dir)

    @property
    def worst(self) -> Run | None:
        """The smallest run of the commonest failure, if any run did not pass."""
        examples = [cause.example for cause in self.causes if cause.example.run_dir]
        return next((self._run(r) for r in self.results if examples and r.summary is examples[0]), None)

    def chart(self) -> Figure:
        """A heat map of where the failures are."""
        from workbench.views.charts.heat import heat_map

        return heat_map(self.plan, self.results)

    def faults(self) -> Document:
        """Each kind of fault, over all the runs."""
        columns = ("fault", "windows", "witnessed", "never recovered", "cut off first", "slowest recovery")
        rows = [
            (kind, windows, witnessed, never, cut_off, _slowest(slowest_ms, never, cut_off))
            for kind, windows, witnessed, never, cut_off, slowest_ms in self._fault_counts()
        ]
        return Document([Table(columns, rows) if rows else Paragraph("No run had a fault.")])

    def counterexamples(self) -> Document:
        """Those of the `worst` run."""
        if (run := self.worst) is None:
            return Document([Paragraph("There are no counterexamples.")])
        parts = run.sections
        return Document([*parts.verdict().blocks, *parts.counterexamples(excused=False).blocks])

    def summaries(self) -> list[Summary]:
        return [result.summary for result in self.results]

    def parameters(self) -> Sequence[Mapping[str, str]]:
        return [self.plan.cells[result.cell] for result in self.results]

    def headline(self) -> tuple[str, list[str]]:
        passed = sum(result.summary.passed for result in self.results)
        lines = [
            f"{passed:,} of {self.planned:,} runs passed",
            *filter(None, [self._cut_short]),
            *self.notes[:20],
        ]
        return f"sweep of {self.plan.name}", lines

    def document(self) -> Document:
        name, lines = self.headline()
        runs, plan = self.summaries(), self.plan
        drawn = f", each with up to {plan.random_faults} random faults" if plan.random_faults else ""
        events = sum(run.counts.get("generated", 0) for run in runs)
        blocks: list[Block] = [
            Banner(Status(self.verdict), name, lines),
            Paragraph(
                f"Load: {events:,} events over {len(plan.seeds):,} seeds{drawn}. Stored in {self.folder}."
            ),
        ]
        if any(run.is_model for run in runs):
            blocks.append(Paragraph("The subject is, in whole or in part, the workbench's reference model."))
        if self.causes:
            rows = [
                (
                    c.cause,
                    Status(c.verdict),
                    c.runs,
                    ", ".join(c.common_faults),
                    c.example.seed,
                    c.example.reasons[0],
                )
                for c in self.causes[:_ROWS_SHOWN]
            ]
            columns = (
                "cause",
                "verdict",
                "runs",
                "faults in all of them",
                "smallest: seed",
                "and its reason",
            )
            blocks += [Heading("Failures by cause"), Table(columns, rows)]
        if len(plan.cells) > 1:
            blocks += [Heading("The grid"), *self._grid()]
        if (first := self.worst) is not None:
            verbs = [
                "summary",
                *(
                    ["shrink"]
                    if first.verdict == "fail_contract" or first.summary.status == "crashed"
                    else []
                ),
            ]
            commands = (
                shlex.join(["workbench", verb, Path(first.summary.run_dir).as_posix()]) for verb in verbs
            )
            blocks += [Heading("Next"), Code("\n".join(commands))]
        causes = [{**vars(cause), "example": cause.example.run_dir} for cause in self.causes]
        data = {
            "verdict": self.verdict,
            "sweep_dir": self.folder,
            "planned": self.planned,
            "notes": self.notes,
        }
        return Document(blocks, data | {"causes": causes, "runs": runs, "parameters": self.parameters()})

    def junit_cases(self) -> list[Cases]:
        """A case for each run."""
        cases = []
        for run, parameters in zip(self.summaries(), self.parameters(), strict=True):
            found = (check_case(check).details for check in run.checks if check.status == "violated")
            name = " ".join([f"seed={run.seed}", *map("=".join, parameters.items())])
            why = "" if run.passed else "; ".join(run.reasons)
            cases.append(Case(name, run.verdict, why, "\n".join([run.run_dir, *found])))
        seconds = sum(run.wall_seconds or 0 for run in self.summaries())
        return [Cases(self.headline()[0], cases, seconds), *unfinished(self._cut_short)]

    @property
    def _cut_short(self) -> str | None:
        missing = self.planned - len(self.results)
        return f"cut short: {missing:,} did not run" if missing else None

    def _fault_counts(self) -> list[tuple[Any, ...]]:
        return self.sql(_FAULTS_BY_KIND).fetchall() if self.results else []

    def _marked_runs(self) -> list[Summary]:
        return [cause.example for cause in self.causes]

    def _run(self, result: Result) -> Run:
        objects = self._objects[result.cell] if self._objects else None
        return Run(Path(result.summary.run_dir), result.summary, objects)

    def _grid(self) -> list[Block]:
        ran = Counter(result.cell for result in self.results)
        failed = Counter(result.cell for result in self.results if not result.summary.passed)
        cells = self.plan.cells
        shown = sorted(sorted(range(len(cells)), key=lambda cell: -failed[cell])[:_ROWS_SHOWN])
        table = Table(
            (*cells[0], "runs", "did not pass"), [(*cells[n].values(), ran[n], failed[n]) for n in shown]
        )
        cut = Paragraph(f"These are the {len(shown)} worst of {len(cells):,} points.")
        return [table, *([cut] if len(shown) < len(cells) else [])]
