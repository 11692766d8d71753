"""Requests to stop a run early."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupts:
    """The first request asks for an ordered shutdown. The second gives up on it, and seals what there is."""

    def __init__(self, outer: "Interrupts | None" = None) -> None:
        """With `outer`, signals are left to that, and only `request` stops the run."""
        self.requests: list[str] = []
        self._outer = outer

    def request(self, cause: str = "a request to stop") -> None:
        self.requests.append(cause)

    @contextmanager
    def from_signals(self) -> Iterator[None]:
        """Turn Ctrl-C and SIGTERM into requests, so that neither can strike in the middle of a write."""
        if self._outer or threading.current_thread() is not threading.main_thread():
            yield
            return
        before = {
            number: signal.signal(number, lambda number, _: self.request(signal.Signals(number).name))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
