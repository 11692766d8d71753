"""The kinds of finding: what each claims when there is none, and what it examines."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from workbench.judge.findings import Found

UNREADABLE, STALE = "unreadable", "stale_acceptance"
CLAIMS = {
    "orphan_test": ("Every test file appears in a report.", "test files with reports to match"),
    "silent_skip": (
        "No file is skipped whole, and no skip in Python or JavaScript depends on an import.",
        "test files that a report names",
    ),
    "empty_suite": ("No report is empty, and no runner is set to pass with no tests.", "reports"),
    "non_blocking_gate": (
        "Every test job that the files decide can block a merge, on a fresh result.",
        "test jobs that the files decide",
    ),
    "masked_flake": ("No report shows a pass that needed a retry.", "tests whose report would show a retry"),
    "real_sleep": ("No unit test sleeps in real time.", "unit test files"),
    "unwired_script": ("A workflow reaches every drill script.", "drill scripts that can be traced"),
    "drift": ("Values that must agree do.", "values that must agree"),
    "collision": ("Values that must be unique are.", "values that must be unique"),
    UNREADABLE: ("Every file that the audit needs can be read.", "unreadable files"),
    STALE: ("Every acceptance still matches a finding.", "acceptances"),
}
# Without reports, an acceptance of one of these may match nothing and still be needed.
FROM_REPORTS = ("orphan_test", "silent_skip", "empty_suite", "masked_flake")


class Outcome(NamedTuple):
    """What one part of the audit found, and how many things it examined for each kind."""

    findings: list[Found]
    examined: dict[str, int]
    # The files that each kind's claim rests on. It cannot hold while one of them is unreadable.
    needed: Mapping[str, Collection[str]]
