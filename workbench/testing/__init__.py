"""Help for your own tests. pytest loads this package in every project, so its names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.backoff import backoff as backoff
    from workbench.testing.channel import ChannelDouble as ChannelDouble
    from workbench.testing.clock import UnitClock as UnitClock

_HOMES = {"backoff": "backoff", "ChannelDouble": "testing.channel", "UnitClock": "testing.clock"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench.testing' has no attribute {name!r}")
