"""Runs the built-in scenarios at full size on fresh seeds, and fails if one misses its expected verdict."""

import argparse
import math
import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import workbench as wb
from workbench.scenario.catalogue import SCENARIOS


def outcome(name: str, seed: int) -> tuple[str, list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        run = wb.run(name, seed=seed, output_dir=scratch, progress=False)
        return run.verdict, run.reasons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500, help="at least, over all the scenarios [500]")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="the first [a fresh one]")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, metavar="NAME", help="[all]")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    names, missed = options.scenario or list(SCENARIOS), 0
    seeds = range(options.seed, options.seed + math.ceil(options.runs / len(names)))
    print(f"{len(names) * len(seeds)} runs. To repeat them, add --seed {options.seed}.", flush=True)
    with ProcessPoolExecutor(options.workers) as pool:
        for name in names:
            outcomes = list(pool.map(outcome, [name] * len(seeds), seeds))
            print(name, dict(Counter(verdict for verdict, _ in outcomes)), flush=True)
            for seed, (verdict, reasons) in zip(seeds, outcomes, strict=True):
                if verdict != SCENARIOS[name].expected_verdict:
                    missed += 1
                    print(f"  seed {seed}: {verdict}: {'; '.join(reasons)}", flush=True)
    raise SystemExit(f"{missed} runs missed their verdict" if missed else 0)


if __name__ == "__main__":
    main()
