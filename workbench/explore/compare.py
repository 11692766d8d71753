"""Whether two runs can be compared, what differs between them, and whether the second is a regression."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from workbench.errors import InputError
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import CheckResult, Summary, Verdict, fault_label
from workbench.scenario.durations import format_duration
from workbench.scenario.service import plain_node

# The keys that decide what a subject is put through. The seed only picks one sample of that.
_TRIAL = (
    *(
        "faults",
        "duration",
        "steady_for",
        "steady_ratio",
        "rate",
        "chaos_multiplier",
        "nodes",
        "max_tail_drain",
    ),
    *("time_scale", "profile", "rejoin", "contract"),
)
# That these find nothing to examine is no loss.
_APPLY_BY_CHANCE = ("no_ghost", "buffer_bound")
_PATHS = ("pipeline", "adapter", "monitor.module", "service.folder")
# On the wall clock, a smaller change than this is the machine's.
_LATENCY_NOISE_MS, _RECOVERY_NOISE_MS = 100, 1_000


class Difference(msgspec.Struct):
    name: str
    a: Any
    b: Any


class Differences(msgspec.Struct):
    comparable: bool
    why_not_comparable: list[str]
    # Of B against A: `fail_contract` for a regression, and `invalid_run` if they are not comparable.
    verdict: Verdict
    regressions: list[str]
    a: Summary
    b: Summary
    same_evidence: bool
    setup: list[Difference]
    checks: list[Difference]
    counts: list[Difference]
    latency_ms: list[Difference]
    recovery_ms: list[Difference]


def compare(a: StoredRun, b: StoredRun, tolerance: float) -> Differences:
    if not 0 <= tolerance < 1e6:
        raise InputError(f"--tolerance is a share such as 0.2, not {tolerance}")
    first, second = a.summary, b.summary
    setup = _differences(_setup(a), _setup(b))
    if any(row.name == "profile.name" for row in setup):  # Then its numbers differ too, and would be noise.
        setup = [row for row in setup if row.name == "profile.name" or not row.name.startswith("profile.")]
    obstacles = [
        f"{label} is invalid_run: {run.reasons[0]}"
        for label, run in (("A", first), ("B", second))
        if run.verdict == "invalid_run"
    ]
    if unlike := list(dict.fromkeys(key for row in setup if (key := row.name.partition(".")[0]) in _TRIAL)):
        obstacles.append(f"they differ in {', '.join(unlike)}")
    if len({run.is_imported for run in (first, second)}) > 1:
        obstacles.append("one was imported, and has other checks")
    obstacles += [
        f"the files of {label} give no scenario, so its load and faults are unknown"
        for label, run in (("A", a), ("B", b))
        if run.summary.is_imported and not run.rows("select scenario_toml from run")[0]["scenario_toml"]
    ]
    regressions = [] if obstacles else list(_regressions(first, second, tolerance))
    return Differences(
        not obstacles,
        obstacles,
        "invalid_run" if obstacles else "fail_contract" if regressions else "pass",
        regressions,
        first,
        second,
        first.digest == second.digest,
        setup,
        _differences(*({check.name: check.status for check in run.checks} for run in (first, second))),
        _differences(first.counts, second.counts),
        _differences(first.latency_ms, second.latency_ms),
        _differences(_recoveries(first), _recoveries(second)),
    )


def _regressions(a: Summary, b: Summary, tolerance: float) -> Iterator[str]:
    if (a.verdict, b.verdict) == ("pass", "pass_with_expected_degradation") or (a.passed and not b.passed):
        yield f"the verdict went from {a.verdict} to {b.verdict}"
    before = {check.name: check for check in a.checks}
    for check in b.checks:
        if problem := _worsening(
            before.pop(check.name, None), check, tolerance if a.seed != b.seed or a.time_scale else 0
        ):
            yield f"{check.name} {problem}"
    yield from (
        f"{name} is no longer checked" for name, check in before.items() if check.status != "not_applicable"
    )
    if not (a.passed and b.passed) or a.counts.get("dropped_late") != b.counts.get(
        "dropped_late"
    ):  # The times of a run that lost events leave those out.
        return
    latencies = ({f"{name} latency": run.latency_ms.get(name) for name in ("p50", "p99")} for run in (a, b))
    recoveries = ({f"recovery from {name}": ms for name, ms in _recoveries(run).items()} for run in (a, b))
    for rows, noise_ms in (
        (_differences(*latencies), _LATENCY_NOISE_MS),
        (_differences(*recoveries), _RECOVERY_NOISE_MS),
    ):
        for row in rows:
            if None not in (row.a, row.b) and row.b > row.a * (1 + tolerance) + (
                noise_ms if a.time_scale else 1
            ):
                yield f"{row.name} rose from {format_duration(row.a)} to {format_duration(row.b)}"


def _worsening(before: CheckResult | None, after: CheckResult, tolerance: float) -> str | None:
    had = before.violations if before else 0
    if after.violations > had * (1 + tolerance):
        return f"went from {had:,} violations to {after.violations:,}"
    if after.degrades and before and after.excused > before.excused * (1 + tolerance):
        return f"went from {before.excused:,} degraded events to {after.excused:,}"
    is_gone = after.status == "not_applicable" and after.name not in _APPLY_BY_CHANCE
    if before and before.status != "not_applicable" and is_gone:
        return "is no longer checked"
    return None


def _recoveries(run: Summary) -> dict[str, float]:
    """The slowest of each series of windows."""
    slowest: dict[str, float] = {}
    for fault in run.faults:
        if fault["recovery_ms"] is not None:
            slowest[fault_label(fault)] = max(slowest.get(fault_label(fault), 0), fault["recovery_ms"])
    return slowest


def _differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    return [Difference(name, a.get(name), b.get(name)) for name in {**a, **b} if a.get(name) != b.get(name)]


def _setup(run: StoredRun) -> dict[str, Any]:
    table = tomllib.loads(run.rows("select scenario_toml from run")[0]["scenario_toml"] or "")
    faults = [
        " ".join([fault.pop("kind"), *(f"{key}={value}" for key, value in fault.items())])
        for fault in table.pop("faults", [])
    ]
    table["nodes"] = [plain_node(node) for node in table.get("nodes", ())]
    setup = {"faults": "; ".join(sorted(faults)) or None, **dict(_flatten(table, ""))}
    # Paths are stored relative to the run's folder, which is no part of the set-up.
    setup |= {key: re.sub(r"^(\.\.?(/|$))+", "", str(setup[key])) or "." for key in _PATHS if key in setup}
    return {key: value for key, value in setup.items() if not key.endswith("description")}


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else value
