"""The table of verdicts in docs/checks.md. `benchmarks/mutants.py` calls these tests, so they take no fixtures."""

import pytest

from workbench.judge.results import CheckResult
from workbench.judge.verdict import decide


def check(status, note="", degrades=False):
    return CheckResult(name="mine", status=status, claim="", examines="", note=note, degrades=degrades)


HELD, UNUSED = check("held", degrades=True), check("not_applicable")
EXCUSED, DEGRADED = check("excused", "late"), check("excused", "dropped", degrades=True)
UNKNOWN, LOST, REPEATED = check("unknown", "blind"), check("violated", "lost"), check("violated", "repeated")


@pytest.mark.parametrize(
    ("checks", "verdict", "reasons"),
    [
        ([HELD, DEGRADED, UNKNOWN, LOST, REPEATED], "fail_contract", ["lost", "repeated"]),
        ([HELD, DEGRADED, UNKNOWN], "invalid_run", ["mine proved nothing: blind"]),
        ([HELD, EXCUSED, DEGRADED], "pass_with_expected_degradation", ["dropped"]),
        (
            [HELD, EXCUSED, UNUSED, UNUSED, UNUSED],
            "pass",
            ["none of the 2 checks that apply has an unexcused finding"],
        ),
        ([HELD, UNUSED], "pass", ["the one check that applies has no unexcused finding"]),
    ],
)
def test_the_first_rule_that_matches_wins(checks, verdict, reasons):
    assert decide("completed", None, checks) == (verdict, reasons)


@pytest.mark.parametrize("status", ["running", "interrupted", "crashed", "not_started", "unsealed"])
def test_a_run_that_did_not_complete_is_invalid_and_shows_its_findings(status):
    verdict, [cause, *findings] = decide(status, None, [HELD, UNKNOWN, LOST])
    assert (verdict, findings) == ("invalid_run", ["lost"])
    assert decide(status, None, [HELD]) == ("invalid_run", [cause])
    assert cause
    assert "None" not in cause


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ("crashed", "boom"),
        ("running", "the run is still going (boom)"),
        (
            "unsealed",
            "the run was killed, or could not write its evidence; this is what its journal held (boom)",
        ),
    ],
)
def test_the_first_failure_is_named(status, cause):
    assert decide(status, "boom", [HELD]) == ("invalid_run", [cause])


def test_a_cause_that_is_also_a_finding_is_said_once():
    assert decide("crashed", "lost", [LOST, REPEATED]) == ("invalid_run", ["lost", "repeated"])
