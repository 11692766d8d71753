"""What differs between two runs: first in their set-up, then in their results."""

import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary


class Difference(msgspec.Struct):
    name: str
    a: Any
    b: Any


class Differences(msgspec.Struct):
    a: Summary
    b: Summary
    same_evidence: bool
    setup: list[Difference]
    checks: list[Difference]
    counts: list[Difference]
    latency_ms: list[Difference]


def compare(a: StoredRun, b: StoredRun) -> Differences:
    first, second = a.summary, b.summary
    setup = _differences(_setup(a), _setup(b))
    if any(row.name == "profile.name" for row in setup):  # Then its numbers differ too, and would be noise.
        setup = [row for row in setup if row.name == "profile.name" or not row.name.startswith("profile.")]
    return Differences(
        first,
        second,
        first.digest == second.digest,
        setup,
        _differences(*({check.name: check.status for check in run.checks} for run in (first, second))),
        _differences(first.counts, second.counts),
        _differences(first.latency_ms, second.latency_ms),
    )


def _differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Difference]:
    return [Difference(name, a.get(name), b.get(name)) for name in {**a, **b} if a.get(name) != b.get(name)]


def _setup(run: StoredRun) -> dict[str, Any]:
    table = tomllib.loads(run.rows("select scenario_toml from run")[0]["scenario_toml"] or "")
    faults = [
        " ".join([fault.pop("kind"), *(f"{key}={value}" for key, value in fault.items())])
        for fault in table.pop("faults", [])
    ]
    setup = {"faults": "; ".join(faults) or None, **dict(_flatten(table, ""))}
    return {key: value for key, value in setup.items() if not key.endswith("description")}


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else value
