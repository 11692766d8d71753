"""Small helpers that the tests share."""

import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import workbench as wb

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
COMMAND = [sys.executable, "-m", "workbench"]


def small_run(scenario=None, **options):
    """Ten minutes of light, mostly punctual load. Its standard outage is from 200 s to 320 s."""
    defaults = {"duration": "10m", "profile": "typical-real-world-mesh", "events_per_second": 6}
    return wb.run(scenario, **defaults | options)


def long_after(count, cases):
    """More cases of one kind: `make test` runs this many, and `make test-long` the rest."""
    return [
        case if index < count else pytest.param(case, marks=pytest.mark.long)
        for index, case in enumerate(cases)
    ]


def stage(push, close=lambda: None, **more):
    return SimpleNamespace(push=push, close=close, **more)


def fired(run):
    """The checks that are violated or unknown."""
    return {name for name, check in run.checks.items() if check.status in ("violated", "unknown")}


def culprits(run, check):
    """The id in every violation of one check, sorted."""
    return sorted(
        row[0] for row in run.findings(check).filter("kind = 'violation'").project("event_id").fetchall()
    )


def column(run, query):
    return [row[0] for row in run.sql(query).fetchall()]


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def start_cli(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def announcing_pipeline(after=200):
    """A stage that creates the file `flowing` once this many events have reached it."""
    return write(
        "announcing.py",
        f"""
import itertools, pathlib
from workbench import reference

def dedupe(context, emit):
    counter = itertools.count(1)
    def counted(event):
        emit(event)
        if next(counter) == {after}:
            pathlib.Path("flowing").touch()
    return reference.dedupe(context, counted)
""",
    )


def service_run(shared, faults, source=EXAMPLES / "service/careful.toml", messages=None, **options):
    """A short run on the broker that `shared` keeps. Tests run side by side, so real time is not demanded.

    With `messages`, the load is counted and not timed, which is quicker.
    """
    from workbench.api.running import run_plan
    from workbench.engine.interrupts import Interrupts
    from workbench.explore.launch import plan_run

    options["contract"] = {"real_time": False, **options.get("contract", {})}
    if messages:
        options = {"load": {"messages": messages}, **options}
    if faults is not None:
        options = {"faults": faults, **({} if messages else {"duration": "4s"}), **options}
    return run_plan(plan_run(source, options), shared, "runs", None, False, Interrupts())
