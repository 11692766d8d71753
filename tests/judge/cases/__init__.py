"""Cases at the boundaries of each documented claim. `benchmarks/mutants.py` finds those that are missing."""

from judge.cases import cut_off, delivery, drills, imported, lifecycle, monitor, outbox, service, steps, views

CASES = [
    case
    for module in (views, steps, delivery, monitor, lifecycle, service, outbox, drills, imported, cut_off)
    for case in module.CASES
]
