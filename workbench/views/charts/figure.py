"""What the charts share: one look, and a notebook output that shows everywhere."""

from base64 import b64encode
from typing import Any

import altair as alt
import vl_convert

from workbench.views.vega import VEGA_LITE_MIME, VEGA_LITE_SCHEMA, VEGA_LITE_VERSION

# Text takes the colour of the page, and the rest are mid-tones, so that one theme serves light and dark.
INK, FAINT, BLUE, ORANGE = "currentColor", "#787f89", "#1f83c4", "#e69f00"
Rows = list[dict[str, Any]]
Spec = dict[str, Any]

_CONFIG = {
    "background": "white",
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "subtitleColor": FAINT,
        "subtitleFontSize": 12,
        "offset": 10,
    },
    "axis": {
        "labelColor": INK,
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": FAINT,
        "gridColor": "#888",
        "gridOpacity": 0.16,
        "domainColor": "#999",
        "tickColor": "#999",
        "labelLimit": 220,
    },
    "legend": {
        "orient": "top",
        "title": None,
        "titleColor": FAINT,
        "titleFontWeight": "normal",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 380,
        "offset": 6,
    },
    "text": {"fontSize": 12, "color": INK},
}
# A Vega expression for a number of milliseconds.
DURATION = (
    "{0} < 1000 ? format({0}, '.3~r') + ' ms' : {0} < 60000 ? format({0} / 1000, '.3~r') + ' s'"
    " : {0} < 3600000 ? format({0} / 60000, '.3~r') + ' min' : format({0} / 3600000, '.3~r') + ' h'"
)


class Figure(alt.VConcatChart):
    """Altair's default output needs a CDN. This one is live in JupyterLab and a picture on GitHub."""

    def live(self) -> dict[str, Any]:
        """As a notebook's output, without the picture."""
        page = {"background": "transparent", "usermeta": {"embedOptions": {"renderer": "svg"}}}
        return {
            VEGA_LITE_MIME: {**self.to_dict(validate=False), "$schema": VEGA_LITE_SCHEMA, **page},
            "text/plain": f"<chart: {self.title['text']}>",
        }

    def _repr_mimebundle_(self, *_args: Any, **_options: Any) -> Any:
        output = self.live()
        on_white = output[VEGA_LITE_MIME] | {"background": "white"}
        picture = vl_convert.vegalite_to_png(on_white, vl_version=VEGA_LITE_VERSION, scale=1)
        return output | {"image/png": b64encode(picture).decode()}


def figure(title: str, subtitle: str, panels: list[Any], datasets: dict[str, Rows]) -> Figure:
    """Panels name their data with `named`, so that rows are stored once."""
    with alt.utils.schemapi.debug_mode(False):
        chart = alt.vconcat(*panels)
        return Figure(
            vconcat=chart.vconcat,
            data=chart.data,
            params=chart.params,
            title={"text": title, "subtitle": subtitle},
            datasets=datasets,
            config=_CONFIG,
            spacing=14,
            resolve={"scale": {"color": "independent"}},
        )


def named(dataset: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(dataset))


def remark(title: str, words: str) -> Figure:
    """In place of a chart that has nothing to show."""
    note = named("remark").mark_text(align="left", x=0, color=FAINT).encode(text="words:N")
    return figure(title, "", [note.properties(width=400, height=30)], {"remark": [{"words": words}]})


def duration_scale(low_ms: float, high_ms: float) -> tuple[Spec, Spec]:
    """A logarithmic scale of milliseconds, and an axis with round labels."""
    seconds = (
        0.001,
        0.003,
        0.01,
        0.03,
        0.1,
        0.3,
        1,
        3,
        10,
        30,
        60,
        120,
        300,
        600,
        1_800,
        3_600,
        10_800,
        36_000,
        86_400,
    )
    ticks = [round(second * 1_000) for second in seconds]
    first = max((tick for tick in ticks if tick <= low_ms), default=1)
    last = max(high_ms * 1.2, first * 3.5)
    shown = [tick for tick in ticks if first <= tick <= last]
    axis = {"values": shown[:: len(shown) // 7 + 1], "labelExpr": DURATION.format("datum.value")}
    return {"type": "log", "domain": [first * 0.8, last], "nice": False, "clamp": True}, axis
