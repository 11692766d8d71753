"""The replay chart: traffic by route and the backlog, against the faults."""

from typing import Any

import altair as alt

from workbench.errors import InputError
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary
from workbench.scenario.durations import format_duration
from workbench.views.charts.figure import BLUE, FAINT, INK, Figure, figure, named
from workbench.views.charts.traffic import BACKLOGS, ROUTES, traffic
from workbench.views.document import BAD, GOOD, UNSURE
from workbench.views.sections import fault_label

_WIDTH = 740
_ROUTE_COLOURS = dict(zip(ROUTES, ("#56b4e9", "#e69f00", "#b5629a", "#5d3a9b", GOOD, "#e69f00"), strict=True))
_SPANS = {
    "fault": BAD,
    "recovery": GOOD,
    "not witnessed": UNSURE,
    "never recovered": FAINT,
    "none": "#dfe2e6",
}
_BACKGROUND_FAULTS = ("dark", "jitter")
_MAX_LANES = 12
_MAX_SPANS = 1_500
_CLOCK_FACE = "floor(time({0}) / 3600000) + ':' + utcFormat({0}, time({0}) % 1000 ? '%M:%S.%L' : '%M:%S')"


def _spans(run: Summary, end_ms: float) -> list[dict[str, Any]]:
    names = set(map(fault_label, run.faults))
    spans = []
    for fault in run.faults:
        lane = fault_label(fault) if len(names) <= _MAX_LANES else fault["kind"]
        ended_ms, recovery_ms = fault["observed_end_ms"], fault["recovery_ms"]
        if not fault["witnessed"]:
            parts = [("not witnessed", fault["requested_start_ms"], min(fault["requested_end_ms"], end_ms))]
        else:
            parts = [("fault", fault["observed_start_ms"], end_ms if ended_ms is None else ended_ms)]
            if ended_ms is not None and recovery_ms != 0:
                recovered = recovery_ms is not None
                parts.append(
                    ("recovery", ended_ms, ended_ms + recovery_ms)
                    if recovered
                    else ("never recovered", ended_ms, end_ms)
                )
        for state, start_ms, stop_ms in parts:
            if start_ms < end_ms:
                detail = f"{state}, {format_duration(stop_ms - start_ms)}: {fault['detail']}"
                shaded = fault["kind"] != "jitter" and state in ("fault", "recovery")
                spans.append(
                    {
                        "lane": lane,
                        "state": state,
                        "at": start_ms,
                        "to": stop_ms,
                        "detail": detail,
                        "shaded": shaded,
                    }
                )
    # Of very many windows, those that say the least are left out.
    return sorted(spans, key=lambda span: span["lane"].startswith(_BACKGROUND_FAULTS) and span["shaded"])[
        :_MAX_SPANS
    ]


def _focus(spans: list[dict[str, Any]], end_ms: float) -> tuple[float, float]:
    """Around the outages, if they would otherwise be a sliver."""
    outages = [span for span in spans if not span["lane"].startswith(_BACKGROUND_FAULTS)]
    first_ms = min((span["at"] for span in outages), default=0)
    last_ms = max((span["to"] for span in outages), default=end_ms)
    margin_ms = max(0.4 * (last_ms - first_ms), 1_000)
    if last_ms - first_ms > end_ms / 6 or end_ms < 120_000:
        return 0, end_ms
    return max(0, first_ms - margin_ms), min(end_ms, last_ms + margin_ms)


def _time(domain: Any, title: str | None = None) -> Any:
    axis = {"labelExpr": _CLOCK_FACE.format("datum.value"), "tickCount": 8, "labelFlush": True}
    return alt.X("at:T", title=title, scale={"type": "utc", "nice": False, **domain}, axis=axis)


def _series(fields: list[str], colours: list[str], x: Any, y: Any, curve: Any) -> Any:
    colour = alt.Color("series:N", scale={"domain": fields, "range": colours}, legend={"symbolOpacity": 1})
    folded = named("traffic").transform_fold(list(fields), as_=["series", "value"])
    area = folded.mark_area(interpolate=curve, opacity=0.65, clip=True).encode(x, y, colour)
    reader = (
        named("traffic")
        .transform_calculate(time=_CLOCK_FACE.format("datum.at"))
        .mark_rule(opacity=0.001, strokeWidth=6, clip=True)
        .encode(x, tooltip=["time:N", *(alt.Tooltip(f"{field}:Q", format=",") for field in fields)])
    )
    return alt.layer(area, reader)


def replay_chart(run: StoredRun, start_ms: int | None, stop_ms: int | None) -> Figure:
    summary = run.summary
    [(end_ms,)] = run.sql(
        "select greatest(coalesce(max(at_us), 0) / 1000 + 1, 1000) from raw.sightings"
    ).fetchall()
    if summary.status == "completed":
        end_ms = max(end_ms, summary.duration_ms or 0)
    spans = _spans(summary, end_ms)
    focus = _focus(spans, end_ms)
    if (start_ms, stop_ms) != (None, None):
        focus = (start_ms or 0, end_ms if stop_ms is None else min(stop_ms, end_ms))
        if focus[0] >= focus[1]:
            raise InputError(f"`start` must come before `end`, and before {format_duration(end_ms)}")
    rows = traffic(run, end_ms, focus)
    spans = spans or [{"lane": "faults", "state": "none", "at": 0, "to": end_ms, "detail": "no fault began"}]
    opening: Any = alt.Undefined if focus == (0, end_ms) else {"x": list(focus)}
    brush: Any = {"fill": BLUE, "fillOpacity": 0.12, "stroke": BLUE}
    zoom = alt.selection_interval(name="zoom", encodings=["x"], value=opening, mark=brush)
    x = _time({"domain": {"param": "zoom"}})
    shading: Any = (
        named("spans")
        .transform_filter("datum.shaded")
        .mark_rect(clip=True, color=alt.ExprRef(f"datum.state == 'fault' ? '{BAD}' : '{GOOD}'"), opacity=0.06)
        .encode(x, x2="to:T")
    )
    # A fault that lasts a moment would have no width.
    onsets = named("spans").transform_filter("datum.shaded && datum.state == 'fault'")
    shading += onsets.mark_rule(color=BAD, opacity=0.6, clip=True).encode(x)
    routes = [route for route in ROUTES if route == "normal" or any(row[route] for row in rows)]
    rate = alt.Y(
        "value:Q",
        title="events a second (root scale)",
        stack=None,
        scale={"type": "sqrt"},
        axis={"tickCount": 5},
    )
    level = alt.Y("value:Q", title="backlog, in events", stack=None, axis={"tickCount": 4, "tickMinStep": 1})
    panels = [
        (
            shading + _series(routes, [_ROUTE_COLOURS[route] for route in routes], x, rate, "step-after")
        ).properties(width=_WIDTH, height=170)
    ]
    if backlogs := [name for name in BACKLOGS if any(row[name] for row in rows)]:
        colours = [INK if name == BACKLOGS[1] else BLUE for name in backlogs]
        panels.append(
            (shading + _series(backlogs, colours, x, level, "linear")).properties(width=_WIDTH, height=120)
        )
    panels.append(_overview(spans, rows[-1]["at"], zoom))
    title = (
        "Replay: traffic by route, and the backlog"
        if backlogs
        else "Replay: traffic by route; nothing ever waited"
    )
    subtitle = (
        "Red is a fault, green its recovery. Drag across the bottom panel to zoom; click it to see all."
    )
    return figure(title, subtitle, panels, {"traffic": rows, "spans": spans})


def _overview(spans: list[dict[str, Any]], end_ms: float, zoom: Any) -> Any:
    lanes = list(dict.fromkeys(span["lane"] for span in spans))
    states = [state for state in _SPANS if any(span["state"] == state for span in spans)]
    lanes_chart = named("spans").encode(
        _time({"domainMin": 0, "domainMax": end_ms}, "the whole run (h:mm:ss)"),
        alt.Y(
            "lane:N",
            title=None,
            scale={"domain": lanes},
            axis={"ticks": False, "domain": False, "labelPadding": 8},
        ),
        alt.Color("state:N", scale={"domain": states, "range": [_SPANS[state] for state in states]}),
        tooltip=["lane:N", "detail:N"],
    )
    starts = lanes_chart.transform_filter("datum.state == 'fault'").mark_tick(size=11, thickness=2, opacity=1)
    bars = lanes_chart.mark_bar(height=11).encode(x2="to:T").add_params(zoom)
    return (bars + starts).properties(width=_WIDTH, height=max(2, len(lanes)) * 18)
