"""Times that have no aim: drills, suites, charts, and work on many runs. Pinning a sweep's cores needs Linux."""

import os
import shutil
from collections.abc import Iterator

import inputs
from page import Page, seconds
from timing import EXAMPLES, FAILS, command, notebook, script, timed

from workbench.scenario.discovery import drill_names

Rows = Iterator[tuple[str, float]]
LARGE_OUTBOX = """
duration = "21s"
rate = 1000
faults = [
    { kind = "relay_kill", at = "5s", after = "publish" },
    { kind = "service_kill", at = "10s", after = "effect" },
    { kind = "relay_kill", at = "15s" },
]
outbox.relays = 2
contract.real_time = false
"""


def drills(seed: int) -> Rows:
    large = command("run", inputs.write("large-outbox.toml", LARGE_OUTBOX), "--seed", seed)
    yield "An outbox of 21,000 rows, with two relays and three kills", timed(large).seconds
    for name in drill_names():
        yield f"`drill {name}`", timed(command("drill", name, "--seed", seed)).seconds


def suite(seed: int) -> Rows:
    careful = EXAMPLES / "service/careful.toml"
    yield "`suite examples/service/careful.toml`", timed(command("suite", careful, "--seed", seed)).seconds
    yield "`notebook service` of that file", timed(notebook("service", service=careful)).seconds


def charts(seed: int) -> Rows:
    run = timed(command("run", "T12", "--seed", seed)).printed["run_dir"]
    for name, taken in timed(script("charts.py", run)).printed.items():
        yield f"`charts.{name}()` of T12 with its PNG, in a process that has drawn before", taken


def scaling(seed: int) -> Rows:
    sweep = command("sweep", "monitor-order-outage", "--duration", "20m", "--seeds", 100, "--seed", seed)
    one, two = (timed(sweep, cores=cores).seconds for cores in (1, 2))
    yield "`sweep`, 100 seeds of 20 minutes, on one core", one
    yield f"The same on two cores, {one / two:.2f} times as fast", two


def search(seed: int) -> Rows:
    flags = f"--duration 20m --random-faults 4 --fail-fast --seeds 500 --seed {seed}".split()
    found = timed(command("sweep", *flags, "--pipeline", EXAMPLES / "careless_monitor.py"), FAILS)
    yield "`sweep --random-faults 4`, until it finds the bug of `careless_monitor.py`", found.seconds
    yield "`shrink` of that run", timed(command("shrink", "latest"), FAILS).seconds


def listing(seed: int) -> Rows:
    run = timed(command("run", "monitor-order-outage", "--duration", "20m", "--seed", seed)).printed[
        "run_dir"
    ]
    for number in range(1_000):
        shutil.copytree(run, f"many/{run}-{number}", copy_function=os.link)
    yield "`list` of 1,000 runs", timed(command("list", "--output-dir", "many/runs")).seconds


def broken_contracts(seed: int) -> Rows:
    messages = inputs.messages(100_000, seed, are_broken=True)
    timing = timed(command("contracts", "verify", inputs.pact(), "--messages", messages), FAILS)
    yield "`contracts verify` of 100,000 messages that each break a rule", timing.seconds


FURTHER = {
    rows.__name__.replace("_", "-"): rows
    for rows in (drills, suite, charts, scaling, search, listing, broken_contracts)
}


def print_further(page: Page, seed: int, names: list[str]) -> None:
    page.text("## Further times")
    page.text("Each is taken once. A drill or a suite starts its own servers.")
    page.table(["What"], ["Seconds"])
    for name in names:
        with page.going_on():
            for label, taken in FURTHER[name](seed):
                page.row(label, seconds(taken))
