"""The verdict chart: a bar for each check, split into what was fine and what was found."""

from collections import Counter
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

import altair as alt

from workbench.judge.results import CheckResult, Summary
from workbench.views.charts.figure import FAINT, INK, Figure, figure, named
from workbench.views.document import BAD, CAUTION, TONES, UNSURE
from workbench.views.sections import tally

_BAR_WIDTH = 190
# Room for "not applicable" in bold, even in a fallback font as wide as DejaVu Sans.
_STATUS_WIDTH = 108
_ROW_HEIGHT = 23
# One violation in a million still has to be seen.
_LEAST_SHARE = 0.025
# More checks than this that do not apply, all for one reason, share a row.
_ALIKE_LISTED = 3
_PARTS = {"violated": BAD, "in doubt": UNSURE, "excused": CAUTION, "fine": "#a9dccb"}


def _segments(check: CheckResult) -> Iterator[dict[str, Any]]:
    found = [check.violations, check.doubts, check.excused]
    counts = [*found, check.examined - sum(found)]
    widths = [max(count / check.examined, _LEAST_SHARE) if count else 0 for count in counts]
    start = 0.0
    for part, count, width in zip(_PARTS, counts, widths, strict=True):
        end = start + width / sum(widths)
        if count:
            yield {
                "check": check.name,
                "claim": check.claim,
                "part": part,
                "rows": count,
                "from": start,
                "to": end,
            }
        start = end


def _examined(check: CheckResult) -> str:
    """The noun is plural whatever the count, so the count follows it, and must not be cut off."""
    return f"{shorten(check.examines, 30, placeholder='…')}: {check.examined:,}"


def _listed(checks: list[CheckResult]) -> list[CheckResult]:
    reasons = Counter(check.note for check in checks if check.status == "not_applicable")
    shared = {note: count for note, count in reasons.items() if count > _ALIKE_LISTED}
    listed = [check for check in checks if check.status != "not_applicable" or check.note not in shared]
    for note, count in shared.items():
        names = [check.name for check in checks if check.note == note]
        label, claim = f"{names[0]} and {count - 1} more", ", ".join(names)
        listed.append(CheckResult(name=label, status="not_applicable", claim=claim, examines="", note=note))
    return listed


def verdict_chart(run: Summary) -> Figure:
    listed = _listed(run.checks)
    checks = [
        {
            "check": check.name,
            "claim": check.claim,
            "status": check.status.replace("_", " "),
            "colour": TONES[check.status],
            "examined": _examined(check) if check.examined else "",
            "findings": tally(check) if check.examined else "",
            "why not": "" if check.examined else check.note,
        }
        for check in listed
    ]
    segments = [segment for check in run.checks if check.examined for segment in _segments(check)]
    row = alt.Y("check:N", scale={"domain": [check.name for check in listed]}, title=None).axis(
        domain=False, ticks=False, labelPadding=_STATUS_WIDTH + 8, labelColor=INK
    )
    part = alt.selection_point(name="part", fields=["part"], bind="legend")
    bars = (
        named("segments")
        .mark_bar(height=13)
        .encode(
            alt.X("from:Q", scale={"domain": [0, 1]}, axis=None),
            alt.X2("to:Q"),
            row,
            alt.Color("part:N", scale={"domain": list(_PARTS), "range": list(_PARTS.values())}),
            opacity=alt.when(part).then(alt.value(1)).otherwise(alt.value(0.15)),
            tooltip=["claim:N", "part:N", alt.Tooltip("rows:Q", format=",")],
        )
        .add_params(part)
    )

    def column(field: str, x: int, limit: int, **look: Any) -> Any:
        """A limit of 0 never cuts the text short."""
        mark = named("checks").mark_text(align="left", x=x, limit=limit, **look)
        return mark.encode(row, text=f"{field}:N", tooltip=["claim:N", "status:N"])

    panel = alt.layer(
        bars,
        column("status", -_STATUS_WIDTH, 0, fontWeight="bold", color=alt.ExprRef("datum.colour")),
        column("why not", 0, 600, color=FAINT, fontStyle="italic"),
        column("examined", _BAR_WIDTH + 12, 236, color=FAINT),
        column("findings", _BAR_WIDTH + 250, 240, color=INK),
    ).properties(width=_BAR_WIDTH, height=_ROW_HEIGHT * len(checks))
    subtitle = (
        "Each bar is all that a check examined. Hover for its claim; click the legend to pick out a kind."
    )
    if run.is_imported:
        subtitle = "These checks read the npm harness's own counters. Hover over a bar for its claim."
    return figure(f"Verdict: {run.verdict}", subtitle, [panel], {"checks": checks, "segments": segments})
