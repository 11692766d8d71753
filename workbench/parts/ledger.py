"""A running tally of the events."""

from workbench.engine.rig import Rig
from workbench.evidence.records import Outcome
from workbench.evidence.steps import Step
from workbench.parts.ids import canary_id
from workbench.wire.link import Link


class Ledger:
    """Tells when the load may begin and when a run may end. It judges nothing: checks read only the steps."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.canary = canary_id(rig.scenario)
        self.canary_steps: set[str] = set()
        self.offered = {self.canary}
        # Confirmed, with no effect so far.
        self.missing: set[str] = set()
        self.acknowledged: set[str] = set()
        self.published: set[str] = set()
        self._rejected: set[str] = set()
        self._finished: set[str] = set()
        # The links that have asked for inputs.
        self.consuming: set[Link] = set()
        self.progress_ms = 0.0

    @property
    def may_be_retried(self) -> bool:
        """Whether a missing event was passed on or rejected, and so may be waiting in a retry queue."""
        return any(event_id in self.published or event_id in self._rejected for event_id in self.missing)

    def attempt(self, event_id: str) -> int | None:
        """The canary is no part of the load, and has no attempt."""
        self.offered.add(event_id)
        return None if event_id == self.canary else self._rig.recorder.attempt(event_id)

    def settle(self, event_id: str, attempt: int | None, outcome: Outcome) -> None:
        if attempt is None:
            self.canary_steps.add("sent" if outcome is Outcome.confirmed else "unsent")
            return
        self._rig.recorder.settle(attempt, outcome)
        if outcome is Outcome.confirmed and event_id not in self._finished:
            self.missing.add(event_id)

    def note(self, step: Step, link: Link | None) -> None:
        event_id, kind = step.event_id, step.kind
        if not event_id:
            if link and kind == "consume" and "input" in step.marks:
                self.consuming.add(link)
            elif link and kind == "disconnect":
                self.consuming.discard(link)
        elif event_id == self.canary:
            self.canary_steps.add(kind)
        elif kind in ("effect", "dead_letter", "destroy") and event_id not in self._finished:
            self._finished.add(event_id)
            self.missing.discard(event_id)
            self.progress_ms = self._rig.clock.now_ms
        elif kind == "ack":
            self.acknowledged.add(event_id)
        elif kind == "publish":
            self.published.add(event_id)
        elif kind in ("reject", "requeue"):
            self._rejected.add(event_id)
