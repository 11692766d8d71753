"""Times sweeps, shrinking, charts and listing, and prints a Markdown table. It needs Linux, to pin a core."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workbench as wb

WORKBENCH = [sys.executable, "-m", "workbench"]
CARELESS = Path(__file__).parents[1].absolute() / "examples/careless_monitor.py"


def row(label, work):
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    print(f"| {label} | {seconds:.2f} |", flush=True)
    return seconds


def command(words, status=0, cores=None):
    def run():
        pin = cores and (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]))
        done = subprocess.run([*WORKBENCH, *words.split()], capture_output=True, preexec_fn=pin, check=False)
        if done.returncode != status:
            raise SystemExit(f"{words} ended with status {done.returncode}")

    return run


def main():
    seed = random.randrange(10**6)
    print(f"Seed {seed}.\n\n| What | Seconds |\n|---|--:|")
    sweep = f"sweep monitor-order-outage --duration 20m --seeds 100 --seed {seed}"
    two = row("`sweep`, 100 seeds of 20 minutes, on two cores", command(sweep, cores=2))
    one = row("The same on one core", command(sweep, cores=1))
    search = (
        f"sweep --duration 20m --random-faults 4 --pipeline {CARELESS} --fail-fast --seeds 500 --seed {seed}"
    )
    row("`sweep --random-faults 4`, until it finds the careless monitor's bug", command(search, 1))
    row("`shrink` of that run", command("shrink latest", 1))

    small = wb.run(duration="20m", faults=[{"kind": "order_outage"}], progress=False)
    for number in range(1_000):
        shutil.copytree(small.folder, f"many/{small.folder.name}-{number}", copy_function=os.link)
    row("`list` of 1,000 runs", command("list --output-dir many"))

    run = wb.run("T12", seed=seed, progress=False)
    small.charts.verdict()._repr_mimebundle_()  # Imports are paid once for each kernel.
    for name in ("verdict", "replay", "latency", "nodes", "timeline", "recovery", "shutdown"):
        row(
            f"`charts.{name}()` of T12, with its PNG",
            lambda name=name: getattr(run.charts, name)()._repr_mimebundle_(),
        )
    row("`charts.overlay()` of T12, with its PNG", lambda: run.charts.overlay(run)._repr_mimebundle_())
    row("`explain` on T12", lambda: run.explain("edge-a-000000020000"))
    print(f"\nTwo cores were {one / two:.2f} times as fast as one.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
