"""Findings with a verdict, which render themselves."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from workbench.judge.findings import Found, Kind, judge_findings
from workbench.judge.results import Verdict
from workbench.views.checks import Checks
from workbench.views.document import Banner, Block, Document, Heading, Paragraph, Status, Table
from workbench.views.frames import Frame, frame
from workbench.views.judged import Judged
from workbench.views.junit import Case, Cases, check_case
from workbench.views.sections import tally

_SHOWN_OF_A_KIND = 50
_SEVERITIES = ("violation", "doubt", "note")


class Findings(Judged):
    """`sections` are shown after the findings, and `data` is added to the JSON."""

    def __init__(
        self,
        title: str,
        kinds: Sequence[Kind],
        findings: Iterable[Found],
        sections: Iterable[Block] = (),
        data: Mapping[str, Any] | None = None,
    ) -> None:
        self.title = title
        self.findings = list(findings)
        checks, self._verdict, self.reasons = judge_findings(kinds, self.findings)
        self.checks = Checks.of(checks)
        self._sections = list(sections)
        self._data = dict(data or {})

    @property
    def verdict(self) -> Verdict:
        return self._verdict

    def headline(self) -> tuple[str, list[str]]:
        return self.title, self.reasons

    def of_kind(self, kind: str) -> list[Found]:
        return [found for found in self.findings if found.kind == kind]

    def to_frame(self) -> Frame:
        return frame(msgspec.to_builtins(self.findings), ("kind", "severity", "path", "line", "message"))

    def junit_cases(self) -> list[Cases]:
        verdict = Case("verdict", self.verdict, "; ".join(self.reasons))
        return [Cases(self.title, [verdict, *map(check_case, self.checks.values())])]

    def document(self) -> Document:
        blocks: list[Block] = [Banner(Status(self.verdict), self.title, self._tally())]
        # A kind is named for what goes wrong, so "unusable: held" needs its claim beside it.
        rows = [
            (check.name, check.claim.rstrip("."), Status(check.status), check.examined or None, tally(check))
            for check in self.checks.values()
            if check.status != "not_applicable"
        ]
        if rows:
            blocks += [Heading("Checks"), Table(("check", "claim", "status", "examined", "findings"), rows)]
        for kind in self.checks:
            blocks += self._listing(kind)
        data = {
            "verdict": self.verdict,
            "reasons": self.reasons,
            "findings": self.findings,
            "checks": [check.row() for check in self.checks.values()],
        }
        return Document([*blocks, *self._sections], data | self._data)

    def _tally(self) -> list[str]:
        """The reasons quote findings, which are listed just below."""
        counts = {name: sum(found.severity == name for found in self.findings) for name in _SEVERITIES}
        said = ", ".join(f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count)
        return [said] if counts["violation"] or counts["doubt"] else self.reasons

    def _listing(self, kind: str) -> list[Block]:
        own = sorted(self.of_kind(kind), key=lambda found: _SEVERITIES.index(found.severity))
        if not own:
            return []
        rows = [(Status(found.severity), found.place, found.message) for found in own[:_SHOWN_OF_A_KIND]]
        blocks: list[Block] = [Heading(kind), Table(("severity", "where", "finding"), rows)]
        if len(own) > len(rows):
            blocks.append(Paragraph(f"{len(own) - len(rows):,} more are in --json and to_frame()."))
        return blocks
