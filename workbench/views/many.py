"""Many runs: a list of them, and a suite."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.judge.results import Summary, Verdict, worst
from workbench.views import listings
from workbench.views.document import Document
from workbench.views.frames import Frame, frame
from workbench.views.judged import Judged
from workbench.views.junit import Cases, unfinished
from workbench.views.run import Run

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from workbench.evidence.database import Connection


class Tabular:
    def summaries(self) -> list[Summary]:
        raise NotImplementedError

    def parameters(self) -> Sequence[Mapping[str, str]]:
        return ()

    def to_frame(self) -> Frame:
        """A row for each run."""
        from workbench.explore.across import run_rows

        return frame(run_rows(self.summaries(), self.parameters()))

    def connection_for(self, query: str) -> Connection:
        from workbench.explore.across import connect_across

        return connect_across(self.summaries(), self.parameters(), query)

    def sql(self, query: str, *parameters: object) -> DuckDBPyRelation:
        """Query `runs`, `checks` and `faults`, or the views of the evidence. The column `run` joins them."""
        return self.connection_for(query).sql(query, params=parameters or None)


class Runs(list[Run], Tabular):
    """Runs, oldest first."""

    def summaries(self) -> list[Summary]:
        return [run.summary for run in self]

    def document(self) -> Document:
        return listings.run_list(self.summaries())

    def _repr_html_(self) -> str:
        return self.document()._repr_html_()


@dataclass(frozen=True, repr=False)
class Suite(Judged, Tabular):
    """The runs of a suite. Its verdict is the worst of theirs."""

    name: str
    runs: Sequence[Run]
    planned: int
    left_out: Sequence[str]

    @property
    def verdict(self) -> Verdict:
        cut_short: list[Verdict] = ["invalid_run"] if self._cut_short else []
        return worst([*(run.verdict for run in self.runs), *cut_short])

    @property
    def worst(self) -> Run:
        """The first run with the worst verdict."""
        verdict = worst(run.verdict for run in self.runs)
        return next(run for run in self.runs if run.verdict == verdict)

    @property
    def _cut_short(self) -> str | None:
        return "the suite was cut short" if len(self.runs) < self.planned else None

    def headline(self) -> tuple[str, list[str]]:
        failed = [f"{run.summary.scenario}: {'; '.join(run.reasons)}" for run in self.runs if not run.passed]
        return self.name, failed or [self._cut_short or f"all {len(self.runs)} scenarios passed"]

    def document(self) -> Document:
        return listings.suite_table(self.name, self.verdict, self.summaries(), self.planned, self.left_out)

    def summaries(self) -> list[Summary]:
        return [run.summary for run in self.runs]

    def junit_cases(self) -> list[Cases]:
        return super().junit_cases() + unfinished(self._cut_short)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)
