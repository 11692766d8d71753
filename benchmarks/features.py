"""Each feature: its input at both sizes, and what to run for each interface."""

import json
import random
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import inputs
from harness import run_harness
from timing import EITHER, EXAMPLES, FAILS, PASSES, Words, command, library, notebook, timed

T = TypeVar("T")
# T12's own. With these fixed, a profile changes delays, repeats and links, but hardly the number of events.
RATE = {"rate": 14, "chaos_multiplier": 1.35}
OUTAGES = "monitor-all-outages"


@dataclass(frozen=True)
class Draw:
    seed: int
    is_large: bool

    def pick(self, small: T, large: T) -> T:
        return large if self.is_large else small

    def profile(self, feature: str) -> str:
        """The same at both sizes."""
        return random.Random(f"{self.seed} {feature}").choice(_profiles())

    def scenario(self, feature: str, extends: str, duration: str, **keys: Any) -> str:
        drawn = {
            "extends": extends,
            "duration": duration,
            "seed": self.seed,
            "profile": self.profile(feature),
        }
        return inputs.scenario_file(self.name(feature), drawn | RATE | keys)

    def name(self, feature: str) -> str:
        return f"{feature}-{self.pick('small', 'large')}"


class Case(NamedTuple):
    input: str
    library: Words
    command: Words
    notebook: Words | None = None
    expect: Collection[int] = PASSES


@cache
def _profiles() -> list[str]:
    return sorted(timed(command("scenarios")).printed["profiles"])


def _run(about: str, file: str, expect: Collection[int] = PASSES) -> Case:
    return Case(
        about, library(f"wb.run({file!r})"), command("run", file), notebook("qualify", scenario=file), expect
    )


def _stored(draw: Draw, count: int = 1) -> list[str]:
    """The runs that `pipeline` left. If it was not picked, they are made now."""
    while len(found := sorted(Path("runs").glob(f"*-{draw.name('pipeline')}/summary.json"))) < count:
        timed(pipeline(draw).command)
    return [str(summary.parent) for summary in found[:count]]


def _about_stored(draw: Draw) -> str:
    return f"the {draw.pick('small', 'large')} run of `pipeline`"


def pipeline(draw: Draw) -> Case:
    duration, events = draw.pick(("20m", "21,000"), ("80h", "5 million"))
    file = draw.scenario("pipeline", "T12", duration, **{"dedupe.ledger_capacity": 20_000_000})
    return _run(f"T12 for {duration}, about {events} events, `{draw.profile('pipeline')}`", file)


def adapter(draw: Draw) -> Case:
    duration = draw.pick("5m", "200m")
    file = draw.scenario("adapter", OUTAGES, duration, adapter=inputs.own_adapter())
    return _run(f"all outages for {duration}, `{draw.profile('adapter')}`", file)


def npm(draw: Draw) -> Case:
    duration = draw.pick("5m", "200m")
    file = draw.scenario("npm", OUTAGES, duration, stack="npm")
    # Under some profiles the real packages let a repeat through.
    return _run(f"all outages for {duration}, `{draw.profile('npm')}`", file, EITHER)


def service(draw: Draw) -> Case:
    # One replica's own work holds it to 400 a second, and the workbench would only wait for it.
    duration, rate, replicas = draw.pick(("2s", 50, 1), ("10s", 500, 2))
    worker = {
        "service.command": ["{python}", str(EXAMPLES / "service/careful.py")],
        "service.replicas": replicas,
    }
    file = inputs.scenario_file(
        draw.name("service"), {"duration": duration, "rate": rate, "seed": draw.seed} | worker
    )
    return _run(f"`careful.py` for {duration} at {rate} a second{draw.pick('', ', on two replicas')}", file)


def outbox(draw: Draw) -> Case:
    # A drill's length is fixed, so the small input is the shortest drill.
    name, rate = draw.pick(("outbox-versions", 50), ("outbox", 500))
    options = {"seed": draw.seed, "events_per_second": rate}
    return Case(
        f"`drill {name}` at {rate} a second",
        library(f"wb.drill({name!r}, **{options})"),
        command("drill", name, "--seed", draw.seed, "--events-per-second", rate),
        notebook("drills", drill=name, options=json.dumps(options)),
    )


def judge(draw: Draw) -> Case:
    [run] = _stored(draw)
    return Case(_about_stored(draw), library(f"wb.open({run!r}).judge()"), command("judge", run))


def explain(draw: Draw) -> Case:
    [run] = _stored(draw)
    event = f"edge-a-{random.Random(draw.seed).randrange(1, draw.pick(1_000, 240_000)):012}"
    return Case(
        _about_stored(draw), library(f"wb.open({run!r}).explain({event!r})"), command("explain", run, event)
    )


def report(draw: Draw) -> Case:
    [run] = _stored(draw)
    return Case(
        _about_stored(draw),
        library(f"wb.open({run!r}).report()"),
        command("report", run),
        notebook("qualify", run_dir=run),
    )


def compare(draw: Draw) -> Case:
    a, b = _stored(draw, 2)
    return Case(
        f"two {draw.pick('small', 'large')} runs of `pipeline`",
        library(f"wb.compare({a!r}, {b!r})"),
        command("compare", a, b),
        notebook("compare", baseline=a, candidate=b),
    )


def sweep(draw: Draw) -> Case:
    seeds, duration = draw.pick((4, "20m"), (20, "200m"))
    file = draw.scenario("sweep", "monitor-order-outage", duration)
    return Case(
        f"{seeds} seeds of an order outage for {duration}, `{draw.profile('sweep')}`",
        library(f"wb.sweep({file!r}, seeds={seeds})"),
        command("sweep", file, "--seeds", seeds),
        notebook("campaign", scenario=file, seeds=seeds, duration=duration),
    )


def shrink(draw: Draw) -> Case:
    duration, careless = draw.pick("5m", "200m"), str(EXAMPLES / "careless_monitor.py")
    file = draw.scenario("shrink", OUTAGES, duration, pipeline=careless)
    run = timed(command("run", file), FAILS).printed["run_dir"]
    about = f"`careless_monitor.py` for {duration}, `{draw.profile('shrink')}`"
    return Case(about, library(f"wb.shrink({run!r})"), command("shrink", run), expect=FAILS)


def import_(draw: Draw) -> Case:
    copies, duration, scale = draw.pick((1, "5m", 600), (10, "4h", 2_400))
    profile, folder = draw.profile("import"), draw.name("import")
    made = run_harness("runtime", f"--duration {duration} --time-scale {scale} --profile {profile}")
    for number in range(copies):
        shutil.copytree(made.printed["run_dir"], f"{folder}/run-{number}")
    about = f"{draw.pick('a run', 'ten runs')} of the harness for {duration}, `{profile}`"
    # So fast a harness may outrun its own dedupe window.
    return Case(about, library(f"wb.import_runs({folder!r})"), command("import", folder), expect=EITHER)


def contracts(draw: Draw) -> Case:
    count = draw.pick(100, 100_000)
    pact, messages = inputs.pact(), inputs.messages(count, draw.seed)
    return Case(
        f"{count:,} distinct messages, five rules each",
        library(f"wb.verify_contracts({pact!r}, messages={messages!r})"),
        command("contracts", "verify", pact, "--messages", messages),
        notebook("contracts", pacts=pact, messages=messages),
    )


def audit(draw: Draw) -> Case:
    files = draw.pick(100, 10_000)
    root = inputs.repository(files, draw.seed)
    reports = f"{root}/apps/*/junit.xml"
    return Case(
        f"{files:,} files and {files * 10:,} reported tests",
        library(f"wb.audit({root!r}, reports={reports!r})"),
        command("audit", root, "--reports", reports),
        notebook("audit", path=root, reports=reports),
        FAILS,
    )


class Feature(NamedTuple):
    case: Callable[[Draw], Case]
    # The large input is ten times this.
    usual: str


FEATURES = {
    "pipeline": Feature(pipeline, "8h"),
    "adapter": Feature(adapter, "20m"),
    "npm": Feature(npm, "20m"),
    "service": Feature(service, "50 a second"),
    "outbox": Feature(outbox, "50 a second"),
    "judge": Feature(judge, "8h"),
    "explain": Feature(explain, "8h"),
    "report": Feature(report, "8h"),
    "compare": Feature(compare, "8h"),
    "sweep": Feature(sweep, "20m"),
    "shrink": Feature(shrink, "20m"),
    "import": Feature(import_, "one run"),
    "contracts": Feature(contracts, "10,000"),
    "audit": Feature(audit, "1,000 files"),
}
