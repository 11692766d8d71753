"""What has happened to each event so far: recorded as evidence, and kept to know when the run is over."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from workbench.engine.rig import Rig
from workbench.engine.witness import Witness
from workbench.evidence.records import Outcome, Point, Route, place


@dataclass
class _Trigger:
    step: str
    left: int
    fired: asyncio.Future[None]
    at_once: Callable[[], None]


@dataclass
class _Recovery:
    """Work has resumed once an event that was delivered after the fault is done.

    A consumer that kept its connection may hold a large prefetch, so for it any work after the fault counts.
    """

    witness: Witness
    kept_its_connection: bool
    delivered: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.missing: set[str] = set()
        self.progress_ms = 0.0
        self.canary = f"{rig.scenario.nodes[0]}-canary"
        self.effect_error: str | None = None
        self.subject_publishes = self.rejections = 0
        self.refusals_are_intended = False
        self._committed: set[str] = set()
        self._sends_are_failing = False
        self._rejected: set[str] = set()
        self._acknowledged: set[str] = set()
        self.canary_steps: set[str] = set()
        self.faults_begun = 0
        self._finished: set[str] = set()
        self._publishes: Counter[str] = Counter()
        self._outputs: Counter[str] = Counter()
        self._counted_early: Counter[str] = Counter()
        self._awaiting_confirm: set[str] = set()
        self._triggers: list[_Trigger] = []
        self._recoveries: list[_Recovery] = []

    def attempt(self, event_id: str) -> int | None:
        return None if event_id == self.canary else self._rig.recorder.attempt(event_id)

    def settle(self, event_id: str, attempt: int | None, outcome: Outcome) -> None:
        is_intended = outcome is Outcome.refused and self.refusals_are_intended
        self._sends_are_failing = outcome is not Outcome.confirmed and not is_intended
        if attempt is None:
            self.canary_steps.add("unsent" if self._sends_are_failing else "sent")
            return
        self._rig.recorder.settle(attempt, outcome)
        if outcome is Outcome.confirmed and event_id not in self._finished:
            self.missing.add(event_id)

    def in_the_queue(self) -> set[str]:
        return self.missing - self._acknowledged

    @property
    def may_be_retried(self) -> bool:
        """Whether a missing event was passed on or rejected, and so may be waiting in a retry queue."""
        return any(event_id in self._publishes or event_id in self._rejected for event_id in self.missing)

    @property
    def unpublished(self) -> int:
        return sum(event_id not in self._publishes for event_id in self.missing)

    def destroyed(self, event_ids: set[str]) -> None:
        self.missing -= event_ids
        for event_id in sorted(event_ids):
            self._see(event_id, Point.destroyed)

    def consumed_by_the_workbench(self, message_id: str, redelivered: bool) -> None:
        self.delivered(message_id, redelivered)
        self.output(message_id, redelivered)

    def poisoned(self, event_id: str) -> None:
        self._see(event_id, Point.poisoned)

    def delivered(self, message_id: str, again: bool) -> None:
        if self._see(message_id, Point.ingress, Route.redelivery if again else Route.normal, "deliver"):
            for recovery in self._recoveries:
                recovery.delivered.add(message_id)

    def committed(self, event_id: str) -> None:
        """A consumer wrote to the database. Only its first commit for an event is a step."""
        if event_id not in self._committed:
            self._committed.add(event_id)
            self._step("commit")

    def about_to_acknowledge(self) -> None:
        self._step("effect")

    def acknowledged(self, message_id: str) -> None:
        self._acknowledged.add(message_id)
        self._see(message_id, Point.ack, step="ack")
        for recovery in self._recoveries:
            if recovery.kept_its_connection:
                recovery.delivered.add(message_id)
        if self._recoveries and message_id in self._finished:
            self._finish(message_id)

    def rejected(self, message_id: str, requeued: bool) -> None:
        self._rejected.add(message_id)
        self.rejections += not requeued
        self._see(message_id, Point.reject, Route.requeue if requeued else Route.normal)

    def published(self, message_id: str, wants_confirm: bool, is_input: bool) -> None:
        self.subject_publishes += 1
        if is_input:
            self._step("publish")
            return
        is_resend = self.faults_begun and message_id in self._awaiting_confirm
        self._see(message_id, Point.publish, Route.resend if is_resend else Route.normal, "publish")
        self._publishes[message_id] += 1
        if wants_confirm:
            self._awaiting_confirm.add(message_id)

    def confirmed(self, message_id: str) -> None:
        self._awaiting_confirm.discard(message_id)
        self._see(message_id, Point.confirm)

    def output(self, message_id: str, redelivered: bool) -> None:
        if self._is_read_again(message_id, redelivered):
            return
        self._outputs[message_id] += 1
        if self._see(message_id, Point.egress, step="output"):
            self._finish(message_id)

    def dead_lettered(self, message_id: str, redelivered: bool) -> None:
        if self._see(message_id, Point.dead_letter, step="dead letter"):
            self._finish(message_id)

    def trigger(self, step: str, nth: int, at_once: Callable[[], None]) -> asyncio.Future[None]:
        """Done at the nth time from now that a message takes this step."""
        self._triggers.append(trigger := _Trigger(step, nth, self._rig.clock.loop.create_future(), at_once))
        return trigger.fired

    def watch_recovery(self, witness: Witness, kept_its_connection: bool) -> None:
        self._recoveries.append(_Recovery(witness, kept_its_connection))

    def nothing_is_left(self) -> None:
        """The queue is empty. That is a recovery, unless it is because the producer can no longer publish."""
        while self._recoveries and not self._sends_are_failing:
            self._recoveries.pop().witness.recovered()

    def _is_read_again(self, message_id: str, redelivered: bool) -> bool:
        """After a lost connection the workbench's own consumer gets copies again. They are not the service's.

        Such a copy looks like a later one whose first delivery was cut off, so it counts while a publish is
        unaccounted for. If that publish then arrives after all, it has been counted already.
        """
        counted = self._outputs[message_id]
        if counted < max(1, self._publishes[message_id]):
            if redelivered and counted:
                self._counted_early[message_id] += 1
            return False
        if not redelivered and self._counted_early[message_id]:
            self._counted_early[message_id] -= 1
            return True
        return redelivered

    def _finish(self, event_id: str) -> None:
        if event_id not in self._finished:
            self._finished.add(event_id)
            self.missing.discard(event_id)
            self.progress_ms = self._rig.clock.now_ms
        for recovery in [recovery for recovery in self._recoveries if event_id in recovery.delivered]:
            self._recoveries.remove(recovery)
            recovery.witness.recovered()

    def _see(self, event_id: str, point: Point, route: Route = Route.normal, step: str = "") -> bool:
        """False for the canary, which is no part of the load."""
        if event_id == self.canary:
            self.canary_steps.add(step)
            return False
        self._rig.recorder.see((event_id, self._rig.clock.now_ms, place(point, route)))
        self._step(step)
        return True

    def _step(self, step: str) -> None:
        for trigger in self._triggers:
            trigger.left -= trigger.step == step
            if not trigger.left and not trigger.fired.done():
                trigger.at_once()
                trigger.fired.set_result(None)
