"""SQL over many runs: tables of their summaries, and their evidence with a `run` column."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.evidence.database import Connection, connect, literal
from workbench.explore.causes import cause_of
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary

_EVIDENCE = (
    *("events", "attempts", "sightings", "fates", "holds", "order_inputs", "shutdown", "gauges"),
    *("callbacks", "failures", "settings", "connections", "replicas"),
)
# Each is an open file, and many systems allow 256.
_MOST_ATTACHED = 200
_FIELDS = (
    "scenario",
    "seed",
    "verdict",
    "status",
    "digest",
    "started_at",
    "duration_ms",
    "wall_seconds",
    "run_dir",
)

Row = dict[str, Any]


def run_rows(runs: Sequence[Summary], parameters: Sequence[Mapping[str, str]] = ()) -> list[Row]:
    """`run` is the number that joins the tables."""
    return [
        {
            "run": number,
            **{field: getattr(run, field) for field in _FIELDS},
            "cause": cause_of(run),
            "faults": sorted({fault["kind"] for fault in run.faults}),
            **run.counts,
            **{f"latency_{name}_ms": value for name, value in run.latency_ms.items()},
            **(parameters[number - 1] if parameters else {}),
        }
        for number, run in enumerate(runs, 1)
    ]


def connect_across(
    runs: Sequence[Summary], parameters: Sequence[Mapping[str, str]], query: str
) -> Connection:
    """With the tables that this query names."""
    import pyarrow as pa

    if not runs:
        raise InputError("there are no runs to query")
    connection, words = connect(), set(re.findall(r"\w+", query.lower()))
    tables = {
        "runs": run_rows(runs, parameters),
        "checks": [{"run": n, **check.row()} for n, run in enumerate(runs, 1) for check in run.checks],
        "faults": [{"run": n, **fault} for n, run in enumerate(runs, 1) for fault in run.faults],
    }
    for name, rows in tables.items():
        table = pa.Table.from_pylist(msgspec.to_builtins(rows) or [{"run": 0, "kind": ""}])
        connection.register(name, table if rows else table.slice(0, 0))
    if views := words.intersection(_EVIDENCE):
        numbers = _attach(connection, runs)
        for view in views:
            parts = " union all by name ".join(f"select {n} as run, * from run_{n}.{view}" for n in numbers)
            connection.execute(f"create temp view {view} as {parts}")
    return connection


def _attach(connection: Connection, runs: Sequence[Summary]) -> list[int]:
    kept = {n: Path(run.run_dir) for n, run in enumerate(runs, 1) if run.run_dir and run.status != "running"}
    if not 0 < len(kept) <= _MOST_ATTACHED:
        raise InputError(
            f"a query over evidence takes 1 to {_MOST_ATTACHED} runs that kept theirs, and there are {len(kept):,};"
            " the tables runs, checks and faults cover any number"
        )
    for number, folder in kept.items():
        if not (folder / layout.EVIDENCE).exists():
            StoredRun(folder).connection.close()  # Opening a killed run seals it.
        path = literal((folder / layout.EVIDENCE).absolute())
        connection.execute(f"attach {path} as run_{number} (type duckdb, read_only)")
    return list(kept)
