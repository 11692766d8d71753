"""An audit's findings, with the grid of test jobs against triggers."""

import posixpath

from workbench.auditing.auditor import Audited
from workbench.views.document import Block, Bullets, Heading, Status, Table
from workbench.views.findings import Findings
from workbench.views.frames import Frame, frame
from workbench.views.sections import tally

_FIRST = ("pull_request", "pull_request_target", "merge_group", "push")
_LEGEND = (
    "blocks: a failing test fails a check on the change. The files do not say whether that check is required.",
    "runs: the tests run, and cannot block a merge.",
)


class Audit(Findings):
    def __init__(self, name: str, audited: Audited) -> None:
        events = {event for job in audited.jobs for event in job.cells}
        self._triggers = [event for event in _FIRST if event in events] + sorted(events - set(_FIRST))
        self._jobs = audited.jobs
        grid = [{"workflow": job.path, "job": job.name, "triggers": job.cells} for job in audited.jobs]
        unexamined = [f"{kind.name}: no {kind.examines}" for kind in audited.kinds[:-2] if not kind.examined]
        sections = self._grid_blocks()
        if unexamined:
            sections += [Heading("Nothing to examine"), Bullets(unexamined)]
        super().__init__(f"audit of {name}", audited.kinds, audited.findings, sections, {"grid": grid})

    def headline(self) -> tuple[str, list[str]]:
        """Counts, because a finding of each kind is too much for one line."""
        failed = [check for check in self.checks.values() if check.violations or check.doubts]
        return self.title, [f"{check.name}: {tally(check)}" for check in failed] or self.reasons

    def grid(self) -> Frame:
        """Test jobs against triggers."""
        rows = (
            {"workflow": job.path, "job": job.name, **dict.fromkeys(self._triggers, ""), **job.cells}
            for job in self._jobs
        )
        return frame(rows, ("workflow", "job", *self._triggers))

    def _grid_blocks(self) -> list[Block]:
        rows = [
            (
                posixpath.basename(job.path),
                job.name,
                *(Status(job.cells.get(on) or "-") for on in self._triggers),
            )
            for job in self._jobs
        ]
        grid = Table(("workflow", "job", *self._triggers), rows)
        return [Heading("Test jobs against triggers"), grid, Bullets(_LEGEND)] if rows else []
