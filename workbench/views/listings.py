"""Views of many runs, and of single events."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.explore.explain import Life
from workbench.judge.results import Summary, Verdict, to_json
from workbench.scenario.durations import format_duration
from workbench.views.document import (
    Banner,
    Block,
    Code,
    Document,
    Figure,
    Heading,
    Paragraph,
    Status,
    Table,
)
from workbench.views.sections import moment

_DUPLICATES_SHOWN = 50


def verdict_of(run: Summary) -> Status:
    return Status("running" if run.status == "running" else run.verdict)


def run_list(runs: Sequence[Summary]) -> Document:
    rows = [(Path(run.run_dir).name, verdict_of(run), run.seed, run.counts.get("generated")) for run in runs]
    table = Table(("run", "verdict", "seed", "events"), rows)
    return Document([table if rows else Paragraph("There are no runs yet.")], {"runs": runs})


def suite_table(
    name: str, verdict: Verdict, runs: Sequence[Summary], planned: int, left_out: Sequence[str]
) -> Document:
    rows = [
        (
            run.scenario,
            verdict_of(run),
            run.counts.get("generated"),
            None if run.verdict == "pass" else run.reasons[0],
        )
        for run in runs
    ]
    lines = [f"{sum(run.passed for run in runs)} of {planned} scenarios passed"]
    lines += [f"cut short: {planned - len(runs)} did not run"] if len(runs) < planned else []
    lines += left_out
    if any(run.is_model for run in runs):
        lines.append("the subject is, in whole or in part, the workbench's reference model")
    blocks: list[Block] = [
        Banner(Status(verdict), name, lines),
        Table(("scenario", "verdict", "events", "why"), rows),
    ]
    if seen := _diagnoses([run for run in runs if not run.passed]):
        blocks += [Heading("What the proxy saw"), Table(("first in", "what"), seen)]
    if failed := next((run for run in runs if run.verdict == verdict and not run.passed), None):
        command = shlex.join(["workbench", "summary", Path(failed.run_dir).as_posix()])
        blocks += [Heading("To look into the worst run"), Code(command)]
    return Document(blocks, {"verdict": verdict, "runs": runs})


def _diagnoses(runs: Sequence[Summary]) -> list[tuple[str, str]]:
    """Each once, with the first run that had it."""
    first: dict[str, tuple[str, str]] = {}
    for run in runs:
        for diagnosis in run.diagnoses:
            first.setdefault(re.sub(r"\d[\d,]*", "", diagnosis), (run.scenario, diagnosis))
    return list(first.values())


def duplicates(rows: list[dict[str, Any]]) -> Document:
    shown = [
        (row["event_id"], row["copies"], moment(row["first_ms"]), moment(row["gap_ms"]), row["cause"])
        for row in rows[:_DUPLICATES_SHOWN]
    ]
    cut = f" The first {len(shown)} follow; the JSON form has them all." if len(rows) > len(shown) else ""
    blocks: list[Block] = [Paragraph(f"{len(rows) or 'No'} events left the pipeline more than once.{cut}")]
    blocks += [Table(("event", "copies", "first left", "apart", "cause"), shown)] if rows else []
    return Document(blocks, {"duplicates": rows})


def counted_duplicates(counts: dict[str, int], logged: list[dict[str, Any]], has_log: bool) -> Document:
    """Of an imported run."""
    surplus = (
        counts["copies_ordered"] - counts["generated"]
        if counts.keys() >= {"copies_ordered", "generated"}
        else None
    )
    extra = None if surplus is None else max(0, surplus, counts.get("repeats_noticed", 0))
    if extra is None:
        said = "Its files have no final counts, so the number of repeats is unknown."
    else:
        repeats = {0: "no repeat", 1: "1 repeat"}.get(extra, f"{extra:,} repeats")
        said = f"By the harness's counters, {repeats} reached ordering."
    if logged:
        cut = f" The first {_DUPLICATES_SHOWN} follow." if len(logged) > _DUPLICATES_SHOWN else ""
        said += f" Its log of anomalies names {len(logged):,}, and gives no cause.{cut}"
    elif extra:
        said += (
            " Its log of anomalies names none."
            if has_log
            else " The folder has no anomalies.ndjson to name any."
        )
    blocks: list[Block] = [Paragraph(said)]
    rows = [(row["event_id"], moment(row["at_ms"])) for row in logged[:_DUPLICATES_SHOWN]]
    return Document(
        blocks + [Table(("event", "noticed"), rows)] * bool(rows), {"counted": extra, "duplicates": logged}
    )


def life_story(life: Life) -> Document:
    lines = []
    if event := life.event:
        lines.append(f"payload {' '.join(to_json(event['payload']).split())}")
    rows = [
        (
            moment(step.at_ms),
            Figure(f"+{format_duration(step.at_ms - life.steps[0].at_ms)}"),
            step.detail,
            ", ".join(step.faults),
        )
        for step in life.steps
    ]
    width = 4 if any(step.faults for step in life.steps) else 3
    table = Table(("at", "age", "step", "faults that were on")[:width], [row[:width] for row in rows])
    near = [
        (n.relation, n.event_id, Status(n.fate), moment(n.created_ms), moment(n.delivered_ms))
        for n in life.neighbours
    ]
    neighbours: list[Block] = [
        Heading("Causal neighbours"),
        Table(("", "event", "fate", "created", "left"), near),
    ]
    return Document([Banner(Status(life.fate), life.event_id, lines), table, *neighbours * bool(near)], life)
