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
from workbench.scenario.limits import MAX_EVENTS

_EVIDENCE = (
    *("events", "attempts", "sightings", "fates", "holds", "order_inputs", "shutdown", "gauges"),
    *("callbacks", "failures", "settings", "connections", "replicas"),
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
    if views := sorted(words.intersection(_EVIDENCE)):
        _gather(connection, runs, views)
    return connection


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
        if not (path := Path(run.run_dir, layout.EVIDENCE)).exists():
            StoredRun(path.parent).connection.close()  # Opening a killed run seals it.
        connection.execute(f"attach {literal(path.absolute())} as one (type duckdb, read_only); use one")
        for view in views:
            rows = f"select {number} as run, * from {view}"
            target = f"evidence.main.{view}"
            if number == min(kept):
                connection.execute(f"create table {target} as {rows}")
                continue
            # Tables gain columns, so runs that were stored by different versions may not have the same ones.
            known, own = connection.sql(f"from {target}").columns, connection.sql(rows)
            for name, kind in zip(own.columns, own.types, strict=True):
                if name not in known:
                    quoted = name.replace('"', '""')
                    connection.execute(f'alter table {target} add column "{quoted}" {kind}')
            connection.execute(f"insert into {target} by name {rows}")
        connection.execute("use evidence; detach one")
