"""Hiding secrets in what a notebook's cells have printed, shown or raised."""

from collections.abc import Iterator
from typing import Any

from workbench.secrets.hiding import Secrets


def outputs_of(notebook: Any) -> Iterator[Any]:
    for cell in notebook.cells:
        yield from cell.get("outputs", ())


def hide_outputs(notebook: Any, secrets: Secrets) -> None:
    for output in outputs_of(notebook):
        for key in output.keys() & {"text", "evalue"}:
            output[key] = secrets.hide(output[key])
        if "traceback" in output:
            output.traceback = list(map(secrets.hide, output.traceback))
        for kind, shown in output.get("data", {}).items():
            if kind == "text/plain":
                output.data[kind] = secrets.hide(shown)
            elif kind not in ("image/png", "image/jpeg"):
                output.data[kind] = _hidden(shown, secrets)


def _hidden(shown: Any, secrets: Secrets) -> Any:
    """Only known values, because a shape could reach into the markup or the script around it."""
    if isinstance(shown, dict):
        return {key: _hidden(value, secrets) for key, value in shown.items()}
    if isinstance(shown, list):
        return [_hidden(value, secrets) for value in shown]
    return secrets.hide_in_message(shown) if isinstance(shown, str) else shown
