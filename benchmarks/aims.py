"""The speeds that the workbench aims for, and those that it reaches. A missed aim is no failure."""

import statistics
import sys
from functools import partial
from pathlib import Path

import inputs
from harness import run_harness
from page import Page, seconds
from timing import Timing, Words, command, medians, script, timed

HARNESS_AT_ITS_BEST = "--duration 2h --time-scale 600"
TRANSPORT = "--adapter @causal-order/transport/testing"
NODES = ",".join(f"edge-{letter}" for letter in "abcdefgh")
OUTAGE = "--profile monitor-order-outage --monitor --monitor-scenario monitor-order-outage"
# The flags, and the harness's time scale. At these scales it is saturated, and thins its load.
STACKS = {
    "No monitor": (f"--duration 2h --profile expected-production-3way-mesh --node-ids {NODES}", 600),
    "With the monitor": (f"--duration 1h {OUTAGE} --dedupe-preset high-latency", 240),
}


class Aims:
    def __init__(self, page: Page, seed: int, repeats: int, big_run: Path | None) -> None:
        self.page, self.seed, self.repeats, self.big_run = page, seed, repeats, big_run

    def print(self, names: list[str]) -> None:
        self.page.text("## Aims")
        self.page.text(f"Each figure is the median of {self.repeats}, and rivals take turns.")
        self.page.table(["What"], ["Aim", "Reached"])
        for name in names:
            with self.page.going_on():
                AIMS[name](self)

    def _median(self, words: Words) -> Timing:
        return medians(self.repeats, partial(timed, words))[0]

    def t12(self) -> None:
        ours, theirs = medians(
            self.repeats,
            partial(timed, command("run", "T12", "--seed", self.seed)),
            partial(run_harness, "runtime", HARNESS_AT_ITS_BEST),
        )
        self.page.row(
            "T12, against the npm harness's best rate",
            "10 times",
            f"{ours.rate / theirs.rate:.1f} times: {ours.rate:,.0f} and {theirs.rate:,.0f} events a second",
        )
        self.page.row(
            f"That run of {ours.events:,} events", "", f"{ours.seconds:.1f} s, {ours.megabytes:,.0f} MB"
        )

    def async_adapter(self) -> None:
        timing = self._median(command("run", "T12", "--adapter", inputs.own_adapter(), "--seed", self.seed))
        self.page.row("T12 with an asyncio adapter", "40,000 events a second", f"{timing.rate:,.0f}")

    def broker(self) -> None:
        rounds = [timed(script("broker.py", self.seed)).printed for _ in range(self.repeats)]
        plain, ours, delay_ms, first_s = (
            statistics.median(one[key] for one in rounds) for key in ("plain", "ours", "delay_ms", "first_s")
        )
        self.page.row(
            "A run with no service, against a plain aio-pika script",
            "2 times",
            f"{ours / plain:.1f} times: {ours:,.0f} and {plain:,.0f} messages a second",
        )
        self.page.row("What the proxy adds to a round trip, which crosses it twice", "", f"{delay_ms:.2f} ms")
        self.page.row("From `wb.run` to the first message, with the broker's start", "", f"{first_s:.1f} s")

    def big_judge(self) -> None:
        keys = {"extends": "T12", "duration": "161h", "seed": self.seed, "dedupe.ledger_capacity": 20_000_000}
        run = self.big_run or timed(command("run", inputs.scenario_file("big", keys))).printed["run_dir"]
        timing = self._median(command("judge", run))
        self.page.row(
            f"Judging {timing.events:,} events",
            "15 s, within 2 GB",
            f"{timing.seconds:.1f} s, {timing.megabytes:,.0f} MB",
        )

    def start_up(self) -> None:
        timed(command("run", "T12", "--seed", self.seed))
        for words in ("--help", "latest", "summary latest"):
            timing = self._median([sys.executable, "-m", "workbench", *words.split()])
            self.page.row(f"`workbench {words}`", "0.3 s", f"{seconds(timing.seconds)} s")
        timing = self._median([sys.executable, "-c", "import workbench"])
        self.page.row("`import workbench`", "0.2 s", f"{seconds(timing.seconds)} s")


AIMS = {
    "t12": Aims.t12,
    "async-adapter": Aims.async_adapter,
    "broker": Aims.broker,
    "big-judge": Aims.big_judge,
    "start-up": Aims.start_up,
}


def print_npm_ratios(page: Page, seed: int, repeats: int) -> None:
    page.text("## The real causal-order packages")
    page.text(f"Events a second, on the same flags. Each figure is the median of {repeats}.")
    page.table([""], ["The npm harness", "`--stack npm`", f"`{TRANSPORT}`"])
    for label, (flags, scale) in STACKS.items():
        with page.going_on():
            theirs, *ours = medians(
                repeats,
                partial(run_harness, "adapter-runtime", f"{flags} {TRANSPORT} --time-scale {scale}"),
                *(
                    partial(timed, command("run", *f"{flags} {way} --seed {seed}".split()))
                    for way in ("--stack npm", f"{TRANSPORT} --time-scale 3000")
                ),
            )
            ratios = (f"{one.rate:,.0f}, {one.rate / theirs.rate:.1f} times" for one in ours)
            page.row(label, f"{theirs.rate:,.0f}", *ratios)
