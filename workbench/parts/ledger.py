"""A running tally of the events."""

from collections import Counter

from workbench.engine.rig import Rig
from workbench.evidence.records import Outcome
from workbench.evidence.steps import Step
from workbench.parts.ids import Ids
from workbench.scenario.service import MAX_DELIVERIES
from workbench.wire.link import Link

_MOVES = ("ack", "reject", "effect", "dead_letter", "found", "commit")
# An event that has moved so often is going round in circles, and that is no progress.
_MOVES_AN_EVENT = 40


class Ledger:
    """Tells when the load may begin and when a run may end. It judges nothing: checks read only the steps."""

    def __init__(self, rig: Rig, ids: Ids) -> None:
        self._rig, self._ids = rig, ids
        # The kinds of step that any canary has taken.
        self.canary_steps: set[str] = set()
        self.offered = set(ids.canaries)
        # Confirmed, and neither done nor set aside.
        self.missing: set[str] = set()
        self.acknowledged: set[str] = set()
        self.published: set[str] = set()
        self.parked: set[str] = set()
        # Poison that has been delivered too often, which nothing waits for any more.
        self.looping: set[str] = set()
        # The links that have asked for inputs.
        self.consuming: set[Link] = set()
        self.progress_ms = 0.0
        self.max_deliveries = rig.scenario.contract.max_deliveries or MAX_DELIVERIES
        # The last to be sent or delivered.
        self.latest: str | None = None
        self.last_sent: str | None = None
        self._sent_canaries: set[str] = set()
        self._confirmed: set[str] = set()
        self._done: set[str] = set()
        self._moves = Counter[str]()
        self._poison_deliveries: dict[str, int] = {}
        # For an event that is not here, any one effect will do.
        self._owed: dict[str, Counter[str]] = {}
        self._lapsing: set[str] = set()
        # Those that get a copy of what is done as well, and so are no place to park a message.
        self._ordinary_queues: set[str] = set()

    @property
    def has_a_done_canary(self) -> bool:
        return not self._done.isdisjoint(self._ids.canaries)

    @property
    def owed_by_a_canary(self) -> list[str]:
        return sorted(self._owed.get(self._ids.canaries[0], ()))

    @property
    def has_done_all(self) -> bool:
        return all(map(self.is_owed, self.offered.difference(self._ids.canaries)))

    @property
    def is_going_in_circles(self) -> bool:
        return bool(self.missing) and all(self._moves[one] >= _MOVES_AN_EVENT for one in self.missing)

    def was_sent(self, canary: str) -> bool:
        return canary in self._sent_canaries

    def is_done(self, event_id: str) -> bool:
        return event_id in self._done and event_id not in self.parked

    def is_settled(self, event_id: str) -> bool:
        return event_id in self.parked or (event_id in self._done and event_id in self.acknowledged)

    def is_owed(self, event_id: str) -> bool:
        """Whether the system must see it through."""
        is_set_aside = event_id in self.parked and event_id not in self._done
        return event_id in self._confirmed and not is_set_aside and event_id not in self._poison_deliveries

    def expect(self, event_id: str, effects: Counter[str], is_of_one_delivery: bool = False) -> None:
        """With none, it is done once it is acknowledged. Those of one delivery lapse if it is delivered again."""
        self._owed[event_id] = effects
        if is_of_one_delivery:
            self._lapsing.add(event_id)

    def attempt(self, event_id: str) -> int | None:
        """A canary is no part of the load, and has no attempt."""
        self.offered.add(event_id)
        self.latest = event_id
        if self._ids.is_canary(event_id):
            self._sent_canaries.add(event_id)
        else:
            self.last_sent = event_id
        return None if self._ids.is_canary(event_id) else self._rig.recorder.attempt(event_id)

    def settle(self, event_id: str, attempt: int | None, outcome: Outcome) -> None:
        if outcome is Outcome.confirmed:
            self._confirmed.add(event_id)
        if attempt is None:
            self.canary_steps.add("sent" if outcome is Outcome.confirmed else "unsent")
            return
        self._rig.recorder.settle(attempt, outcome)
        if outcome is Outcome.confirmed and event_id not in self._done and event_id not in self.parked:
            self.missing.add(event_id)

    def note(self, step: Step, link: Link | None) -> None:
        event_id, kind = step.event_id, step.kind
        if not event_id:
            if link and kind == "consume" and "input" in step.marks:
                self.consuming.add(link)
            elif link and kind == "disconnect":
                self.consuming.discard(link)
            return
        if event_id in self._ids.canaries:
            self.canary_steps.add(kind)
        if kind == "deliver":
            self.latest = event_id
            if "redelivered" in step.marks and event_id in self._lapsing and event_id in self._owed:
                self._owed[event_id].clear()
        if kind in _MOVES and self._moves[event_id] < _MOVES_AN_EVENT and event_id in self.offered:
            self._moves[event_id] += 1
            self.progress_ms = self._rig.clock.now_ms
        if kind == "effect":
            self._note_effect(event_id, step.address)
        elif kind == "ack" or (kind == "response" and not link and "ok" in step.marks):
            self._note_ack(event_id, kind)
        elif kind == "publish":
            self.published.add(event_id)
        elif kind in ("dead_letter", "destroy") or (kind == "found" and self._is_parked(step)):
            self.parked.add(event_id)
            self.missing.discard(event_id)
        elif kind == "poison":
            self._poison_deliveries[event_id] = 0
        elif kind == "deliver" and event_id in self._poison_deliveries:
            self._poison_deliveries[event_id] += 1
            if self._poison_deliveries[event_id] > self.max_deliveries:
                self.looping.add(event_id)
                self.missing.discard(event_id)
        if kind in ("ack", "reject") and self._may_be_dropped(event_id, step):
            self.parked.add(event_id)
            self.missing.discard(event_id)

    def _note_effect(self, event_id: str, name: str) -> None:
        if (owed := self._owed.get(event_id)) is None:
            self._finish(event_id)
        elif name in owed:
            owed -= Counter([name])
            if not owed:
                self._finish(event_id)

    def _note_ack(self, event_id: str, kind: str) -> None:
        if kind == "ack":
            self.acknowledged.add(event_id)
        if event_id in self._owed and not self._owed[event_id]:
            self._finish(event_id)

    def _finish(self, event_id: str) -> None:
        self._done.add(event_id)
        self._owed.pop(event_id, None)
        self.missing.discard(event_id)

    def _may_be_dropped(self, event_id: str, step: Step) -> bool:
        """A dead letter that its handler has taken, or poison in a queue that keeps no dead letters."""
        return ("dead" in step.marks and step.kind == "ack") or (
            event_id in self._poison_deliveries and "no_dead_letters" in step.marks
        )

    def _is_parked(self, step: Step) -> bool:
        if "dead" in step.marks:
            return True
        if step.event_id in self._ids.canaries or step.event_id in self._done:
            self._ordinary_queues.add(step.address)
        return step.address not in self._ordinary_queues and step.event_id in self.published
