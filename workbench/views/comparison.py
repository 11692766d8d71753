"""Two runs side by side. Its verdict says whether the second is a regression from the first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.explore.compare import Difference, Differences
from workbench.judge.results import Verdict
from workbench.views.document import Banner, Block, Document, Heading, Paragraph, Status, Table
from workbench.views.frames import Frame, frame
from workbench.views.judged import Judged
from workbench.views.junit import Case, Cases
from workbench.views.listings import verdict_of
from workbench.views.run import Run
from workbench.views.sections import moment

if TYPE_CHECKING:
    from workbench.views.charts.figure import Figure

_TITLES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "checks": ("Checks", Status),
    "counts": ("Counts", int),
    "latency_ms": ("Latency, from creation to egress", moment),
    "recovery_ms": ("Slowest recovery, by fault", moment),
}


@dataclass(frozen=True, repr=False)
class Comparison(Judged):
    a: Run
    b: Run
    data: Differences

    @property
    def verdict(self) -> Verdict:
        return self.data.verdict

    @property
    def comparable(self) -> bool:
        return self.data.comparable

    @property
    def regressions(self) -> list[str]:
        return self.data.regressions

    def chart(self) -> Figure:
        """Both runs' output and latency, overlaid."""
        return self.a.charts.overlay(self.b)

    def to_frame(self) -> Frame:
        """A row for each difference."""
        rows = (
            {"part": part, "name": row.name, "a": row.a, "b": row.b}
            for part in ("setup", *_TITLES)
            for row in getattr(self.data, part)
        )
        return frame(rows, ("part", "name", "a", "b"))

    def headline(self) -> tuple[str, list[str]]:
        reasons = self.data.why_not_comparable or self.regressions or ["B is no worse than A"]
        return f"{self.b.folder.name} against {self.a.folder.name}", reasons

    def document(self) -> Document:
        found = self.data
        sides = [
            (side, Path(run.run_dir).name, verdict_of(run)) for side, run in (("A", found.a), ("B", found.b))
        ]
        evidence = "identical: the digests match" if found.same_evidence else "different"
        if found.comparable:
            outcome = Status("regression" if found.regressions else "no regression")
            first: list[Block] = [
                Paragraph("The runs are comparable: they had the same load, faults and contract."),
                Banner(outcome, "B against A", found.regressions),
            ]
        else:
            first = [
                Banner(
                    Status("not comparable"), "so no change is called a regression", found.why_not_comparable
                )
            ]
        # An imported run has no times to compare, which is not the same as equal ones.
        unmeasured = ("latency_ms", "recovery_ms") if found.a.is_imported or found.b.is_imported else ()
        blocks: list[Block] = [
            *first,
            Table(("", "run", "verdict"), sides),
            Paragraph(f"The evidence is {evidence}."),
            *_table("Set-up", str, found.setup),
            *(
                block
                for part, (title, show) in _TITLES.items()
                if part not in unmeasured
                for block in _table(title, show, getattr(found, part))
            ),
        ]
        if unmeasured:
            blocks.append(
                Paragraph("Latency and recovery are not compared: an imported run has no record of them.")
            )
        return Document(blocks, found)

    def junit_cases(self) -> list[Cases]:
        name, reasons = self.headline()
        return [Cases(name, [Case("no regression", self.verdict, "; ".join(reasons))])]

    def _repr_html_(self) -> str:
        return self.document()._repr_html_()

    def _repr_mimebundle_(self, **_options: object) -> dict[str, Any]:
        """With no verdict in it: looking at a comparison does not gate a notebook on it."""
        return {"text/html": self._repr_html_()}

    def __repr__(self) -> str:
        return str(self)


def _table(title: str, show: Callable[[Any], object], differences: list[Difference]) -> list[Block]:
    rows = [
        (row.name, *(None if side is None else show(side) for side in (row.a, row.b))) for row in differences
    ]
    return [Heading(title), Table(("", "A", "B"), rows) if rows else Paragraph("  No difference.")]
