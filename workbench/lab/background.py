"""One job at a time, on a thread, so that the kernel goes on answering."""

import threading
from collections.abc import Callable

import ipywidgets as widgets

from workbench.engine.interrupts import Interrupts
from workbench.lab import parts
from workbench.views.document import visible
from workbench.views.progress import Draw

Work = Callable[[Interrupts, Draw], None]


class Background:
    def __init__(self) -> None:
        self._interrupts = Interrupts()
        self._turn = threading.Lock()
        self._bar = widgets.FloatProgress(max=1)
        self._label = widgets.Label().add_class("mathjax_ignore")
        self._stop = parts.button(
            "Stop", lambda: self._interrupts.request("the Stop button"), button_style="danger"
        )
        self._busy = parts.row(self._stop, self._bar, self._label)
        self._starters: list[widgets.Button] = []
        self.message = parts.page()
        self.widget = widgets.VBox([self._busy, self.message])
        self._set_busy(False)

    def button(
        self, label: str, prepare: Callable[[], Work], can_stop: bool = True, **look: str
    ) -> widgets.Button:
        """`prepare` runs at the click, so that later changes to the controls cannot reach the job."""
        self._starters.append(
            starter := parts.button(label, lambda: self._start(label, prepare, can_stop), **look)
        )
        return starter

    def _start(self, label: str, prepare: Callable[[], Work], can_stop: bool) -> None:
        if self._turn.locked():
            return
        with parts.errors_shown_in(self.message):
            self.message.value = ""
            work = prepare()
            self._turn.acquire()
            self._interrupts = Interrupts()
            self._draw(0, f"{label}: starting")
            parts.show(self._stop, can_stop)
            self._set_busy(True)
            threading.Thread(target=self._do, args=[work], name="workbench-lab", daemon=True).start()

    def _do(self, work: Work) -> None:
        try:
            with parts.errors_shown_in(self.message):
                work(self._interrupts, self._draw)
        finally:
            self._turn.release()
            self._set_busy(False)

    def _draw(self, done: float, text: str) -> None:
        self._bar.value, self._label.value = (
            done,
            visible(text) + ", stopping" * bool(self._interrupts.requests),
        )

    def _set_busy(self, busy: bool) -> None:
        parts.show(self._busy, busy)
        for starter in self._starters:
            starter.disabled = busy
