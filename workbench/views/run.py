"""The objects that users get back: a run and a suite, each of which renders itself."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.errors import VerdictError
from workbench.explore.explain import explain
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import EXIT_STATUS, Summary, Verdict, worst
from workbench.views import listings
from workbench.views.document import Document
from workbench.views.sections import Sections

if TYPE_CHECKING:
    from workbench.views.charts import Charts

# An output that carries summaries, so that `workbench notebook` learns the verdicts from the notebook itself.
VERDICT_MIME = "application/vnd.fault-workbench.verdict+json"


class _Judged:
    def document(self) -> Document:
        raise NotImplementedError

    def summaries(self) -> list[Summary]:
        raise NotImplementedError

    @property
    def verdict(self) -> Verdict:
        raise NotImplementedError

    def require_pass(self) -> None:
        """Raise `VerdictError` unless the verdict is a pass. This is how a notebook or a test gates CI."""
        if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
            shell.display_pub.publish({VERDICT_MIME: self._marker(gate=True), "text/plain": ""})
        if EXIT_STATUS[self.verdict]:
            failed = [
                f"{run.scenario}: {'; '.join(run.reasons)}" for run in self.summaries() if not run.passed
            ]
            raise VerdictError(f"{self.verdict} in {' | '.join(failed) or 'a suite that was cut short'}")

    def _marker(self, gate: bool) -> dict[str, Any]:
        return {"gate": gate, "verdict": self.verdict, "runs": msgspec.to_builtins(self.summaries())}

    def _repr_mimebundle_(self, **_options: object) -> dict[str, Any]:
        return {"text/html": self.document()._repr_html_(), VERDICT_MIME: self._marker(gate=False)}

    def __str__(self) -> str:
        return repr(self.document())


class Run(StoredRun, _Judged):
    """One run: its verdict, its evidence, and views of both."""

    @property
    def sections(self) -> Sections:
        return Sections(self.summary)

    @property
    def charts(self) -> Charts:
        from workbench.views.charts import Charts

        return Charts(self)

    def explain(self, event_id: str) -> Document:
        """One event's life, step by step."""
        return listings.life_story(explain(self, event_id))

    def duplicates(self) -> Document:
        """The events that left more than once, each with its cause."""
        from workbench.evidence.database import script

        return listings.duplicates(self.rows(script("workbench.explore", "duplicates.sql")))

    def report(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write `report.ipynb` and `report.html`, by default in the run's folder. Returns the second."""
        from workbench.views.notebooks import report

        return report(self.summary.run_dir, self.folder, Path(folder or self.folder))

    def document(self) -> Document:
        return self.sections.overview()

    def summaries(self) -> list[Summary]:
        return [self.summary]

    def __repr__(self) -> str:
        return f"<Run {self.folder.name}: {self.verdict}>"


@dataclass(frozen=True, repr=False)
class Suite(_Judged):
    """The runs of a suite. Its verdict is the worst of theirs."""

    name: str
    runs: Sequence[Run]
    planned: int
    left_out: Sequence[str]

    @property
    def verdict(self) -> Verdict:
        cut_short: list[Verdict] = ["invalid_run"] if len(self.runs) < self.planned else []
        return worst([*(run.verdict for run in self.runs), *cut_short])

    @property
    def worst(self) -> Run:
        """The first run with the worst verdict."""
        verdict = worst(run.verdict for run in self.runs)
        return next(run for run in self.runs if run.verdict == verdict)

    def document(self) -> Document:
        return listings.suite_table(self.name, self.verdict, self.summaries(), self.planned, self.left_out)

    def summaries(self) -> list[Summary]:
        return [run.summary for run in self.runs]

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __repr__(self) -> str:
        return f"<Suite {self.name}: {self.verdict}>"


class Runs(list[Run]):
    """Runs, oldest first."""

    def document(self) -> Document:
        return listings.run_list([run.summary for run in self])

    def _repr_html_(self) -> str:
        return self.document()._repr_html_()
