"""One process under test."""

import asyncio
import subprocess
import threading
from contextlib import suppress

import psutil

from workbench.engine.logs import ProcessLog
from workbench.engine.rig import Rig
from workbench.evidence.records import ReplicaRecord
from workbench.infra.reaper import Reaper, signal_group


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Replica:
    """Its output goes to a log of its own, with secrets taken out."""

    def __init__(
        self, rig: Rig, reaper: Reaper, process: subprocess.Popen[bytes], record: ReplicaRecord, role: str
    ) -> None:
        self._rig, self._reaper, self._process = rig, reaper, process
        self._ending = threading.Lock()
        self.record, self.pid = record, process.pid
        self.log = ProcessLog(process.stdout, rig.folder / f"{role}-{record.replica}.log", rig.secrets)
        rig.recorder.note(self.record)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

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
                self.record.ended_ms, self.record.exit_status = (
                    self._rig.load_time_ms,
                    self._process.returncode,
                )
                self.log.finish()
                self.record.output_tail = self.log.tail
                self._rig.recorder.note(self.record)
