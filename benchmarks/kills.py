"""Kills the workbench with SIGKILL at random moments, sealing included.

Fails if a run does not open, if one passes without being complete, or if a process or a temporary file is left.
Arguments pick kinds of command; the default is all of them.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import workbench as wb

SERVICE = Path(__file__).resolve().parents[1] / "examples/service/careful.toml"
MODEL = "monitor-order-outage"
# The command, and how often it is killed.
KINDS = {
    "model": (["run", MODEL, "--duration", "1h"], 50),
    "service": (["run", str(SERVICE), "--duration", "2s"], 4),
    "outbox": (["drill", "outbox-relays"], 3),
    "npm": (["run", MODEL, "--duration", "10m", "--stack", "npm"], 4),
    "sweep": (["sweep", MODEL, "--duration", "10m", "--seeds", "4", "--keep-all"], 4),
    "notebook": (["notebook", "qualify", "-p", "scenario", MODEL, "-p", "duration", "10m"], 4),
}
CLEAN_WITHIN_S = 15
EMPTY_DATABASE_BYTES = 12_288


def identity(run):
    """A real broker's evidence differs from run to run, but its load does not."""
    return run.counts["delivered"] if run.summary.time_scale else run.digest


class Trial:
    """One command, with an output folder and a temporary folder of its own."""

    def __init__(self, arguments, folder):
        self.output, self.temporary = folder / "runs", folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.process = psutil.Popen(
            [sys.executable, "-m", "workbench", *arguments, "--output-dir", self.output],
            env=os.environ | {"TMPDIR": str(self.temporary)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.descendants = set()

    def wait_until(self, condition):
        while self.process.poll() is None and not condition():
            time.sleep(0.001)

    def has_begun(self):
        return any(self.output.glob("*")) or any(self.temporary.iterdir())

    def is_sealing(self):
        """The database's file grows when it is written out."""
        with suppress(OSError):
            files = self.output.rglob(".evidence.duckdb.*.partial")
            return any(file.stat().st_size > EMPTY_DATABASE_BYTES for file in files)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.descendants = set(self.process.children(recursive=True))
            self.process.kill()
        self.process.wait()

    def leftovers(self):
        """Servers get a bare environment, but work in the temporary folder."""
        left = [path.name for path in self.temporary.iterdir()]
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE and (
                    process in self.descendants
                    or process.environ().get("TMPDIR") == str(self.temporary)
                    or Path(process.cwd()).is_relative_to(self.temporary)
                ):
                    left.append(f"process {process.pid}: {' '.join(process.cmdline())[:100]}")
        return left

    def problems(self, whole_runs):
        deadline = time.monotonic() + CLEAN_WITHIN_S
        while (left := self.leftovers()) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield from (f"left behind {what}" for what in left)
        for run in self.runs():
            if run.passed and identity(run) not in map(identity, whole_runs):
                yield f"{run.folder.name} opened as {run.verdict} with other evidence"
            if run.verdict == "fail_contract":
                yield f"{run.folder.name} opened as fail_contract: {run.reasons}"
            run.rows("select count(*) from fates")

    def runs(self):
        return list(wb.runs(output_dir=self.output))


def kill_often(kind, scratch):
    arguments, kills = KINDS[kind]
    whole = Trial(arguments, scratch / "whole")
    whole.wait_until(whole.has_begun)
    began = time.monotonic()
    status = whole.process.wait()
    lifetime_s, whole_runs = time.monotonic() - began, whole.runs()
    # Not its verdict, because a busy machine may fail to keep real time.
    if {run.summary.status for run in whole_runs} != {"completed"}:
        raise SystemExit(f"{kind}: left alone, it does not complete, and exits with status {status}")
    problems, outcomes = list(whole.problems(whole_runs)), Counter()
    for number in range(kills):
        trial = Trial(arguments, scratch / str(number))
        trial.wait_until(trial.has_begun if number else trial.is_sealing)
        if number:  # One in each slice of its life, so that a few kills still cover all of it.
            time.sleep(lifetime_s * (number - random.random()) / (kills - 1))
        trial.kill()
        problems += trial.problems(whole_runs)
        outcomes.update([f"{run.verdict} ({run.summary.status})" for run in trial.runs()] or ["no run yet"])
    print(
        f"{kind}, {kills} kills:", ", ".join(f"{n} {what}" for what, n in outcomes.most_common()), flush=True
    )
    return [f"{kind}: {problem}" for problem in problems]


def main(kinds):
    problems = []
    for kind in kinds:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch).chmod(0o711)  # Under root, PostgreSQL runs as another user.
            problems += kill_often(kind, Path(scratch))
    raise SystemExit("\n".join(problems) or None)


if __name__ == "__main__":
    main(sys.argv[1:] or KINDS)
