"""SQL over many runs: tables of their summaries, and their evidence with a `run` column."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from workbench.errors import InputError
from workbench.evidence.building import Builder
from workbench.evidence.database import Connection, connect
from workbench.evidence.store import open_evidence
from workbench.explore.causes import cause_of
from workbench.judge.results import Summary
from workbench.scenario.limits import MAX_EVENTS

_EVIDENCE = (
    *("events", "attempts", "sightings", "fates", "holds", "order_inputs", "shutdown", "gauges"),
    *("callbacks", "failures", "settings", "connections", "replicas", "steps"),
)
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
    if not runs:
        raise InputError("there are no runs to query")
    connection, words = connect(), set(re.findall(r"\w+", query.lower()))
    tables = {
        "runs": run_rows(runs, parameters),
        "checks": [{"run": n, **check.row()} for n, run in enumerate(runs, 1) for check in run.checks],
        "faults": [{"run": n, **fault} for n, run in enumerate(runs, 1) for fault in run.faults],
    }
    for name, rows in tables.items():
        connection.register(name, _as_table(rows, _shapes()[name]))
    if views := sorted(words.intersection(_EVIDENCE)):
        _gather(connection, runs, views)
    return connection


def _as_table(rows: list[Row], shape: pa.Schema) -> pa.Table:
    """`shape` gives the type of a column that has no value to tell it by."""
    rows, types = msgspec.to_builtins(rows), dict(zip(shape.names, shape.types, strict=True))
    # Runs of different subjects have different counts, so the first row does not name every column.
    names = dict.fromkeys(name for row in [*rows, types] for name in row)
    columns = {name: [row.get(name) for row in rows] for name in names}
    return pa.table(
        {name: pa.array(values, None if any(values) else types.get(name)) for name, values in columns.items()}
    )


@cache
def _shapes() -> dict[str, pa.Schema]:
    queries = {
        "runs": "select null::bigint as seed, null::text as cause, []::text[] as faults",
        "checks": "select 0::bigint as run",
        "faults": "select 0::bigint as run, * exclude (start_position, end_position) from faults",
    }
    with connect() as empty:
        Builder(empty)
        return {name: pa.table(empty.sql(query)).schema for name, query in queries.items()}


def _gather(connection: Connection, runs: Sequence[Summary], views: list[str]) -> None:
    """Copied a run at a time, because a run's views find their tables only in the current database."""
    kept = {number: run for number, run in enumerate(runs, 1) if run.run_dir and run.status != "running"}
    events = sum(run.counts.get("generated", 0) for run in kept.values())
    if not kept or events > MAX_EVENTS:
        raise InputError(
            f"a query over evidence takes up to {MAX_EVENTS:,} events, and needs a run that kept its own; here"
            f" {len(kept):,} runs kept {events:,}. The tables runs, checks and faults cover every run"
        )
    for number, run in kept.items():
        with open_evidence(Path(run.run_dir)) as one:
            for view in views:
                connection.register("of_one_run", pa.table(one.sql(f"select {number} as run, * from {view}")))
                target = f"create table {view} as" if number == min(kept) else f"insert into {view}"
                connection.execute(f"{target} from of_one_run")
                connection.unregister("of_one_run")
