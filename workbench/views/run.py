"""A run, as users get it back."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.explore.explain import explain
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary
from workbench.views import listings
from workbench.views.checks import Checks
from workbench.views.document import Document
from workbench.views.frames import Frame
from workbench.views.judged import Judged
from workbench.views.sections import Sections

if TYPE_CHECKING:
    from workbench.views.charts import Charts


class Run(StoredRun, Judged):
    """One run: its verdict, its evidence, and views of both."""

    def __init__(
        self, folder: Path, summary: Summary | None = None, objects: dict[str, Any] | None = None
    ) -> None:
        super().__init__(folder, summary)
        # The stages that were passed as objects. The folder cannot hold them, and shrinking needs them.
        self.objects = objects or {}

    @property
    def checks(self) -> Checks:
        return Checks.of(self.summary.checks)

    @property
    def sections(self) -> Sections:
        return Sections(self.summary)

    @property
    def charts(self) -> Charts:
        from workbench.views.charts import Charts

        return Charts(self)

    def explain(self, event_id: str) -> Document:
        """One event's life, step by step, and its causal neighbours."""
        return listings.life_story(explain(self, event_id))

    def duplicates(self) -> Document:
        """The events that left more than once, each with its cause."""
        from workbench.evidence.database import scripts

        if self.summary.is_imported:
            logged = self.rows(
                "select event_id, at_ms from anomalies where kind = 'duplicate_event' order by at_ms"
            )
            return listings.counted_duplicates(
                self.counts, logged, "imported.anomaly_log" in self.summary.settings
            )
        return listings.duplicates(self.rows(*scripts("explore/duplicates.sql")))

    def report(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write `report.ipynb` and `report.html`, by default in the run's folder. Returns the second."""
        from workbench.views.notebooks import report

        return report(self.summary.run_dir, self.folder, Path(folder or self.folder))

    def to_frame(self) -> Frame:
        """The fate of each event."""
        return self.sql("select * exclude (event_key) from fates order by created_ms, event_id").df()

    def headline(self) -> tuple[str, list[str]]:
        return self.summary.scenario, self.reasons

    def document(self) -> Document:
        return self.sections.overview()

    def summaries(self) -> list[Summary]:
        return [self.summary]

    def __repr__(self) -> str:
        return f"<Run {self.folder.name}: {self.verdict}>"
