"""The evidence of a live run: journalled first, and built into the database alongside."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
from filelock import FileLock

from workbench.evidence import layout
from workbench.evidence.journal import Frame, JournalWriter
from workbench.evidence.store import Sealer

_FRAMES_AHEAD = 16


class EvidenceWriter:
    """Sealing goes on during the run, on its own thread, where DuckDB can use a second core."""

    def __init__(self, folder: Path, is_small: bool = False) -> None:
        self._lock = FileLock(folder / layout.LOCK)
        self._lock.acquire()
        self._journal = JournalWriter(folder / layout.JOURNAL)
        self._thread = ThreadPoolExecutor(1, "workbench-seal")
        self._sealer = self._thread.submit(Sealer, folder, is_small=is_small)
        self._added: list[Future[None]] = []

    def append(self, frame: Frame) -> None:
        """Raises OSError if evidence can no longer be written. After that, call only `close`."""
        self._journal.append(frame)
        self._added.append(self._thread.submit(lambda: self._sealer.result().builder.add([frame])))
        while self._added and (self._added[0].done() or len(self._added) > _FRAMES_AHEAD):
            self._wait(self._added.pop(0))

    def seal(self) -> None:
        """Raises OSError if the database cannot be written. The journal then stays."""
        self._journal.close()
        for added in self._added:
            self._wait(added)
        self._wait(self._thread.submit(lambda: self._sealer.result().builder.finish()))
        self._wait(self._thread.submit(lambda: self._sealer.result().publish()))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._journal.close()
        with suppress(duckdb.Error, OSError):
            self._sealer.result().discard()
        self._lock.release()

    @staticmethod
    def _wait(step: Future[None]) -> None:
        try:
            step.result()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            raise OSError(str(error)) from error
