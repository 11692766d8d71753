"""Servers that outlast one run."""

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

    def get(self, key: object, make: Callable[[], AbstractContextManager[Any]]) -> Any:
        if key not in self._made:
            self._made[key] = self.enter_context(make())
        return self._made[key]

    @property
    def reaper(self) -> "Reaper":
        from workbench.infra.reaper import Reaper

        reaper: Reaper = self.get("reaper", lambda: closing(Reaper()))
        return reaper
