"""An executed notebook as one HTML file that needs no network."""

import copy
import json
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import vl_convert
from nbconvert import HTMLExporter

from workbench.views.vega import VEGA_LITE_MIME, VEGA_LITE_VERSION


@cache
def chart_script() -> str:
    bundle: str = vl_convert.javascript_bundle(vl_version=VEGA_LITE_VERSION)  # type: ignore[call-arg]
    return bundle.replace("</script", r"<\/script")


def page(notebook: Any) -> str:
    """Prose and outputs, without the code. Charts are live, and fall back to their pictures."""
    notebook = copy.deepcopy(notebook)
    notebook.metadata.pop("widgets", None)
    notebook.cells = [cell for cell in notebook.cells if "papermill-error-cell-tag" not in cell.metadata.tags]
    has_charts = False
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if VEGA_LITE_MIME in (data := output.get("data", {})):
                output.data, has_charts = {"text/html": _chart(data)}, True
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
        embed_images=True,
    )
    body, _ = exporter.from_notebook_node(notebook)
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(_title(notebook)), body=body, vega=chart_script() if has_charts else ""
    )


def _chart(data: dict[str, Any]) -> str:
    picture = (
        f'<img alt="chart" src="data:image/png;base64,{escape(data["image/png"])}">'
        if "image/png" in data
        else ""
    )
    specification = json.dumps(data[VEGA_LITE_MIME]).replace("<", r"\u003c")
    return f'<div class="chart"><script type="application/json">{specification}</script>{picture}</div>'


def _title(notebook: Any) -> str:
    lines = (
        line for cell in notebook.cells if cell.cell_type == "markdown" for line in cell.source.splitlines()
    )
    return next((line.lstrip("# ") for line in lines if line.startswith("#")), "fault-workbench report")
