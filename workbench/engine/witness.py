"""The record of one fault window. A fault is an intention until this says that it was seen."""

from workbench.engine.rig import Rig
from workbench.evidence.records import FaultRecord
from workbench.scenario.faults import Window


class Witness:
    def __init__(self, rig: Rig, window: Window) -> None:
        self._rig = rig
        self.window = window
        self._record = FaultRecord(
            fault=window.number,
            kind=window.fault.kind,
            node_id=window.node_id,
            requested_start_ms=window.start_ms,
            requested_end_ms=window.end_ms,
        )
        rig.recorder.note(self._record)

    def describe(self, target: str, traits: list[str]) -> None:
        self._record.target, self._record.traits = target, traits
        self._rig.recorder.note(self._record)

    def struck(self, aim: str, event_id: str | None) -> None:
        self._record.aim, self._record.aimed_at = aim, event_id

    def began(self) -> None:
        record = self._record
        record.observed_start_ms, record.start_position = self._rig.clock.now_ms, self._rig.recorder.position
        record.detail = "the run ended while it was on"
        self._rig.recorder.note(record)

    def took_effect(self) -> None:
        self._record.in_effect_ms = self._rig.clock.now_ms

    def saw(self, touched: int, witnessed: bool, detail: str) -> None:
        self._record.touched, self._record.witnessed, self._record.detail = touched, witnessed, detail
        self._rig.recorder.note(self._record)

    def ended(self) -> None:
        record = self._record
        record.observed_end_ms, record.end_position = self._rig.clock.now_ms, self._rig.recorder.position
        self._rig.recorder.note(record)

    def relapsed(self) -> None:
        """What looked like a recovery was none."""
        if self._record.recovery_ms is not None:
            self._record.recovery_ms = None
            self._rig.recorder.note(self._record)

    def recovered(self) -> None:
        record = self._record
        if record.recovery_ms is None and record.observed_end_ms is not None:
            record.recovery_ms = self._rig.clock.now_ms - record.observed_end_ms
            self._rig.recorder.note(record)
