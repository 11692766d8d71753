"""Small pieces that the panels share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets

from workbench.errors import InputError
from workbench.views.document import Banner, Block, Document, Status


def html(*blocks: Block) -> str:
    return Document(blocks)._repr_html_()


def page() -> Any:
    """For a document, with the look that it has in a cell's output."""
    return widgets.HTML(layout={"width": "100%", "overflow": "auto"}).add_class("workbench-page")


def button(label: str, action: Callable[[], object], **look: Any) -> Any:
    made = widgets.Button(description=label, layout={"width": "auto", "flex": "none"}, **look)
    made.on_click(lambda _: action())
    return made


def field(kind: Any, label: str, width: int, **more: Any) -> Any:
    return kind(
        description=label, layout={"width": f"{width}px"}, style={"description_width": "64px"}, **more
    )


def row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def show(widget: Any, visible: object) -> None:
    widget.layout.display = None if visible else "none"


def on_change(widget: Any, action: Callable[[], object]) -> None:
    widget.observe(lambda _: action(), "value")


def offer(chooser: Any, options: list[tuple[str, Any]], value: Any = None) -> None:
    """Replace the options, and choose `value` if it is one of them."""
    values = [known for _, known in options]
    chooser.options = options
    chooser.value = value if value in values else next(iter(values), None)


@contextmanager
def errors_shown_in(target: Any) -> Iterator[None]:
    """JupyterLab would put a callback's error in its log, where nobody looks."""
    try:
        yield
    except InputError as error:
        target.value = html(Banner(Status("refused"), "", [str(error)]))
    except Exception as error:
        target.value = html(Banner(Status("failed"), type(error).__name__, [str(error)]))
