"""The frame of the charts over time: the faults behind each panel, and the brush that links the panels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import altair as alt

from workbench.errors import InputError
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary, fault_label
from workbench.scenario.durations import format_duration, parse_duration
from workbench.views.charts.buckets import Buckets
from workbench.views.charts.figure import BLUE, FAINT, Figure, Rows, figure, named, remark
from workbench.views.document import BAD, GOOD, UNSURE

WIDTH = 740
CLOCK_FACE = "floor(time({0}) / 3600000) + ':' + utcFormat({0}, time({0}) % 1000 ? '%M:%S.%L' : '%M:%S')"
_SPANS = {"fault": BAD, "recovery": GOOD, "not witnessed": UNSURE, "never recovered": FAINT, "none": "#8884"}
_BACKGROUND_FAULTS = ("dark", "jitter")
_IN_SECONDS_UP_TO_MS = 120_000
_MAX_LANES = 12
_MAX_SPANS = 1_500
_HOW = "Red is a fault, green its recovery. Drag across the bottom panel to zoom; click it to see all."


class Part(NamedTuple):
    title: str
    panels: list[Any]
    datasets: dict[str, Rows]


class Timeline:
    def __init__(self, run: StoredRun, start: str | None, end: str | None) -> None:
        self.run, summary = run, run.summary
        [(end_ms,)] = run.sql(
            "select greatest(max(at_ms), 1000) from gauges"
            if summary.is_imported
            else "select greatest(coalesce(max(at_us), 0) / 1000 + 1, 1000) from raw.sightings"
        ).fetchall()
        self._end_ms = end_ms = (
            max(end_ms, summary.duration_ms or 0) if summary.status == "completed" else end_ms
        )
        self._spans = _spans(summary, end_ms)
        self._focus = _focus(self._spans, end_ms)
        if (start, end) != (None, None):
            self._focus = (
                parse_duration(start or 0),
                end_ms if end is None else min(parse_duration(end), end_ms),
            )
            if self._focus[0] >= self._focus[1]:
                raise InputError(f"`start` must come before `end`, and before {format_duration(end_ms)}")
        self._last_ms = self.buckets().starts()[-1]
        self.x = self.x_of("at")

    def x_of(self, field: str) -> Any:
        return _time({"domain": {"param": "zoom"}}, self._last_ms, field=field)

    def buckets(self, count: int = 300, lanes: int = 1) -> Buckets:
        return Buckets.over(self._end_ms, self._focus, self.run.counts.get("generated", 0) / lanes, count)

    def panel(self, *layers: Any, height: int, shaded: bool = True) -> Any:
        colour = alt.ExprRef(f"datum.state == 'fault' ? '{BAD}' : '{GOOD}'")
        spans = named("spans").transform_filter("datum.shaded").encode(self.x)
        shading = spans.mark_rect(clip=True, color=colour, fillOpacity=0.09).encode(x2="to:T")
        # A fault that lasts a moment would have no width.
        onsets = spans.transform_filter("datum.state == 'fault'").mark_rule(
            color=BAD, strokeOpacity=0.6, clip=True
        )
        # With no brush, each panel takes its range from its data. This gives them all the same one.
        ends = named("ends").mark_rule(color="transparent", aria=False, clip=True).encode(self.x)
        return alt.layer(ends, *[shading] * shaded, *layers, onsets).properties(width=WIDTH, height=height)

    def reader(self, dataset: str, tooltips: list[Any]) -> Any:
        """Invisible rules that show a bucket's numbers."""
        timed = named(dataset).transform_calculate(time=CLOCK_FACE.format("datum.at"))
        return timed.mark_rule(color="transparent", aria=False, strokeWidth=6, clip=True).encode(
            self.x, tooltip=["time:N", *tooltips]
        )

    def figure(self, *makers: Callable[["Timeline"], Part | None]) -> Figure:
        if self.run.summary.settings.get("subject") == "inspection":
            return remark("Traffic", "This drill only read the broker, and sent nothing.")
        if self.run.summary.is_imported and not self.run.rows("from gauges limit 1"):
            return remark("Traffic", "Its files have no heartbeats.")
        with alt.utils.schemapi.debug_mode(False):
            parts = [part for make in makers if (part := make(self))]
            if not parts:
                return remark("Latency and nodes", "An imported run has no record of each event.")
            for part in parts[1:]:
                part.panels[0] = part.panels[0].properties(
                    title={"text": part.title, "offset": 6, "frame": "group", "fontSize": 14}
                )
            none = {
                "lane": "faults",
                "state": "none",
                "at": 0,
                "to": self._end_ms,
                "detail": "no fault began",
            }
            spans = self._spans or [none]
            opening: Any = alt.Undefined if self._focus == (0, self._end_ms) else {"x": list(self._focus)}
            brush: Any = {"fill": BLUE, "fillOpacity": 0.12, "stroke": BLUE}
            zoom = alt.selection_interval(name="zoom", encodings=["x"], value=opening, mark=brush)
            panels = [
                *(panel for part in parts for panel in part.panels),
                _overview(spans, self._last_ms, zoom),
            ]
        datasets = {name: rows for part in parts for name, rows in part.datasets.items()}
        return figure(
            parts[0].title,
            _HOW.replace(", green its recovery", "") if self.run.summary.is_imported else _HOW,
            panels,
            datasets | {"spans": spans, "ends": [{"at": 0}, {"at": self._last_ms}]},
        )


def _spans(run: Summary, end_ms: float) -> list[dict[str, Any]]:
    names = set(map(fault_label, run.faults))
    spans = []
    for fault in run.faults:
        lane = fault_label(fault) if len(names) <= _MAX_LANES else fault["kind"]
        ended_ms, recovery_ms = fault["observed_end_ms"], fault["recovery_ms"]
        if run.is_imported and fault["witnessed"]:
            # The harness measures no recovery, and often counts a fault without noting when it was on.
            times = "requested" if ended_ms is None else "observed"
            parts = [("fault", fault[f"{times}_start_ms"], fault[f"{times}_end_ms"])]
        elif not fault["witnessed"]:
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


def _time(domain: Any, end_ms: float, title: str | None = None, field: str = "at") -> Any:
    face = CLOCK_FACE
    if end_ms <= _IN_SECONDS_UP_TO_MS:
        face = "time({0}) / 1000 + ' s'"
    elif title:
        title += " (h:mm:ss)"
    axis = {"labelExpr": face.format("datum.value"), "tickCount": 8, "labelFlush": True}
    return alt.X(f"{field}:T", title=title, scale={"type": "utc", "nice": False, **domain}, axis=axis)


def _overview(spans: list[dict[str, Any]], end_ms: float, zoom: Any) -> Any:
    lanes = list(dict.fromkeys(span["lane"] for span in spans))
    states = [state for state in _SPANS if any(span["state"] == state for span in spans)]
    lanes_chart = named("spans").encode(
        _time({"domainMin": 0, "domainMax": end_ms}, end_ms, "the whole run"),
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
    return (bars + starts).properties(width=WIDTH, height=max(2, len(lanes)) * 18)
