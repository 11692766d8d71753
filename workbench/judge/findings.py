"""Findings about files and messages, and the checks and verdict that they add up to."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from workbench.judge.results import CheckResult, CheckStatus, Finding, Verdict
from workbench.judge.verdict import decide

# A violation fails. A doubt proves nothing, so it does not pass either. A note is only shown.
Severity = Literal["violation", "doubt", "note"]
_KEPT_IN_A_CHECK = 100


class Found(msgspec.Struct, frozen=True):
    kind: str
    path: str
    message: str
    line: int | None = None
    severity: Severity = "violation"

    @property
    def place(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class Kind(NamedTuple):
    """What was looked for, and in how many things."""

    name: str
    claim: str
    # A plural noun, such as "test files".
    examines: str
    examined: int


def check_of(kind: Kind, findings: Sequence[Found]) -> CheckResult:
    """Findings of other kinds are left out. A kind with nothing examined and nothing found does not apply."""
    own = [found for found in findings if found.kind == kind.name]
    counts = Counter(found.severity for found in own)
    grave = sorted((f for f in own if f.severity != "note"), key=lambda f: f.severity != "violation")
    status: CheckStatus
    if grave:
        status = "violated" if counts["violation"] else "unknown"
        others = f" (and {len(grave) - 1:,} more)" if grave[1:] else ""
        note = f"{grave[0].place}: {grave[0].message}{others}"
    elif kind.examined:
        status, note = "held", f"{len(own):,} noted" if own else ""
    else:
        status, note = "not_applicable", f"no {kind.examines}"
    return CheckResult(
        name=kind.name,
        status=status,
        examined=kind.examined,
        violations=counts["violation"],
        doubts=counts["doubt"],
        findings=[
            Finding("doubt" if f.severity == "doubt" else "violation", None, None, f"{f.place}: {f.message}")
            for f in grave[:_KEPT_IN_A_CHECK]
        ],
        claim=kind.claim,
        examines=kind.examines,
        note=note,
    )


def judge_findings(
    kinds: Sequence[Kind], findings: Sequence[Found]
) -> tuple[list[CheckResult], Verdict, list[str]]:
    """A check for each kind, the verdict and its reasons."""
    if strays := {found.kind for found in findings} - {kind.name for kind in kinds}:
        raise ValueError(f"findings of undeclared kinds would not count: {sorted(strays)}")
    checks = [check_of(kind, findings) for kind in kinds]
    if all(check.status == "not_applicable" for check in checks):
        return checks, "invalid_run", ["there was nothing to examine"]
    return checks, *decide("completed", None, checks)
