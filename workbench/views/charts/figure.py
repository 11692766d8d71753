"""What the charts share: one look, and a notebook output that shows everywhere."""

from base64 import b64encode
from typing import Any

import altair as alt
import vl_convert

from workbench.views.vega import VEGA_LITE_MIME, VEGA_LITE_SCHEMA, VEGA_LITE_VERSION

INK, FAINT, BLUE = "#1f2328", "#5b616b", "#0072b2"
_CONFIG = {
    "background": "white",
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 15,
        "subtitleColor": FAINT,
        "subtitleFontSize": 12,
        "offset": 10,
    },
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": FAINT,
        "gridColor": "#eceef1",
        "domainColor": "#c4c8ce",
        "tickColor": "#c4c8ce",
        "labelLimit": 220,
    },
    "legend": {"orient": "top", "title": None, "labelFontSize": 12, "labelLimit": 260, "offset": 6},
    "text": {"fontSize": 12},
}


class Figure(alt.VConcatChart):
    """Altair's default output needs a CDN. This one is live in JupyterLab and a picture on GitHub."""

    def _repr_mimebundle_(self, *_args: Any, **_options: Any) -> Any:
        specification = {**self.to_dict(validate=False), "$schema": VEGA_LITE_SCHEMA}
        picture = vl_convert.vegalite_to_png(specification, vl_version=VEGA_LITE_VERSION, scale=1.5)
        return {
            VEGA_LITE_MIME: specification,
            "image/png": b64encode(picture).decode(),
            "text/plain": f"<chart: {self.title['text']}>",
        }


def figure(title: str, subtitle: str, panels: list[Any], datasets: dict[str, list[dict[str, Any]]]) -> Figure:
    """Panels name their data with `named`, so that rows are stored once."""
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
