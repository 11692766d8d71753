"""The results of checks, which render themselves."""

import msgspec

from workbench.judge.results import CheckResult
from workbench.views.document import Banner, Document, Status
from workbench.views.frames import Frame, frame
from workbench.views.sections import checks_table, findings_table, tally


class Check(CheckResult):
    def document(self) -> Document:
        lines = [
            self.claim,
            *([f"{self.examines} examined: {self.examined:,}"] if self.examined else []),
            tally(self),
        ]
        banner = Banner(Status(self.status), self.name, list(filter(None, lines)))
        return Document([banner, *([findings_table(self.findings)] if self.findings else [])], self)

    def to_frame(self) -> Frame:
        """Its first findings. `run.findings(name).df()` has them all."""
        return frame(msgspec.to_builtins(self.findings), ("kind", "event_id", "at_ms", "detail"))

    def _repr_html_(self) -> str:
        return self.document()._repr_html_()


class Checks(dict[str, Check]):
    """By name."""

    @classmethod
    def of(cls, results: list[CheckResult]) -> "Checks":
        return cls({result.name: Check(**msgspec.structs.asdict(result)) for result in results})

    def to_frame(self) -> Frame:
        return frame(check.row() for check in self.values())

    def _repr_html_(self) -> str:
        return Document([checks_table(self.values())])._repr_html_()
