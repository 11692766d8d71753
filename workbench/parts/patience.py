"""How long a system may go without progress."""

from workbench.engine.rig import Rig
from workbench.evidence.records import Setting
from workbench.evidence.steps import Step
from workbench.parts.ledger import Ledger
from workbench.scenario.service import RECOVER_WITHIN_MS
from workbench.wire.link import Link

# The slowest common client gives up on a silent link after three heartbeats and three seconds. So does RabbitMQ.
_HEARTBEATS_TO_NOTICE, _NOTICE_MARGIN_MS = 3, 5_000
_LEAST_TURN_MS = 3_000


class Patience:
    """`recover_within`, counted from the last progress. Unless the file sets it, it allows for this system's pace."""

    def __init__(self, rig: Rig, ledger: Ledger) -> None:
        self._rig, self._ledger = rig, ledger
        self._stated_ms = rig.scenario.contract.recover_within_ms
        self._canary_ms = self._since_ms = 0.0
        self._was_exhausted = False
        self._heartbeats_s: dict[Link, int] = {}
        # By when each silent link must have been noticed.
        self._silent: dict[Link, float] = {}

    @property
    def limit_ms(self) -> float:
        return self._stated_ms or RECOVER_WITHIN_MS + 2_000 * int(self._canary_ms // 1_000)

    @property
    def turn_ms(self) -> float:
        """How long one message is given to itself."""
        return _LEAST_TURN_MS + 2 * self._canary_ms

    @property
    def has_run_out(self) -> bool:
        now_ms = self._rig.clock.now_ms
        if any(now_ms < until_ms for until_ms in self._silent.values()):
            self.renew()
        has_run_out = now_ms - max(self._since_ms, self._ledger.progress_ms) > self.limit_ms
        self._was_exhausted |= has_run_out
        return has_run_out

    def begin(self, canary_ms: float) -> None:
        """The clock is about to start again from zero."""
        self._canary_ms, self._since_ms, self._ledger.progress_ms = canary_ms, 0, 0
        self._rig.recorder.note(Setting(name="contract.recover_within_ms", value=f"{self.limit_ms:.0f}"))

    def renew(self) -> None:
        """A fault has just ended, or the system is waiting for a good reason."""
        self._since_ms = self._rig.clock.now_ms

    def allow_for_more_work(self) -> None:
        """One that has already failed to finish earlier work is not waited for all over again."""
        spent_ms = max(0, self.limit_ms - self.turn_ms) if self._was_exhausted and self._ledger.missing else 0
        self._since_ms = max(self._since_ms, self._rig.clock.now_ms - spent_ms)

    def note(self, step: Step, link: Link) -> None:
        if step.kind == "open" and step.amount:
            self._heartbeats_s[link] = step.amount
        elif (
            (step.kind, step.detail) == ("cut", "silenced")
            and link in self._heartbeats_s
            and not self._stated_ms
        ):
            wait_ms = _HEARTBEATS_TO_NOTICE * 1_000 * self._heartbeats_s[link] + _NOTICE_MARGIN_MS
            self._silent[link] = self._rig.clock.now_ms + wait_ms
        elif step.kind == "disconnect":
            self._heartbeats_s.pop(link, None)
            self._silent.pop(link, None)
