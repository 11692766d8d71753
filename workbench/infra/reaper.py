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
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

# Inherited, so it also finds a descendant that has left its process group.
_MARK_VARIABLE = "WORKBENCH_STARTED_BY"


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


class Reaper:
    def __init__(self) -> None:
        self._mark = uuid.uuid4().hex
        self._helper = subprocess.Popen(
            [sys.executable, "-P", __file__, self._mark], stdin=subprocess.PIPE, start_new_session=True
        )
        self._lock = threading.Lock()

    def folder(self, parent: str | None = None) -> Path:
        """A private folder that is removed at the end."""
        path = Path(parent or tempfile.gettempdir(), f"workbench-{os.urandom(8).hex()}")
        self._tell("add", str(path))  # First, so that no kill can fall between the two.
        path.mkdir(0o700)
        return path

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """A process that leads a group of its own, so that a terminal's Ctrl-C does not reach it."""
        options["env"] = {**options.get("env", os.environ), _MARK_VARIABLE: self._mark}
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


def _serve(mark: str) -> None:
    targets: set[int | str] = set()
    for line in sys.stdin:
        verb, target = json.loads(line)
        (targets.add if verb == "add" else targets.discard)(target)
    for target in targets:
        if isinstance(target, int):
            signal_group(target, signal.SIGKILL)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(_MARK_VARIABLE) == mark:
                process.kill()
    for target in targets:
        # A process that is dying can still add a file, so one pass may not be enough.
        for _ in range(20):
            if isinstance(target, str) and os.path.exists(target):  # noqa: PTH110
                shutil.rmtree(target, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
