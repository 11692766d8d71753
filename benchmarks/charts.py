"""Times each chart of a stored run, with its PNG, and prints the seconds as JSON."""

import json
import sys
from functools import partial
from timeit import timeit

import workbench as wb

CHARTS = ("verdict", "replay", "latency", "nodes", "timeline", "recovery", "shutdown", "overlay")


def draw(run: wb.Run, name: str) -> None:
    others = [run] if name == "overlay" else []
    getattr(run.charts, name)(*others)._repr_mimebundle_()


if __name__ == "__main__":
    draw(wb.open(sys.argv[1]), "verdict")  # Imports are paid once for each kernel.
    run = wb.open(sys.argv[1])
    print(json.dumps({name: timeit(partial(draw, run, name), number=1) for name in CHARTS}))
