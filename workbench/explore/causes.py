"""Why runs did not pass, in words that are the same for the same cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from workbench.judge.results import Summary, Verdict


def violated(run: Summary) -> list[str]:
    return [check.name for check in run.checks if check.status == "violated"]


def cause_of(run: Summary) -> str | None:
    if run.passed:
        return None
    if run.verdict == "fail_contract":
        return " and ".join(violated(run))
    if run.status == "completed":
        return (
            f"{' and '.join(check.name for check in run.checks if check.status == 'unknown')} proved nothing"
        )
    trace = (run.shutdown.first_failure or {}).get("traceback") or ""
    if raised := re.search(r" raised (\w+)", run.reasons[0]):
        places = re.findall(r'^  File ".*?([^/\\]+)", (line \d+)', trace, re.MULTILINE)
        return f"{raised[1]} in {', '.join(places[-1])}" if places else raised[1]
    # After a colon come the ids and numbers that differ from run to run.
    return re.split(r"[:\n]", run.reasons[0], maxsplit=1)[0]


@dataclass(frozen=True)
class Cause:
    cause: str
    verdict: Verdict
    runs: int
    # The kinds of fault that every one of these runs had.
    common_faults: list[str]
    # The one with the fewest faults and events.
    example: Summary


def group_by_cause(runs: Iterable[Summary]) -> list[Cause]:
    """Failures of the contract first, and the commonest first."""
    groups: dict[str, list[Summary]] = {}
    for run in runs:
        if cause := cause_of(run):
            groups.setdefault(cause, []).append(run)
    causes = [
        Cause(
            cause,
            members[0].verdict,
            len(members),
            sorted(set.intersection(*({fault["kind"] for fault in run.faults} for run in members))),
            min(members, key=lambda run: (not run.run_dir, len(run.faults), run.counts.get("generated", 0))),
        )
        for cause, members in groups.items()
    ]
    return sorted(causes, key=lambda cause: (cause.verdict != "fail_contract", -cause.runs))
