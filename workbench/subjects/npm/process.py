"""A Node process that the workbench talks to in lines of JSON."""

import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from workbench.engine.logs import ProcessLog
from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.infra.node import Node
from workbench.infra.reaper import Reaper
from workbench.scenario.durations import format_duration
from workbench.scenario.event import encode

_MAIN = Path(__file__).with_name("sidecar") / "main.mjs"


class SidecarError(RuntimeError):
    """It raised, died or hung."""


class Reply(msgspec.Struct):
    steps: list[int] = []
    ids: list[str] = []
    outputs: list[msgspec.Raw] = []
    snapshots: dict[str, str] = {}
    notes: list[tuple[str, Any]] = []
    error: str | None = None
    stack: str = ""
    refused: bool = False


_decode = msgspec.json.Decoder(Reply).decode


@dataclass(frozen=True)
class Runtime:
    node: Node
    project: Path
    # Where the packages are that the project lacks.
    fallback: Path
    reaper: Reaper


class Sidecar:
    def __init__(self, role: str, runtime: Runtime, rig: Rig) -> None:
        self._reaper = runtime.reaper
        self.socket, theirs = socket.socketpair()
        # Less than the run's own limit, so that the hang is put down to the sidecar.
        self._patience_ms = rig.scenario.stall_after_ms * 3 // 4
        self.socket.settimeout(self._patience_ms / 1_000)
        self._unread = bytearray()
        command = [runtime.node.program, "--no-warnings", _MAIN, role, theirs.fileno(), runtime.fallback]
        with theirs:
            process = runtime.reaper.start(
                list(map(str, command)),
                cwd=runtime.project,
                env=runtime.node.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
            )
        self._process: subprocess.Popen[bytes] | None = process
        self._log = ProcessLog(process.stdout, rig.folder / f"sidecar-{role}.log", rig.secrets)

    def say(self, message: object) -> None:
        try:
            self.socket.sendall(encode(message) + b"\n")
        except TimeoutError:
            raise self._hung() from None
        except OSError:
            pass  # It has gone. What it said last is still to be read, and tells why.

    def has_reply(self) -> bool:
        return b"\n" in self._unread

    def receive(self) -> None:
        """Blocks until more has come."""
        try:
            data = self.socket.recv(1 << 20)
        except TimeoutError:
            raise self._hung() from None
        except OSError:
            data = b""
        if not data:
            status = self.end()
            said = self._log.tail.strip()
            raise SidecarError(f"the sidecar ended with status {status}" + (f": {said}" if said else ""))
        self._unread += data

    def reply(self) -> Reply:
        """Blocks until there is one. Raises what the sidecar raised."""
        while (end := self._unread.find(b"\n")) < 0:
            self.receive()
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        reply = _decode(line)
        if reply.error is None:
            return reply
        if reply.refused:
            raise InputError(reply.error.removeprefix("Error: "))
        error = SidecarError(reply.error)
        error.add_note(reply.stack)
        raise error

    def end(self) -> int | None:
        """Safe to repeat. Returns its exit status the first time."""
        process, self._process = self._process, None
        if not process:
            return None
        self._reaper.end(process)
        self._log.finish()
        return process.returncode

    def _hung(self) -> SidecarError:
        self.end()
        return SidecarError(
            f"the sidecar gave no answer for {format_duration(self._patience_ms)}, and was killed"
        )
