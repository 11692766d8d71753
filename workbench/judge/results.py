"""What a judgement is made of. `Summary` is `summary.json`. Imports nothing heavy."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from workbench.errors import unknown

Verdict = Literal["pass", "pass_with_expected_degradation", "invalid_run", "fail_contract"]
CheckStatus = Literal["held", "excused", "violated", "unknown", "not_applicable"]

# From best to worst. A failure outranks an invalid run, because CI may retry the one and never the other.
EXIT_STATUS: dict[Verdict, int] = {
    "pass": 0,
    "pass_with_expected_degradation": 0,
    "invalid_run": 3,
    "fail_contract": 1,
}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Of no verdicts at all, `invalid_run`: nothing was proved."""
    return max(verdicts, key=list(EXIT_STATUS).index, default="invalid_run")


class Finding(msgspec.Struct):
    kind: Literal["violation", "doubt", "excused"]
    event_id: str | None
    at_ms: float | None
    detail: str


class CheckResult(msgspec.Struct, kw_only=True):
    name: str
    status: CheckStatus
    examined: int = 0
    violations: int = 0
    excused: int = 0
    doubts: int = 0
    # The ids of the first events that violate the check; of excused ones, if none does.
    examples: list[str] = []
    findings: list[Finding] = []
    claim: str
    examines: str
    # One line on why the status is what it is.
    note: str = ""
    degrades: bool = False

    def row(self) -> dict[str, Any]:
        fields = ("name", "status", "examined", "violations", "excused", "doubts", "note")
        return {field: getattr(self, field) for field in fields}


class Phase(msgspec.Struct):
    name: str
    start_ms: float
    end_ms: float | None
    pending_at_start: int | None
    pending_at_end: int | None
    unfinished: int | None
    outcome: str


class Shutdown(msgspec.Struct):
    phases: list[Phase]
    first_failure: dict[str, Any] | None
    cleanup_failures: list[dict[str, Any]]


class Summary(msgspec.Struct, kw_only=True):
    format_version: int
    run_dir: str
    scenario: str
    seed: int | None
    verdict: Verdict
    reasons: list[str]
    digest: str
    status: str
    subject: str
    is_model: bool | None
    started_at: str | None
    duration_ms: int | None
    time_scale: float | None
    stretch: float | None
    wall_seconds: float | None
    counts: dict[str, int]
    latency_ms: dict[str, float | None]
    checks: list[CheckResult]
    not_checked: list[str]
    faults: list[dict[str, Any]]
    shutdown: Shutdown
    settings: dict[str, str]
    # For a service: what the proxy saw that bears on the verdict and, if it did not pass, its output at that moment.
    diagnoses: list[str] = []
    output_tail: str = ""
    # The effects that were learned or stated.
    expected: list[dict[str, Any]] = []

    @property
    def passed(self) -> bool:
        return EXIT_STATUS[self.verdict] == 0

    @property
    def is_imported(self) -> bool:
        return self.settings.get("subject") == "imported"

    def check(self, name: str) -> CheckResult:
        checks = {check.name: check for check in self.checks}
        if name not in checks:
            raise unknown("check", name, checks)
        return checks[name]


def fault_label(fault: dict[str, Any]) -> str:
    return " ".join(filter(None, [fault["kind"], fault["node_id"]]))


def to_json(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document, enc_hook=str), indent=2).decode() + "\n"
