"""The service's processes, supervised as an orchestrator would: restarted when they exit, never when stuck."""

import asyncio
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from workbench.engine.logs import ProcessLog
from workbench.engine.rig import Rig
from workbench.evidence.records import ReplicaRecord
from workbench.infra.reaper import Reaper, signal_group
from workbench.scenario.service import Service

_RESTART_AFTER_MS = 500


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Replica:
    """One process. Its output goes to a log of its own, with secrets taken out."""

    def __init__(
        self, rig: Rig, reaper: Reaper, process: subprocess.Popen[bytes], record: ReplicaRecord, role: str
    ) -> None:
        self._rig, self._reaper, self._process = rig, reaper, process
        self._ending = threading.Lock()
        self.record, self.pid = record, process.pid
        self._log = ProcessLog(process.stdout, rig.folder / f"{role}-{record.replica}.log", rig.secrets)
        rig.recorder.note(self.record)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def tail(self) -> str:
        return self._log.tail

    def descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []

    def signal(self, number: int) -> None:
        if self.is_alive:
            signal_group(self._process.pid, number)

    async def terminate(self, grace_ms: int) -> None:
        """SIGTERM to the process and, once it has gone, to what it leaves behind, as a shell does. Then SIGKILL."""
        if self.is_alive:
            family = self.descendants()
            self.record.sigterm_ms, self.record.needed_sigkill = self._rig.load_time_ms, True
            self._process.terminate()
            with suppress(TimeoutError):
                async with asyncio.timeout(grace_ms / 1_000):
                    await self._rig.until(lambda: not self.is_alive)
                    for process in family:
                        with suppress(psutil.Error):
                            process.terminate()
                    await self._rig.until(lambda: not any(map(_is_running, family)))
                    self.record.needed_sigkill = False
        await asyncio.to_thread(self.end)

    def end(self) -> None:
        """Blocks briefly. Safe from any thread, and more than once."""
        with self._ending:
            if self.record.ended_ms is None:
                self._reaper.end(self._process)
                self._log.finish()
                self.record.ended_ms, self.record.exit_status = (
                    self._rig.load_time_ms,
                    self._process.returncode,
                )
                self.record.output_tail = self.tail
                self._rig.recorder.note(self.record)


class Fleet:
    def __init__(self, rig: Rig, reaper: Reaper, service: Service, numbers: Iterator[int], role: str) -> None:
        self._numbers, self.role = numbers, role
        self._rig, self._reaper, self._service = rig, reaper, service
        self._supervisor: asyncio.Task[bool] | None = None
        self._has_ended = False
        self.environment: dict[str, str] = {}
        self.history: list[Replica] = []
        self.current: list[Replica] = []

    @property
    def alive(self) -> list[Replica]:
        return [replica for replica in self.current if replica.is_alive]

    def start(self) -> None:
        self.current = [self.launch() for _ in range(self._service.replicas if self._service.command else 0)]
        self._supervisor = self._rig.spawn(self._supervise(), "supervising the service")

    def launch(self, producer_command: list[str] | None = None, pass_fds: Sequence[int] = ()) -> Replica:
        process = self._reaper.start(
            producer_command or list(self._service.command),
            cwd=self._service.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=pass_fds,
        )
        number, now_ms = next(self._numbers), self._rig.load_time_ms
        record = ReplicaRecord(
            replica=number,
            is_producer=bool(producer_command),
            is_relay=self.role == "relay",
            started_ms=now_ms,
        )
        self.history.append(
            replica := Replica(
                self._rig, self._reaper, process, record, "producer" if producer_command else self.role
            )
        )
        return replica

    async def stop(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        replicas = (replica for replica in self.history if not replica.record.is_producer)
        await asyncio.gather(*(replica.terminate(self._service.grace_ms) for replica in replicas))
        await asyncio.to_thread(self.end_all)

    def end_all(self) -> None:
        """Blocks briefly. Safe from any thread."""
        self._has_ended = True
        for replica in self.history:
            replica.end()

    async def _supervise(self) -> None:
        while True:
            await self._rig.until(lambda: not all(replica.is_alive for replica in self.current))
            dead = [replica for replica in self.current if not replica.is_alive]
            for replica in dead:
                await asyncio.to_thread(replica.end)
            await self._rig.clock.sleep(_RESTART_AFTER_MS)
            if self._has_ended:
                return
            self.current[:] = [self.launch() if replica in dead else replica for replica in self.current]
