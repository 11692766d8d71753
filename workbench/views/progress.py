"""A progress bar for whoever is watching: a terminal, a live notebook, or a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from time import monotonic
from typing import Any

from workbench.engine.supervisor import Progress
from workbench.scenario.durations import format_duration
from workbench.views.document import visible

_SHOW_AFTER_S = 0.4
_LOG_EVERY_S = 10.0

Draw = Callable[[float, str], None]


def kernel() -> Any:
    """The Jupyter kernel that this runs in, if it does."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


def of_a_run(name: str, draw: Draw) -> Callable[[Progress], None]:
    def show(progress: Progress) -> None:
        at_ms = min(progress.at_ms // 1_000 * 1_000, progress.duration_ms)
        time = f"{format_duration(at_ms)} of {format_duration(progress.duration_ms)}"
        draw(at_ms / progress.duration_ms, f"{name}: {time}, {progress.sends:,} sent, {progress.phase}")

    return show


@contextmanager
def progress_bar(wanted: bool | Draw) -> Iterator[Draw]:
    """Short jobs show nothing, and the bar is gone when the job is over. A function draws in its place."""
    began_s = monotonic()
    draw: Draw | None = None

    def show(done: float, text: str) -> None:
        nonlocal draw
        if wanted and monotonic() - began_s >= _SHOW_AFTER_S:
            draw = draw or stack.enter_context(_for_this_audience())
            draw(done, visible(text))

    with ExitStack() as stack:
        yield wanted if callable(wanted) else show


def _for_this_audience() -> AbstractContextManager[Draw]:
    if live := kernel():
        # Only a person's front end allows input. Under papermill, widgets would spoil the notebook.
        return _widget() if live.get_parent().get("content", {}).get("allow_stdin") else _log(lambda _: None)
    return _terminal() if sys.stderr.isatty() else _log(lambda line: print(line, file=sys.stderr, flush=True))


@contextmanager
def _widget() -> Iterator[Draw]:
    import ipywidgets
    from IPython.display import HTML, display

    bar, label = ipywidgets.FloatProgress(max=1), ipywidgets.Label()
    box = ipywidgets.HBox([bar, label])
    handle = display(box, display_id=True)

    def draw(done: float, text: str) -> None:
        bar.value, label.value = done, text

    try:
        yield draw
    finally:
        handle.update(HTML(""))
        for widget in (box, bar, label):
            widget.close()


@contextmanager
def _terminal() -> Iterator[Draw]:
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(24), progress.TextColumn("{task.description}", markup=False))
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, text: bar.update(task, completed=done, description=text, refresh=True)


@contextmanager
def _log(write: Callable[[str], None]) -> Iterator[Draw]:
    last_s, was_stopping = monotonic(), False

    def draw(_done: float, text: str) -> None:
        nonlocal last_s, was_stopping
        # A request to stop is acknowledged at once.
        if monotonic() - last_s >= _LOG_EVERY_S or (text.startswith("stopping") and not was_stopping):
            last_s, was_stopping = monotonic(), text.startswith("stopping")
            write(text)

    yield draw
