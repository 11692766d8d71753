"""The lines of a process that go into the evidence, with their times."""

import re
from time import monotonic

from workbench.engine.rig import Rig
from workbench.evidence.records import LogLine

_ALARMING = re.compile(
    rb"^\s|error|exception|warn|fatal|panic|traceback|fail|lost|closed|refused|timed? ?out", re.I
)
_BURST, _LINES_A_SECOND, _LINE_BYTES = 300, 10, 300


class LogLines:
    """Alarming lines have an allowance of their own, so that routine ones cannot crowd them out."""

    def __init__(self, rig: Rig, replica: int) -> None:
        self._rig, self._replica = rig, replica
        self._allowances, self._topped_up_s = [float(_BURST)] * 2, monotonic()

    def add(self, text: bytes) -> None:
        earned, self._topped_up_s = (monotonic() - self._topped_up_s) * _LINES_A_SECOND, monotonic()
        self._allowances = [min(_BURST, allowance + earned) for allowance in self._allowances]
        for line in filter(bytes.strip, text.splitlines()) if max(self._allowances) >= 1 else ():
            if self._allowances[is_alarming := bool(_ALARMING.search(line[:_LINE_BYTES]))] >= 1:
                self._allowances[is_alarming] -= 1
                said = line[:_LINE_BYTES].decode(errors="replace") + "..." * (len(line) > _LINE_BYTES)
                self._rig.recorder.note(
                    LogLine(replica=self._replica, at_ms=self._rig.load_time_ms, line=said)
                )
