"""Aims each fault at each step, again and again, while busy loops contend for every core. Fails on any miss.

The subject is careful.toml, or the reference outbox where the fault or the step needs a database. Faults of the load
change an event and not a frame, and are left out, as are those that `suite --all` leaves out.
Each run with a miss keeps its folder.
"""

import argparse
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

from contended import busy_loops
from timing import EXAMPLES

from workbench.api.running import run_plan
from workbench.engine.interrupts import Interrupts
from workbench.explore.launch import plan_run
from workbench.faults.base import Momentary, SystemFault
from workbench.infra.shared import Shared
from workbench.scenario.faults import fault_kinds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from services.strikes import misses

# `before-ack` is another name for `after-effect`.
AIMS = [f"after-{step}" for step in ("deliver", "commit", "effect", "ack", "publish", "confirm")]
AIMS += [f"before-{step}" for step in ("deliver", "publish", "confirm")]
SERVICE = {
    "folder": str(EXAMPLES / "service"),
    "command": ["{python}", "careful.py", "results"],
    "output": {"exchange": "results"},
}
SUBJECTS = ({"service": SERVICE}, {"outbox": {}})
MESSAGES_A_STRIKE = 2


@cache
def kinds() -> list[str]:
    return [
        kind
        for kind, fault in fault_kinds().items()
        if issubclass(fault, SystemFault)
        and fault.in_full_suite
        and fault.usual_target != "load"
        and subject_for(kind)
    ]


def subject_for(kind: str, aim: str = "") -> dict[str, Any] | None:
    subjects = SUBJECTS[1:] if aim == "after-commit" else SUBJECTS
    return next((one for one in subjects if not plan_run(one, {}).subject.why_unsupported(kind)), None)


def load_with_strikes(kind: str, aim: str, count: int) -> dict[str, Any]:
    """They take turns, and each has messages of its own."""
    (side, step), shape = aim.split("-"), fault_kinds()[kind]
    length = {} if issubclass(shape, Momentary) else {"for": "400ms"}
    ending = {"ends": "reset"} if "ends" in shape.model_fields else {}
    return {
        "load": {"messages": MESSAGES_A_STRIKE * (count + 1)},
        "faults": [{"kind": kind, side: step, **length, **ending}] * count,
        "contract": {"shutdown_within": "1h"},
    }


def try_kind(options: argparse.Namespace, kind: str) -> list[str]:
    """On servers of its own. Returns a line for each miss."""
    found: list[str] = []
    with Shared() as shared:
        for aim in options.aim or AIMS:
            if not (subject := subject_for(kind, aim)):
                continue  # An outbox, which alone has a commit, cannot take this fault.
            struck, missed = 0, []
            while struck < options.times:
                plan = plan_run(subject | load_with_strikes(kind, aim, options.times - struck), {})
                run = run_plan(plan, shared, options.output_dir, None, False, Interrupts())
                if run.summary.status == "interrupted":
                    raise SystemExit("Interrupted")
                # If the load ended before a fault's step came, the next run makes up for it.
                aimed = [f"fault {fault['fault']} " for fault in run.summary.faults if fault["aim"]]
                problems = [miss for miss in misses(run) if miss.startswith(tuple(aimed))]
                if run.summary.status != "completed" or not aimed:
                    problems.append(f"nothing was shown: {run.reasons[0]}")
                missed += [f"{kind} {aim}: {problem} ({run.folder})" for problem in problems]
                struck += len(aimed)
                if not problems:
                    shutil.rmtree(run.folder)
                elif not aimed:
                    break
            print(f"{kind} {aim}: {struck} struck, {len(missed)} missed", flush=True)
            found += missed
    return found


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--times", type=int, default=20, help="for each fault at each step [20]")
    add("--kind", action="append", choices=kinds(), metavar="KIND", help=f"{', '.join(kinds())} [all]")
    add("--aim", action="append", choices=AIMS, metavar="AIM", help=f"{', '.join(AIMS)} [all]")
    add("--jobs", type=int, default=4, help="kinds that are tried side by side [4]")
    add("--loops-per-core", type=int, default=1, help="[1]")
    add("--output-dir", type=Path, default=Path("runs"), help="[runs]")
    return parser.parse_args()


def main() -> None:
    options = parse()
    with (
        busy_loops(options.loops_per_core * (os.cpu_count() or 1)),
        ProcessPoolExecutor(options.jobs) as pool,
    ):
        found = [
            miss for some in pool.map(partial(try_kind, options), options.kind or kinds()) for miss in some
        ]
    raise SystemExit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
