"""Times each feature as a whole process, and prints a Markdown table.

With --harness it also times the npm harness at its best setting.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workbench.infra.node import QUALIFIED, find_node, install_packages

WORKBENCH = [sys.executable, "-m", "workbench"]
TEN_TIMES = 'extends = "T12"\nduration = "80h"\n[dedupe]\nledger_capacity = 20_000_000\n'
OWN_ADAPTER = "from workbench.reference import Transport\nclass adapter(Transport): pass\n"


def timed(command):
    """Seconds, peak megabytes and standard output."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - began, megabytes, output


def measure(label, command, repeats, events=None):
    """Prints one row. `events` reads the number of events from the command's output."""
    results = [timed(command) for _ in range(repeats)]
    seconds = statistics.median(result[0] for result in results)
    rate = events(results[-1][2]) / seconds if events else None
    print(
        f"| {label} | {seconds:.2f} | {max(r[1] for r in results):,.0f} | {f'{rate:,.0f}' if rate else ''} |",
        flush=True,
    )
    return seconds, rate


def generated(output):
    return json.loads(output)["counts"]["generated"]


def harness_rate(label, executable, arguments, repeats):
    node = find_node()
    os.environ["PATH"] = node.environment["PATH"]
    installed = install_packages(node, {**QUALIFIED, "@causal-order/testing": "0.3.3"}) / "node_modules"
    if not Path("node_modules").exists():
        Path("node_modules").symlink_to(installed)

    def events(_output):
        summary = json.loads(max(Path("artifacts/runs").glob("*/summary.json")).read_text())
        return summary["simulation"]["generated"]

    command = [installed / f".bin/causal-order-testing-{executable}", *arguments]
    return measure(f"npm harness, {label}", command, repeats, events)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harness", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    repeats, seed = options.repeats, str(random.randrange(10**6))
    Path("ten-times.toml").write_text(TEN_TIMES)
    Path("own.py").write_text(OWN_ADAPTER)

    def run(label, *arguments, repeats=repeats):
        return measure(label, [*WORKBENCH, "run", *arguments, "--seed", seed, "--json"], repeats, generated)

    print(
        f"Seed {seed}, median of {repeats}.\n\n| What | Seconds | Peak MB | Events a second |\n|---|--:|--:|--:|"
    )
    run("`run monitor-order-outage --duration 20m`", "monitor-order-outage", "--duration", "20m")
    large_s, _ = run("`run` T12 for 80 h (once)", "ten-times.toml", repeats=1)
    run("`run T12 --adapter`, an asyncio adapter", "T12", "--adapter", "own.py")
    usual_s, rate = run("`run T12`", "T12")
    measure(
        '`wb.run("T12")`',
        [sys.executable, "-c", f"import workbench as wb; wb.run('T12', seed={seed})"],
        repeats,
    )
    for command in ("judge latest", "explain latest edge-a-000000020000", "duplicates", "summary", "--help"):
        measure(f"`{command}`", [*WORKBENCH, *command.split()], repeats)
    for command in ("report", "notebook qualify", "notebook qualify -p scenario T12"):
        measure(f"`{command}`", [*WORKBENCH, *command.split()], repeats)
    best = ("built-in simulation, 2 h at 600x", "runtime", ["--duration", "2h", "--time-scale", "600"])
    against = harness_rate(*best, repeats) if options.harness else None
    print(f"\nTen times the events took {large_s / usual_s:.1f} times as long.")
    if against:
        print(f"T12 ran at {rate / against:.1f} times the npm harness's rate.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
