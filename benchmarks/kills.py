"""Kills a run with SIGKILL at random moments, sealing included, and fails if what is left misleads."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import workbench as wb

KILLS = 50
RUN = [sys.executable, "-m", "workbench", "run", "monitor-order-outage", "--duration", "1h", "--output-dir"]


def started(folder):
    """Returns once the run has a folder."""
    process = subprocess.Popen([*RUN, folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not any(folder.glob("*")) and process.poll() is None:
        time.sleep(0.001)
    return process


def main(scratch):
    process, began = started(scratch / "whole"), time.perf_counter()
    process.wait()
    lifetime_s, [whole] = time.perf_counter() - began, wb.runs(output_dir=scratch / "whole")
    outcomes = Counter()
    for number in range(KILLS):
        with started(folder := scratch / str(number)) as process:
            time.sleep(random.uniform(0, lifetime_s))
            process.kill()
        [left] = folder.glob("*")
        files = sorted(path.name for path in left.iterdir())
        run = wb.open(left)
        outcomes[run.verdict, run.summary.status] += 1
        if run.verdict != "invalid_run" and (run.verdict, run.digest) != (whole.verdict, whole.digest):
            raise SystemExit(f"a kill left {files}, which opened as {run.verdict} with other evidence")
    for (verdict, status), count in outcomes.most_common():
        print(count, verdict, status)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
