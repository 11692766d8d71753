"""The recovery chart: for each fault, the time from its end until the work that it held up had moved on."""

from typing import Any

import altair as alt

from workbench.judge.results import Summary, fault_label
from workbench.scenario.durations import format_duration
from workbench.views.charts.figure import DURATION, FAINT, INK, Figure, figure, named, remark
from workbench.views.document import BAD, GOOD, UNSURE

_TITLE = "Recovery: work should resume soon after each fault"
_MOST_ROWS = 24


def _row(label: str, windows: list[dict[str, Any]], limit_ms: float) -> dict[str, Any]:
    times = [fault["recovery_ms"] for fault in windows if fault["recovery_ms"] is not None]
    never = sum(fault["witnessed"] and fault["recovery_ms"] is None for fault in windows)
    unseen = sum(not fault["witnessed"] for fault in windows)
    several = f" ({{}} of {len(windows)} windows)" if len(windows) > 1 else ""
    words = [format_duration(max(times)) if max(times) else "at once"] if times else []
    words += [f"the slowest of {len(times)}"] * (len(times) > 1)
    words += ["never recovered" + several.format(never)] * bool(never) + [
        "not witnessed" + several.format(unseen)
    ] * bool(unseen)
    slowest_ms = max(times, default=0)
    colour = BAD if never or slowest_ms > limit_ms else UNSURE if unseen else GOOD
    return {
        "fault": label,
        "ms": slowest_ms,
        "words": ", ".join(words),
        "colour": colour,
        "rank": (bool(never), slowest_ms),
    }


def recovery_chart(run: Summary) -> Figure:
    series: dict[str, list[dict[str, Any]]] = {}
    for fault in run.faults:
        series.setdefault(fault_label(fault), []).append(fault)
    if run.is_imported:
        return remark("Recovery", "The npm harness does not measure recovery.")
    if not series:
        return remark(_TITLE, "The scenario has no faults.")
    limit_ms = float(run.settings.get("contract.recover_within_ms", "inf"))
    rows = [_row(label, windows, limit_ms) for label, windows in series.items()]
    rows = sorted(rows, key=lambda row: row.pop("rank"), reverse=True)[:_MOST_ROWS]
    longest_ms = max(1_000, *(row["ms"] for row in rows))
    limits: list[dict[str, Any]] = (
        [{"ms": limit_ms, "words": "the contract"}] if limit_ms <= 4 * longest_ms else []
    )
    scale = {"domain": [0, 1.5 * max([longest_ms, *(row["ms"] for row in limits)])], "nice": False}
    axis = {
        "labelExpr": "datum.value ? datum.value / 1000 + ' s' : 0"
        if longest_ms < 1e6
        else DURATION.format("datum.value"),
        "tickCount": 6,
    }
    x = alt.X("ms:Q", title="from the fault's end until its work had moved on", scale=scale, axis=axis)
    lane = alt.Y(
        "fault:N",
        title=None,
        scale={"domain": [row["fault"] for row in rows]},
        axis={"ticks": False, "domain": False, "labelPadding": 8},
    )
    faults, colour = named("faults").encode(x, lane), alt.ExprRef("datum.colour")
    panel = alt.layer(
        faults.mark_bar(height=13, color=colour),
        faults.mark_tick(size=13, thickness=3, color=colour, opacity=1),
        faults.mark_text(align="left", dx=8, color=INK).encode(text="words:N"),
        named("limits").mark_rule(strokeDash=[4, 3], color=FAINT).encode(x),
        named("limits").mark_text(y=-6, color=FAINT).encode(x, text="words:N"),
    ).properties(width=620, height=24 * len(rows))
    subtitle = (
        f"The slowest {len(rows)} of {len(series)} faults."
        if len(series) > len(rows)
        else "A fault that overlaps another may have to wait for that one to end."
    )
    return figure(_TITLE, subtitle, [panel], {"faults": rows, "limits": limits})
