"""The panels of the charts over time."""

from typing import Any

import altair as alt

from workbench.explore.stored_run import StoredRun
from workbench.views.charts import traffic
from workbench.views.charts.figure import BLUE, DURATION, FAINT, ORANGE, Rows, duration_scale, named
from workbench.views.charts.timeline import CLOCK_FACE, Part, Timeline
from workbench.views.charts.traffic import BACKLOGS, ROUTES
from workbench.views.document import BAD, GOOD, UNSURE

_ROUTE_COLOURS = dict(zip(ROUTES, ("#56b4e9", ORANGE, UNSURE, "#7a5cc6", GOOD, ORANGE), strict=True))
_PERCENTILES = {"p50": BLUE, "p99": ORANGE, "max": FAINT}
_MOST_NODES = 16
_RATE: dict[str, Any] = {"stack": None, "scale": {"type": "sqrt"}, "axis": {"tickCount": 5}}


def _colour(field: str, colours: dict[str, str]) -> Any:
    scale = {"domain": list(colours), "range": list(colours.values())}
    return alt.Color(f"{field}:N", scale=scale, legend={"symbolOpacity": 1})


def _latency_axis(rows: Rows, fields: list[str], title: str) -> Any:
    values = [row[field] for row in rows for field in fields if row[field] is not None] or [1]
    scale, axis = duration_scale(min(values), max(values))
    return alt.Y("value:Q", title=title, scale=scale, axis=axis)


def _heartbeats(timeline: Timeline) -> Part:
    """In place of the replay panels, for an imported run."""
    rows = [
        row | {"series": name}
        for name in ("received", "ordered")
        for row in traffic.counter_rates(timeline.run, name)
    ]
    rate = alt.Y("rate:Q", title="events a second (root scale)", **_RATE)
    lines = named("rates").mark_line(clip=True, strokeWidth=1.5, interpolate="step-after")
    panels = [
        timeline.panel(
            lines.encode(timeline.x, rate, _colour("series", {"received": BLUE, "ordered": ORANGE})),
            height=170,
        )
    ]
    backlog = [{"at": row["at_ms"], "value": row["value"]} for row in traffic.gauge(timeline.run, "monitor")]
    if any(row["value"] for row in backlog):
        level = alt.Y("value:Q", title="rows in the monitor", axis={"tickCount": 4})
        area = named("backlog").mark_area(clip=True, color=BLUE, fillOpacity=0.65).encode(timeline.x, level)
        panels.append(timeline.panel(area, height=110))
    return Part(
        "Replay, from the harness's heartbeats: ordering should catch up after a fault",
        panels,
        {"rates": rows, "backlog": backlog},
    )


def replay(timeline: Timeline) -> Part:
    if timeline.run.summary.is_imported:
        return _heartbeats(timeline)
    rows = traffic.traffic(timeline.run, timeline.buckets())

    def areas(colours: dict[str, str], y: Any, curve: Any, height: int) -> Any:
        folded = named("traffic").transform_fold(list(colours), as_=["series", "value"])
        area = folded.mark_area(interpolate=curve, fillOpacity=0.65, opacity=1, clip=True).encode(
            timeline.x, y, _colour("series", colours)
        )
        tooltips = [alt.Tooltip(f"{field}:Q", format=",") for field in colours]
        return timeline.panel(area, timeline.reader("traffic", tooltips), height=height)

    routes = {
        name: hue
        for name, hue in _ROUTE_COLOURS.items()
        if name == "normal" or any(row[name] for row in rows)
    }
    backlogs = {
        name: hue for name, hue in zip(BACKLOGS, (BLUE, FAINT), strict=True) if any(row[name] for row in rows)
    }
    panels = [
        areas(routes, alt.Y("value:Q", title="events a second (root scale)", **_RATE), "step-after", 170)
    ]
    if not backlogs:
        return Part("Replay: traffic by route; nothing ever waited", panels, {"traffic": rows})
    level = alt.Y("value:Q", title="backlog, in events", stack=None, axis={"tickCount": 4, "tickMinStep": 1})
    panels.append(areas(backlogs, level, "linear", 110))
    return Part("Replay: the backlog should climb in a fault, and return to zero", panels, {"traffic": rows})


def latency(timeline: Timeline) -> Part | None:
    if timeline.run.summary.is_imported:
        return None
    rows = traffic.latencies(timeline.run, timeline.buckets())
    y = _latency_axis(rows, list(_PERCENTILES), "creation to egress (log scale)")
    folded = named("latency").transform_fold(list(reversed(_PERCENTILES)), as_=["series", "value"])
    lines = folded.mark_line(clip=True, strokeWidth=1.5).encode(
        timeline.x, y, _colour("series", _PERCENTILES), order="at:T"
    )
    tooltips = [alt.Tooltip(f"{name}:Q", format=",", title=f"{name}, ms") for name in _PERCENTILES]
    panel = timeline.panel(lines, timeline.reader("latency", tooltips), height=150)
    return Part(
        "Latency, by time of creation: it should fall back after each fault", [panel], {"latency": rows}
    )


def nodes(timeline: Timeline) -> Part | None:
    if timeline.run.summary.is_imported:
        return None
    count = int(timeline.run.summary.settings.get("nodes", 1))
    rows = traffic.node_cells(timeline.run, timeline.buckets(90, count), _MOST_NODES)
    names = sorted({row["node"] for row in rows})
    delays = [row["slowest"] for row in rows if row["slowest"] is not None] or [1]
    low, high = max(min(delays), 1), max(*delays, min(delays) * 2, 2)
    legend = {
        "title": "slowest event",
        "titleOrient": "left",
        "values": [low, (low * high) ** 0.5, high],
        "labelExpr": DURATION.format("datum.value"),
        "gradientThickness": 8,
        "gradientLength": 260,
    }
    shade = {"type": "log", "domain": [low, high], "clamp": True, "range": ["#cfe6f5", "#0b5a8f"]}
    lane = alt.Y(
        "node:N", title=None, scale={"domain": names, "padding": 0.15}, axis={"ticks": False, "domain": False}
    )
    cells = (
        named("nodes")
        .transform_calculate(
            time=CLOCK_FACE.format("datum.at"), middle="(time(datum.at) + time(datum.to)) / 2"
        )
        .encode(
            timeline.x,
            lane,
            tooltip=[
                "node:N",
                "time:N",
                "events:Q",
                alt.Tooltip("slowest:Q", title="slowest, ms"),
                alt.Tooltip("missing:Q", title="never left"),
            ],
        )
    )
    heat = cells.mark_rect(clip=True, aria=False).encode(
        alt.Color("slowest:Q", scale=shade, legend=legend), x2="to:T"
    )
    marks = cells.transform_filter("datum.missing > 0").mark_point(
        shape="diamond",
        filled=True,
        clip=True,
        size=45,
        opacity=1,
        color=BAD,
        stroke="white",
        strokeWidth=0.6,
    )
    panel = timeline.panel(
        heat, marks.encode(timeline.x_of("middle")), height=max(2, len(names)) * 18, shaded=False
    )
    which = f", the worst {len(names)} of {count:,}" if count > _MOST_NODES else ""
    return Part(
        f"Nodes{which}: dark is slow, a gap is silence, and a diamond marks events that never left",
        [panel],
        {"nodes": rows},
    )


def overlay(timeline: Timeline, other: StoredRun) -> Part:
    buckets = timeline.buckets()
    runs = {
        f"{side}: {run.folder.name.partition('Z-')[2] or run.folder.name}, {run.verdict}": run
        for side, run in (("A", timeline.run), ("B", other))
    }
    rates = [row | {"run": name} for name, run in runs.items() for row in traffic.output_rates(run, buckets)]
    delays = [row | {"run": name} for name, run in runs.items() for row in traffic.latencies(run, buckets)]
    colours = dict(zip(runs, (BLUE, ORANGE), strict=True))
    # A is drawn wider, so that it still shows where B lies exactly on it.
    width = alt.StrokeWidth("run:O", scale={"domain": list(runs), "range": [3.5, 1.5]}, legend=None)
    colour = _colour("run", colours)
    rate = (
        named("rates")
        .mark_line(clip=True, interpolate="step-after")
        .encode(timeline.x, alt.Y("rate:Q", title="events out a second (root scale)", **_RATE), colour, width)
    )
    delay = (
        named("delays")
        .transform_calculate(value="datum.p99")
        .mark_line(clip=True)
        .encode(
            timeline.x,
            _latency_axis(delays, ["p99"], "p99 latency (log scale)"),
            colour.copy().legend(None),
            width,
        )
    )
    panels = [timeline.panel(rate, height=170), *[timeline.panel(delay, height=150)] * bool(delays)]
    return Part(
        "Two runs overlaid, against A's faults: look for where B parts from A",
        panels,
        {"rates": rates, "delays": delays},
    )
