"""Servers that outlast one run."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.infra.reaper import Reaper


class Shared(ExitStack):
    """What the runs of a suite use in common. Each thing is made when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[object, Any] = {}
        self._lock, self._locks = threading.Lock(), defaultdict[object, threading.Lock](threading.Lock)

    def get(self, key: object, make: Callable[[], AbstractContextManager[Any]]) -> Any:
        """Safe from any thread. Things with different keys are made at the same time."""
        with self._lock:
            own = self._locks[key]
        with own:
            if key not in self._made:
                self._made[key] = self.enter_context(make())
        return self._made[key]

    @property
    def reaper(self) -> "Reaper":
        from workbench.infra.reaper import Reaper

        reaper: Reaper = self.get("reaper", lambda: closing(Reaper()))
        return reaper
