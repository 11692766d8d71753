"""Runs correct subjects on a real broker while busy loops contend for every core. Fails on any fail_contract.

The subjects take turns: careful.toml under each fault that it supports, and the reference outbox drill.
An invalid_run is counted with its reasons. Each run that does not pass keeps its folder.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

from timing import EXAMPLES

import workbench as wb
from workbench.drills.planning import drill_scenario
from workbench.explore.launch import plan_run
from workbench.scenario.faults import fault_kinds
from workbench.scenario.loading import load_scenario
from workbench.scenario.model import Scenario

# It ends by itself if this process is killed.
BUSY_LOOP = "import os\nwhile os.getppid() == {parent}: sum(range(100_000))"


def subjects() -> dict[str, Scenario]:
    """The outbox comes first, so it gets a turn that is left over."""
    careful = plan_run(EXAMPLES / "service/careful.toml", {"duration": "10s"})
    kinds = [kind for kind, shape in fault_kinds().items() if getattr(shape, "in_full_suite", False)]
    return {"outbox": drill_scenario("outbox", None, {})} | {
        kind: load_scenario(careful.scenario_as_written, name=kind, faults=[{"kind": kind}])
        for kind in kinds
        if not careful.subject.why_unsupported(kind)
    }


@contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            loop = subprocess.Popen([sys.executable, "-c", BUSY_LOOP.format(parent=os.getpid())])
            stack.enter_context(loop)
            stack.callback(loop.kill)
        yield


def parse(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--runs", type=int, default=30, help=f"in all; {len(names)} give each subject one [30]")
    add("--seed", type=int, default=random.randrange(10**6), help="the first [a fresh one]")
    add("--subject", action="append", choices=names, metavar="NAME", help=f"{', '.join(names)} [all]")
    add("--loops-per-core", type=int, default=2, help="[2]")
    add("--output-dir", type=Path, default=Path("runs"), help="[runs]")
    return parser.parse_args()


def main() -> None:
    scenarios = subjects()
    options = parse(list(scenarios))
    loops, seeds = (
        options.loops_per_core * (os.cpu_count() or 1),
        range(options.seed, options.seed + options.runs),
    )
    print(f"{options.runs} runs beside {loops} busy loops. The first seed is {options.seed}.", flush=True)
    verdicts: Counter[str] = Counter()
    why_invalid: Counter[str] = Counter()
    false_alarms = []
    with busy_loops(loops):
        for seed, name in zip(seeds, cycle(options.subject or scenarios)):
            run = wb.run(scenarios[name], seed=seed, output_dir=options.output_dir, progress=False)
            verdicts[run.verdict] += 1
            print(f"{name}, seed {seed}: {run.verdict}", flush=True)
            if run.passed:
                shutil.rmtree(run.folder)
                continue
            print(*(f"  {line}" for line in (*run.reasons, run.folder)), sep="\n", flush=True)
            if run.verdict == "fail_contract":
                false_alarms.append(f"False alarm: {run.folder}")
            else:
                why_invalid.update(f"{name}: {reason}" for reason in run.reasons)
            if run.summary.status == "interrupted":
                raise SystemExit("\n".join([*false_alarms, "Interrupted"]))
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    for reason, count in why_invalid.most_common():
        print(f"  {count} invalid: {reason}")
    if verdicts["invalid_run"] == verdicts.total():
        raise SystemExit("No run was valid, so nothing was shown. Try fewer busy loops.")
    raise SystemExit("\n".join(false_alarms) or 0)


if __name__ == "__main__":
    main()
