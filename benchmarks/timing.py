"""Timing a whole process, through each of the three interfaces.

A child's peak memory starts from its parent's, so the process that measures imports nothing heavy.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
PASSES, FAILS, EITHER = (0,), (1,), (0, 1)

Words = Sequence[str | Path]


class Failed(Exception):
    """A process did not do its job, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Of the largest process, among the one that was started and those that it waited for.
    megabytes: float
    # The JSON object that it printed, if any.
    printed: dict[str, Any]

    @property
    def events(self) -> int:
        return int(self.printed["counts"]["generated"])

    @property
    def rate(self) -> float:
        return self.events / self.seconds


def command(*words: object) -> Words:
    return [sys.executable, "-m", "workbench", *map(str, words), "--json"]


def library(expression: str) -> Words:
    """The result is rendered as text, and its verdict becomes the exit status, as in the command."""
    script = (
        f"import json, workbench as wb; result = {expression}; str(result); "
        "print(json.dumps({'verdict': getattr(result, 'verdict', None)})); "
        "raise SystemExit(getattr(result, 'exit_status', 0))"
    )
    return [sys.executable, "-c", script]


def notebook(name: str, **parameters: object) -> Words:
    return command("notebook", name, *(word for pair in parameters.items() for word in ("-p", *pair)))


def script(name: str, *words: object) -> Words:
    """A neighbour that times calls inside its own process, and prints them as JSON."""
    return [sys.executable, Path(__file__).resolve().with_name(name), *map(str, words)]


def timed(
    words: Words,
    expect: Collection[int] = PASSES,
    *,
    cores: int | None = None,
    environment: Mapping[str, str] | None = None,
) -> Timing:
    def pin() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(
            words, stdout=stdout, stderr=stderr, env=environment, preexec_fn=pin if cores else None
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = status = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        printed, complaint = _json_object(stdout.read()), stderr.read()[-2_000:].decode(errors="replace")
    # A traceback exits with 1 too, so that status counts only with its verdict.
    crashed = printed.get("error") or (status == 1 and printed.get("verdict") != "fail_contract")
    if status not in expect or crashed:
        said = [printed.get("error"), *printed.get("reasons", ()), complaint]
        said += [reason for run in printed.get("runs", ()) for reason in run["reasons"]][:5]
        raise Failed("\n".join([f"Status {status} from {shlex.join(map(str, words))}", *filter(None, said)]))
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), printed)


def _json_object(output: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(output), dict):
            return found
    return {}


def medians(repeats: int, *rivals: Callable[[], Timing]) -> list[Timing]:
    """Rivals take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[rival() for rival in rivals] for _ in range(repeats)]
    return [_median(timings) for timings in zip(*rounds, strict=True)]


def _median(timings: Sequence[Timing]) -> Timing:
    middle = statistics.median_high(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == middle)
