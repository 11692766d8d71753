"""The service's processes, supervised as an orchestrator would: restarted when they exit, never when stuck."""

import asyncio
import signal
import subprocess
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from workbench.engine.rig import Rig
from workbench.evidence.records import ReplicaRecord
from workbench.infra.reaper import Reaper, signal_group
from workbench.scenario.service import Service

_RESTART_AFTER_MS = 500
_TAIL_LINES = 15
_LINE_BYTES = 1 << 16
_MAX_LOG_BYTES = 50 << 20


class Replica:
    """One process. Its output goes to a log of its own, with the broker's password taken out."""

    def __init__(
        self, rig: Rig, reaper: Reaper, process: subprocess.Popen[bytes], number: int, secret: str
    ) -> None:
        self._rig, self._reaper, self._process = rig, reaper, process
        self._tail: deque[bytes] = deque(maxlen=_TAIL_LINES)
        self._ending = threading.Lock()
        self.record = ReplicaRecord(replica=number, started_ms=rig.load_time_ms)
        path = rig.folder / f"service-{number}.log"
        self._copier = threading.Thread(
            target=self._copy, args=(process.stdout, path, secret.encode()), daemon=True
        )
        self._copier.start()
        rig.recorder.note(self.record)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def tail(self) -> str:
        return b"".join(list(self._tail)).decode(errors="replace").rstrip()

    def signal(self, number: int) -> None:
        if self.is_alive:
            signal_group(self._process.pid, number)

    async def terminate(self, grace_ms: int) -> None:
        """SIGTERM to the process alone, then SIGKILL to all of it."""
        if self.is_alive:
            self.record.sigterm_ms = self._rig.load_time_ms
            self._process.terminate()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._rig.until(lambda: not self.is_alive), grace_ms / 1_000)
            self.record.needed_sigkill = self.is_alive
        await asyncio.to_thread(self.end)

    def end(self) -> None:
        """Blocks briefly. Safe from any thread, and more than once."""
        with self._ending:
            if self.record.ended_ms is None:
                self._reaper.end(self._process)
                self._copier.join(1)
                self.record.ended_ms, self.record.exit_status = (
                    self._rig.load_time_ms,
                    self._process.returncode,
                )
                self.record.output_tail = self.tail
                self._rig.recorder.note(self.record)

    def _copy(self, output: IO[bytes], path: Path, secret: bytes) -> None:
        room, carried = _MAX_LOG_BYTES, b""
        with output:
            while line := carried + (read := output.readline(_LINE_BYTES)):
                line, carried = line.replace(secret, b"***"), b""
                if len(read) == _LINE_BYTES:  # The secret may lie across the cut in a very long line.
                    line, carried = line[: -len(secret)], line[-len(secret) :]
                self._tail.append(line if len(line) < 300 else line[:300] + b"...\n")
                room -= len(line)
                # The pipe is read to its end whatever happens to the log, or the service would block.
                with suppress(OSError), path.open("ab") as log:
                    log.write(line if room >= 0 else b"")


class Fleet:
    def __init__(self, rig: Rig, reaper: Reaper, service: Service, command: list[str], secret: str) -> None:
        self._rig, self._reaper, self._service, self._command, self._secret = (
            rig,
            reaper,
            service,
            command,
            secret,
        )
        self._environment: dict[str, str] = {}
        self._supervisor: asyncio.Task[bool] | None = None
        self.history: list[Replica] = []
        self.current: list[Replica] = []

    def start(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self.current = [self.launch() for _ in range(self._service.replicas)]
        self._supervisor = self._rig.spawn(self._supervise(), "supervising the service")

    def launch(self) -> Replica:
        process = self._reaper.start(
            self._command,
            cwd=self._service.folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.history.append(
            replica := Replica(self._rig, self._reaper, process, len(self.history) + 1, self._secret)
        )
        return replica

    async def stop(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        await asyncio.gather(*(replica.terminate(self._service.grace_ms) for replica in self.history))

    def kill(self) -> int:
        """Returns how many were alive. The supervisor starts new ones."""
        alive = [replica for replica in self.current if replica.is_alive]
        for replica in alive:
            replica.record.killed_by_fault = True
            replica.signal(signal.SIGKILL)
        return len(alive)

    async def _supervise(self) -> None:
        while True:
            await self._rig.until(lambda: not all(replica.is_alive for replica in self.current))
            dead = [replica for replica in self.current if not replica.is_alive]
            for replica in dead:
                await asyncio.to_thread(replica.end)
            await self._rig.clock.sleep(_RESTART_AFTER_MS)
            self.current[:] = [self.launch() if replica in dead else replica for replica in self.current]
