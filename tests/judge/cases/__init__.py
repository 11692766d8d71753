"""Cases at the boundaries of each documented claim. `benchmarks/mutants.py` finds those that are missing."""

from importlib import import_module

_MODULES = (
    "views steps places recovery repeats effects reports delivery monitor lifecycle service outbox drills"
)
_MODULES += " imported cut_off"

CASES = [case for name in _MODULES.split() for case in import_module(f"judge.cases.{name}").CASES]
