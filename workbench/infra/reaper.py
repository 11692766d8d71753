"""Ends what the workbench started, even if the workbench itself is killed.

This file is also the helper process. It is told what to clean up through a pipe, and does so when that closes.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

# A descendant can leave its process group and its environment, but it keeps its limits. Linux has long ignored the
# one on file locks, so a random number there marks a family of processes, with its reaper's number in the high bits.
_RLIMIT_LOCKS, _FAMILY_BITS = 10, 20
_CAN_MARK = sys.platform == "linux"
_marking = threading.Lock()


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _kill_marked(marks: range) -> None:
    """Again until none is left, because one may fork as it is killed."""
    killed: set[psutil.Process] = set()
    while found := {process for process in psutil.process_iter() if _mark_of(process) in marks} - killed:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        killed |= found


def _mark_of(process: psutil.Process) -> int:
    try:
        # This process wears each mark for a moment itself.
        return process.rlimit(_RLIMIT_LOCKS)[0] if _CAN_MARK and process.pid != os.getpid() else 0
    except (psutil.Error, OSError):
        return 0


@contextmanager
def _marked(mark: int) -> Iterator[None]:
    """For a child to inherit. To set it in the child would take a whole fork, which is slow for a large process."""
    if not _CAN_MARK:
        yield
        return
    import resource

    with _marking:
        usual, hard = resource.getrlimit(_RLIMIT_LOCKS)
        resource.setrlimit(_RLIMIT_LOCKS, (mark if hard == resource.RLIM_INFINITY else usual, hard))
        try:
            yield
        finally:
            resource.setrlimit(_RLIMIT_LOCKS, (usual, hard))


class Reaper:
    def __init__(self) -> None:
        self._mark = (1 << 41 | int.from_bytes(os.urandom(5))) << _FAMILY_BITS
        self._families = count(self._mark + 1)
        self._helper = subprocess.Popen(
            [sys.executable, "-P", __file__, str(self._mark)], stdin=subprocess.PIPE, start_new_session=True
        )
        self._lock = threading.Lock()

    def folder(self, parent: str | None = None) -> Path:
        """A private folder that is removed at the end."""
        path = Path(parent or tempfile.gettempdir(), f"workbench-{os.urandom(8).hex()}")
        self._tell("add", str(path))  # First, so that no kill can fall between the two.
        path.mkdir(0o700)
        return path

    @contextmanager
    def family(self) -> Iterator[int]:
        """At the end, all that was started in it is killed, with every descendant, however it has detached itself."""
        mark = next(self._families)
        try:
            yield mark
        finally:
            _kill_marked(range(mark, mark + 1))

    def start(self, command: list[str], family: int | None = None, **options: Any) -> subprocess.Popen[bytes]:
        """A process that leads a group of its own, so that a terminal's Ctrl-C does not reach it."""
        with _marked(family or self._mark):
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self._tell("add", process.pid)
        return process

    def end(self, process: subprocess.Popen[bytes]) -> None:
        """Kill the process and all that it started. Call this once for each, even if it has exited."""
        signal_group(process.pid, signal.SIGKILL)
        process.wait()
        self._tell("discard", process.pid)

    def close(self) -> None:
        with self._lock:
            self._helper.communicate()

    def _tell(self, verb: str, target: int | str) -> None:
        with self._lock:
            if self._helper.stdin and not self._helper.stdin.closed:
                self._helper.stdin.write(json.dumps([verb, target]).encode() + b"\n")
                self._helper.stdin.flush()


def _serve(mark: int) -> None:
    targets: set[int | str] = set()
    for line in sys.stdin:
        verb, target = json.loads(line)
        (targets.add if verb == "add" else targets.discard)(target)
    for target in targets:
        if isinstance(target, int):
            signal_group(target, signal.SIGKILL)
    _kill_marked(range(mark, mark + (1 << _FAMILY_BITS)))
    for target in targets:
        # A process that is dying can still add a file, so one pass may not be enough.
        for _ in range(20):
            if isinstance(target, str) and os.path.exists(target):  # noqa: PTH110
                shutil.rmtree(target, ignore_errors=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
