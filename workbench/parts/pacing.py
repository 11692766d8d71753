"""When each event is handed to the load."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from workbench.scenario.event import Event

if TYPE_CHECKING:
    from workbench.parts.system import System

# So many of a timed load's last events, on average, wait for a fault that is still on.
_LAST_EVENTS, _LEAST_LAST_MS = 8, 500
# After its ack, for an effect that has no id to be told from those of the next input.
_AFTERMATH_MS = 150
_POLL_MS = 2


class Pacing:
    """Some of the load always comes after the faults, however long the workbench takes over them.

    A counted load goes in waves: one for each fault, and one after the last.
    """

    def __init__(self, system: "System") -> None:
        scenario = system.rig.scenario
        self._system, self._counted, briefing = system, scenario.load, system.briefing
        # Effects that have no id can be told apart only while one input is in flight.
        self._is_strict = bool(briefing.clean_run or (briefing.lesson and briefing.lesson.anonymous))
        self._at_once = 1 if self._is_strict else scenario.load and scenario.load.at_once
        self._waiting: deque[Event] = deque()
        last_ms = max(_LEAST_LAST_MS, _LAST_EVENTS * 1_000 / scenario.steady_rate)
        self._last_from_ms = scenario.duration_ms - min(last_ms, scenario.duration_ms / 4)
        self._faults_on = self._added = self._sent = 0
        self._waves, self._open_waves = len(scenario.faults) + 1, 0 if scenario.faults else 1
        # With the time at which each was sent.
        self._unfinished: dict[str, float] = {}
        self._turns = [asyncio.Event() for _ in range(self._waves)]
        self._turns[0].set()
        self.ended_faults = 0

    @property
    def in_flight(self) -> str | None:
        """The only input that can be causing anything, if there is one."""
        return self._system.ledger.latest if self._is_strict else None

    @property
    def pending(self) -> int:
        return len(self._waiting)

    @property
    def is_spent(self) -> bool:
        """Whether no more will be sent until a fault has ended."""
        return self._system.rig.phase != "running" and self._has_all and not self._is_next_due

    @property
    def is_at_rest(self) -> bool:
        """Whether each event that was sent is finished, or has had its time."""
        return not self._unfinished

    def add(self, event: Event) -> None:
        self._added += 1
        self._waiting.appendleft(event) if self._counted and self._counted.reversed else self._waiting.append(
            event
        )
        self._send_what_is_due()

    def open_wave(self, number: int) -> None:
        """They are numbered from 1, as the faults are."""
        self._open_waves = max(self._open_waves, number)

    async def until_the_turn_of(self, fault: int) -> None:
        """Without polling, since its step may come straight after the fault before it."""
        await self._turns[fault - 1].wait()

    def fault_ended(self) -> None:
        self.ended_faults += 1
        self._turns[self.ended_faults].set()
        if self.ended_faults == self._waves - 1:
            self.open_wave(self._waves)

    @contextmanager
    def fault_on(self) -> Iterator[None]:
        self._faults_on += 1
        try:
            yield
        finally:
            self._faults_on -= 1
            self._send_what_is_due()

    async def keep_sending(self) -> None:
        rig = self._system.rig
        while self._counted or self._at_once:
            await rig.clock.sleep(_POLL_MS if self._at_once and self._waiting else 5 * _POLL_MS)
            self._unfinished = {
                one: at_ms for one, at_ms in self._unfinished.items() if self._is_busy(one, at_ms)
            }
            self._waiting.clear() if rig.ended_by else self._send_what_is_due()

    @property
    def _has_all(self) -> bool:
        return not self._counted or self._added == self._counted.messages

    @property
    def _is_next_due(self) -> bool:
        if not self._waiting:
            return False
        if self._counted:
            return self._has_all and self._sent * self._waves < self._counted.messages * self._open_waves
        return not (self._faults_on and self._waiting[0].clock.physical_ms >= self._last_from_ms)

    def _send_what_is_due(self) -> None:
        system = self._system
        while self._is_next_due and len(self._unfinished) < (self._at_once or self._added + 1):
            event = self._waiting.popleft()
            self._sent += 1
            if self._counted or self._at_once:
                self._unfinished[event.id] = system.rig.clock.now_ms
            system.load.offer(event)

    def _is_busy(self, event_id: str, sent_ms: float) -> bool:
        system, ledger = self._system, self._system.ledger
        now_ms, watcher = system.rig.clock.now_ms, system.watcher
        is_unfinished = bool(system.load.pending) or event_id in ledger.missing
        if self._is_strict and (is_unfinished or system.held()):
            return not system.patience.has_run_out
        if now_ms - max(sent_ms, ledger.progress_ms if self._is_strict else 0) > system.patience.turn_ms:
            return False
        if is_unfinished or event_id in system.held():
            return True
        # As the canary did, it should reach a consumer.
        if "ack" in ledger.canary_steps and ledger.is_owed(event_id) and event_id not in ledger.acknowledged:
            return True
        is_settling = watcher is not None and watcher.has_seen_anonymous
        return is_settling and now_ms - ledger.progress_ms < _AFTERMATH_MS
