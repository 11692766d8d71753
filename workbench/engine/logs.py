"""The log of a process under test, which its output reaches only once the secrets are hidden."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from workbench.secrets.hiding import Secrets

_TAIL_LINES, _TAIL_LINE_BYTES = 15, 300
_READ_BYTES = 1 << 16
_MAX_LOG_BYTES = 50 << 20


class ProcessLog:
    """Copies the output on a thread of its own. A process that says nothing leaves no file."""

    def __init__(
        self,
        output: IO[bytes] | None,
        path: Path,
        secrets: Secrets,
        listener: Callable[[bytes], object] = len,
    ) -> None:
        """The listener is given whole lines, on that thread."""
        self._listener = listener
        self._tail: deque[bytes] = deque(maxlen=_TAIL_LINES)
        self._copier = threading.Thread(target=self._copy, args=(output, path, secrets), daemon=True)
        self._copier.start()

    @property
    def tail(self) -> str:
        lines = (
            line if len(line) < _TAIL_LINE_BYTES else line[:_TAIL_LINE_BYTES] + b"..."
            for line in list(self._tail)
        )
        return b"\n".join(lines).decode(errors="replace").rstrip()

    def finish(self) -> None:
        """Call this once the process has ended. It waits only briefly, as a child may hold the pipe open."""
        self._copier.join(1)

    def _copy(self, output: IO[bytes], path: Path, secrets: Secrets) -> None:
        room = _MAX_LOG_BYTES
        with output:
            chunks = iter(lambda: os.read(output.fileno(), _READ_BYTES), b"")
            for text in filter(None, secrets.hide_in_stream(chunks)):
                self._tail.extend(text.removesuffix(b"\n").rsplit(b"\n", _TAIL_LINES)[-_TAIL_LINES:])
                self._listener(text)
                # The pipe is read to its end whatever happens to the log, or the process would block.
                with suppress(OSError), path.open("ab") as log:
                    log.write(text[:room])
                room = max(0, room - len(text))
