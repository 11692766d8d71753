"""Drive a message pipeline under faults, record every message, and judge the evidence.

import workbench as wb

run = wb.run("monitor-order-outage", duration="20m", seed=7)
run.verdict
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.api import compare, open, run, runs, suite
    from workbench.engine.context import Context
    from workbench.errors import InputError, SendRefused, StageUnavailable, VerdictError
    from workbench.scenario.event import Event, HybridClock
    from workbench.scenario.loading import load_scenario
    from workbench.scenario.model import Scenario
    from workbench.views.run import Run, Suite

__all__ = [
    "Context",
    "Event",
    "HybridClock",
    "InputError",
    "Run",
    "Scenario",
    "SendRefused",
    "StageUnavailable",
    "Suite",
    "VerdictError",
    "compare",
    "load_scenario",
    "open",
    "run",
    "runs",
    "suite",
]

# Names load on first use, so that the import, and with it the command, starts quickly.
_MODULES = ("errors", "scenario.event", "api", "scenario.loading", "engine.context")


def __getattr__(name: str) -> Any:
    if name == "reference":
        return import_module("workbench.reference")
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"workbench.{module}"), name, None):
                return found
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "reference"]
