"""Drive a message pipeline under faults, record every message, and judge the evidence.

import workbench as wb

run = wb.run("monitor-order-outage", duration="20m", seed=7)
run.verdict
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.api.auditing import audit as audit
    from workbench.api.contracts import diff_contracts as diff_contracts
    from workbench.api.contracts import verify_contracts as verify_contracts
    from workbench.api.drilling import drill as drill
    from workbench.api.drilling import plan_drill as plan_drill
    from workbench.api.reading import compare as compare
    from workbench.api.reading import import_runs as import_runs
    from workbench.api.reading import open as open
    from workbench.api.reading import open_sweep as open_sweep
    from workbench.api.reading import prune as prune
    from workbench.api.reading import runs as runs
    from workbench.api.running import load_scenario as load_scenario
    from workbench.api.running import run as run
    from workbench.api.running import suite as suite
    from workbench.api.searching import shrink as shrink
    from workbench.api.searching import sweep as sweep
    from workbench.engine.context import Context as Context
    from workbench.errors import InputError as InputError
    from workbench.errors import SendRefused as SendRefused
    from workbench.errors import StageUnavailable as StageUnavailable
    from workbench.errors import VerdictError as VerdictError
    from workbench.lab import investigate as investigate
    from workbench.scenario.event import Event as Event
    from workbench.scenario.event import HybridClock as HybridClock
    from workbench.views.many import Suite as Suite
    from workbench.views.run import Run as Run
    from workbench.views.scenario import Scenario as Scenario
    from workbench.views.sweep import Sweep as Sweep

# Names load on first use, so that the import, and with it the command, starts quickly.
_HOMES = {
    name: module
    for module, names in {
        "lab": "investigate",
        "api.auditing": "audit",
        "api.contracts": "diff_contracts verify_contracts",
        "api.drilling": "drill plan_drill",
        "api.reading": "compare import_runs open open_sweep prune runs",
        "api.running": "load_scenario run suite",
        "api.searching": "shrink sweep",
        "engine.context": "Context",
        "errors": "InputError SendRefused StageUnavailable VerdictError",
        "scenario.event": "Event HybridClock",
        "views.many": "Suite",
        "views.run": "Run",
        "views.scenario": "Scenario",
        "views.sweep": "Sweep",
    }.items()
    for name in names.split()
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "reference":
        return import_module("workbench.reference")
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "reference"]
