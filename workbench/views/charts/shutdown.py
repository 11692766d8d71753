"""The shutdown chart: the phases on a timeline, beside the work that was pending in each."""

from typing import Any

import altair as alt

from workbench.judge.results import Summary
from workbench.scenario.durations import format_duration
from workbench.views.charts.figure import BLUE, FAINT, INK, Figure, figure, named, remark
from workbench.views.document import BAD, CAUTION, GOOD, UNSURE

_OUTCOMES = {
    "completed": GOOD,
    "left work": CAUTION,
    "timed_out": BAD,
    "failed": "#c2185b",
    "running": UNSURE,
}
_ROW_HEIGHT = 25
_HOW = "Each phase starts when the one above it ends. Scroll to zoom."


def _rows(run: Summary) -> list[dict[str, Any]]:
    phases = [phase for phase in run.shutdown.phases if phase.name != "running"]
    rows = []
    for phase in phases:
        end_ms = phase.start_ms if phase.end_ms is None else phase.end_ms
        took = "never ended" if phase.end_ms is None else format_duration(end_ms - phase.start_ms)
        before, after = phase.pending_at_start, phase.pending_at_end
        rows.append(
            {
                "phase": phase.name,
                "outcome": "left work"
                if phase.outcome == "completed" and phase.unfinished
                else phase.outcome,
                "from": (phase.start_ms - phases[0].start_ms) / 1_000,
                "to": (end_ms - phases[0].start_ms) / 1_000,
                "took": took + {"timed_out": ", timed out", "failed": ", raised"}.get(phase.outcome, ""),
                "at start": before,
                "at end": after,
                "most": max(before or 0, after or 0),
                "pending": "not recorded"
                if before is None
                else f"{before:,}"
                if after in (None, before)
                else f"{before:,} to {after:,}",
            }
        )
    return rows


def shutdown_chart(run: Summary) -> Figure:
    rows = _rows(run)
    if not rows:
        return remark(
            "Shutdown phases",
            "Its files record none." if run.is_imported else "The run was cut off before its shutdown began.",
        )
    height, names = _ROW_HEIGHT * len(rows), [row["phase"] for row in rows]
    outcomes = [outcome for outcome in _OUTCOMES if any(row["outcome"] == outcome for row in rows)]
    tooltip = ["phase:N", "outcome:N", "took:N", "at start:Q", "at end:Q"]
    phases = named("phases").encode(tooltip=tooltip)

    def lane(axis: Any) -> Any:
        return alt.Y(
            "phase:N", title=None, scale={"domain": names, "type": "band", "padding": 0.2}, axis=axis
        )

    # The room on the right is for the labels.
    seconds = {"domain": [0, max(rows[-1]["to"], 0.001) * 1.3], "nice": False}
    when = phases.encode(
        alt.X("to:Q", title="seconds since the load ended", scale=seconds, axis={"tickCount": 6}),
        lane({"ticks": False, "domain": False, "labelPadding": 10, "labelColor": INK}),
    )
    colour = alt.Color(
        "outcome:N", scale={"domain": outcomes, "range": [_OUTCOMES[name] for name in outcomes]}
    )
    timeline = alt.layer(
        when.mark_bar(height=14, clip=True)
        .encode(colour, x2="from:Q")
        .add_params(alt.selection_interval(name="zoom", encodings=["x"], bind="scales")),
        when.mark_tick(size=14, thickness=3, clip=True, opacity=1).encode(colour),
        when.mark_text(align="left", dx=7, color=FAINT, clip=True).encode(text="took:N"),
    ).properties(width=430, height=height)

    if run.is_imported:  # The harness does not record what was pending.
        return figure("Shutdown phases, as the harness logged them", _HOW, [timeline], {"phases": rows})

    events = {"domain": [0, max(1, *(row["most"] for row in rows)) * 1.7], "nice": False}
    axis = {"tickCount": 4, "tickMinStep": 1, "format": ",d"}
    pending = alt.layer(
        phases.transform_fold(["at start", "at end"], as_=["when", "events"])
        .mark_bar()
        .encode(
            alt.X("events:Q", title="events pending", scale=events, axis=axis),
            lane(None),
            alt.YOffset("when:N", sort=["at start", "at end"]),
            alt.Color("when:N", scale={"domain": ["at start", "at end"], "range": ["#a6cee8", BLUE]}),
        ),
        phases.mark_text(align="left", dx=7, color=FAINT).encode(lane(None), x="most:Q", text="pending:N"),
    ).properties(width=260, height=height)
    panel = alt.hconcat(timeline, pending, spacing=24).resolve_scale(color="independent")
    return figure("Shutdown phases: pending work should reach zero", _HOW, [panel], {"phases": rows})
