"""Runs every built-in scenario at full size on many seeds, and fails if one misses its expected verdict."""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import workbench as wb
from workbench.scenario.catalogue import SCENARIOS


def outcome(name, seed):
    with tempfile.TemporaryDirectory() as scratch:
        run = wb.run(name, seed=seed, output_dir=scratch, progress=False)
        return run.verdict, run.reasons


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    seeds, missed = range(1, options.seeds + 1), 0
    with ProcessPoolExecutor(options.workers) as pool:
        for name, built_in in SCENARIOS.items():
            outcomes = list(pool.map(outcome, [name] * len(seeds), seeds))
            print(name, dict(Counter(verdict for verdict, _ in outcomes)), flush=True)
            for seed, (verdict, reasons) in zip(seeds, outcomes, strict=True):
                if verdict != built_in.expected_verdict:
                    missed += 1
                    print(f"  seed {seed}: {verdict}: {'; '.join(reasons)}", flush=True)
    raise SystemExit(f"{missed} runs missed their verdict" if missed else 0)


if __name__ == "__main__":
    main()
