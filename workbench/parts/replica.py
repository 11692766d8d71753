"""One process under test."""

import asyncio
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

from workbench.engine.logs import ProcessLog
from workbench.engine.rig import Rig
from workbench.evidence.records import ReplicaRecord
from workbench.infra.reaper import Reaper, signal_group
from workbench.parts.log_lines import LogLines


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Replica:
    """Its output goes to a log of its own, with secrets taken out."""

    def __init__(
        self,
        rig: Rig,
        reaper: Reaper,
        process: subprocess.Popen[bytes],
        record: ReplicaRecord,
        listener: Callable[[bytes], None],
    ) -> None:
        self._rig, self._reaper, self._process = rig, reaper, process
        self._ending = threading.Lock()
        self.record, self.pid = record, process.pid
        lines, name = LogLines(rig, record.replica), record.part.removeprefix("new ")

        def hear(text: bytes) -> None:
            lines.add(text)
            listener(text)

        self.log = ProcessLog(process.stdout, rig.folder / f"{name}-{record.replica}.log", rig.secrets, hear)
        rig.recorder.note(self.record)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []

    def family(self) -> list[psutil.Process]:
        try:
            return [psutil.Process(self.pid), *self.descendants()]
        except psutil.NoSuchProcess:
            return []

    def listening_ports(self) -> set[int]:
        found: set[int] = set()
        for process in self.family():
            with suppress(psutil.Error):
                found |= {
                    one.laddr[1] for one in process.net_connections("tcp") if one.status == psutil.CONN_LISTEN
                }
        return found

    def processor_seconds(self) -> float:
        used = 0.0
        for process in self.family():
            with suppress(psutil.Error):
                used += sum(process.cpu_times()[:2])
        return used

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

    async def terminated(self) -> None:
        """One that was sent SIGTERM may have left children, which have the rest of its grace period."""
        await self._rig.until(lambda: self.record.sigterm_ms is None or self.record.ended_ms is not None)

    def end(self) -> None:
        """Blocks briefly. Safe from any thread, and more than once."""
        with self._ending:
            if self.record.ended_ms is None:
                self._reaper.end(self._process)
                self.record.ended_ms, self.record.exit_status = (
                    self._rig.load_time_ms,
                    self._process.returncode,
                )
                self.log.finish()
                self.record.output_tail = self.log.tail
                self._rig.recorder.note(self.record)
