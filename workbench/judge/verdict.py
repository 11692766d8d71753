"""The rule that turns check results into a verdict."""

from workbench.judge.results import CheckResult, Verdict

_INCOMPLETE = {
    "running": "the run is still going",
    "interrupted": "the run was interrupted",
    "crashed": "code under test raised",
    "not_started": "the subject never started",
    "too_slow": "the subject was too slow for the load",
    "unsealed": "the run was killed, or could not write its evidence; this is what its journal held",
}


def decide(status: str, first_failure: str | None, checks: list[CheckResult]) -> tuple[Verdict, list[str]]:
    """The verdict and its reasons. The first rule that matches wins."""
    violations = [check.note for check in checks if check.status == "violated"]
    if status != "completed":
        cause = _INCOMPLETE[status]
        if first_failure:
            cause = f"{cause} ({first_failure})" if status in ("running", "unsealed") else first_failure
        return "invalid_run", [cause, *(note for note in violations if note != cause)]
    if violations:
        return "fail_contract", violations
    if unknown := [
        f"{check.name} proved nothing: {check.note}" for check in checks if check.status == "unknown"
    ]:
        return "invalid_run", unknown
    if degraded := [check.note for check in checks if check.status == "excused" and check.degrades]:
        return "pass_with_expected_degradation", degraded
    applied = sum(check.status != "not_applicable" for check in checks)
    if applied == 1:
        return "pass", ["the one check that applies has no unexcused finding"]
    return "pass", [f"none of the {applied} checks that apply has an unexcused finding"]
