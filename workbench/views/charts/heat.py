"""The heat map of a sweep. Its axes are whatever the sweep varied."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import altair as alt

from workbench.explore.causes import cause_of
from workbench.search.sweeps.store import Result, SweepPlan
from workbench.views.charts.figure import Figure, figure, named, remark

_MOST_COLUMNS = 50
_MOST_ROWS = 60


class _Layout(NamedTuple):
    title: str
    x_title: str | None
    y_title: str | None
    # The cells, as (x, y), that a run counts in.
    cells: Callable[[Result], Iterable[tuple[str, str]]]


def _fault_pairs(result: Result) -> Iterator[tuple[str, str]]:
    faults = result.summary.faults
    yield from ((fault["kind"], fault["kind"]) for fault in faults)
    for a, b in combinations(faults, 2):
        overlap = (
            a["requested_start_ms"] < b["requested_end_ms"]
            and b["requested_start_ms"] < a["requested_end_ms"]
        )
        if overlap:
            yield min(a["kind"], b["kind"]), max(a["kind"], b["kind"])


def _layout(plan: SweepPlan) -> _Layout:
    keys, seeds = list(plan.cells[0]), plan.seeds
    rank = {seed: index for index, seed in enumerate(seeds)}

    def span(seed: int, size: int) -> str:
        first = rank[seed] // size * size
        last = seeds[min(first + size, len(seeds)) - 1]
        return str(last) if seeds[first] == last else f"{seeds[first]} to {last}"

    if plan.random_faults:
        title = "Faults that overlapped: look for a dark pair. The diagonal is every run with that fault"
        return _Layout(title, None, None, _fault_pairs)
    if len(keys) > 1:

        def point(result: Result) -> list[tuple[str, str]]:
            first, *rest = plan.cells[result.cell].values()
            return [(first, ", ".join(rest))]

        return _Layout(
            "The grid: look for the settings at which runs begin to fail", keys[0], ", ".join(keys[1:]), point
        )
    if keys:
        size = -(-len(seeds) // _MOST_COLUMNS)
        title = "Settings by seed: a dark row is a setting that fails, and a dark column is a hard seed"
        return _Layout(title, "seed", keys[0], lambda r: [(span(r.seed, size), plan.cells[r.cell][keys[0]])])
    size = -(-len(seeds) // (25 * _MOST_ROWS))
    return _Layout(
        "Seeds: each dark cell holds a run that did not pass",
        "place in its row",
        "seeds",
        lambda r: [(str(rank[r.seed] // size % 25 + 1), span(r.seed, 25 * size))],
    )


def heat_map(plan: SweepPlan, results: list[Result]) -> Figure:
    if not results:
        return remark("Sweep", "No run has ended.")
    layout = _layout(plan)
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        for cell in dict.fromkeys(layout.cells(result)):
            groups[cell].append(result)
    rows = []
    for (x, y), members in groups.items():
        failed = [member for member in members if not member.summary.passed]
        rows.append(
            {
                "x": x,
                "y": y,
                "share": len(failed) / len(members),
                "did not pass": f"{len(failed)}/{len(members)}",
                "first seed that failed": str(failed[0].seed) if failed else "none",
                "cause": cause_of(failed[0].summary) if failed else "none",
            }
        )
    order: Any = sorted if plan.random_faults else list
    columns, lanes = (order(dict.fromkeys(row[axis] for row in rows)) for axis in "xy")
    is_roomy = len(columns) <= 12
    slant = 0 if max(map(len, columns)) <= (9 if is_roomy else 2) else -35 if is_roomy else -90
    plain = {"ticks": False, "domain": False, "labelPadding": 6}
    cells = named("cells").encode(
        alt.X(
            "x:N",
            title=layout.x_title,
            scale={"domain": columns, "padding": 0.08},
            axis=plain | {"labelAngle": slant},
        ),
        alt.Y("y:N", title=layout.y_title, scale={"domain": lanes, "padding": 0.08}, axis=plain),
        tooltip=["did not pass:N", "first seed that failed:N", "cause:N"],
    )
    # One failure in a thousand must not look like none.
    shade = {"domain": [0, 1e-9, 1], "range": ["#cfe9e0", "#fbd3b0", "#8f2d00"]}
    legend = {
        "title": "runs that did not pass",
        "titleOrient": "left",
        "format": ".0%",
        "gradientThickness": 8,
        "values": [0, 0.5, 1],
    }
    layers = [cells.mark_rect(cornerRadius=2).encode(alt.Color("share:Q", scale=shade, legend=legend))]
    if is_roomy:
        ink = alt.ExprRef("datum.share > 0.45 ? 'white' : 'black'")
        layers.append(cells.mark_text(color=ink).encode(text="did not pass:N"))
    cell_width = 76 if is_roomy else max(14, min(28, 720 // len(columns)))
    panel = alt.layer(*layers).properties(
        width=cell_width * len(columns), height=(30 if len(lanes) <= 12 else 16) * len(lanes)
    )
    return figure(
        layout.title,
        "Green means that every run passed. Hover for a seed and its cause.",
        [panel],
        {"cells": rows},
    )
