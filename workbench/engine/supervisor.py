"""The calling thread's part in a run: flush evidence, pass on interrupts, and notice a blocked subject.

The run has a thread and a loop of its own, so it works inside Jupyter's loop, and evidence reaches the disk
even while the code under test blocks.
"""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from workbench.engine.interrupts import Interrupts
from workbench.engine.rig import Rig
from workbench.engine.runner import Runner
from workbench.engine.stacks import where_running
from workbench.engine.subject import Subject
from workbench.errors import InputError
from workbench.evidence.writer import EvidenceWriter
from workbench.scenario.durations import format_duration
from workbench.scenario.model import Scenario

_FLUSH_EVERY_S = 0.15
_SIGHTINGS_A_SEND = 20
_SMALL_LOAD = 1_000
_HURRY_AFTER_S = 3.0
_GIVE_UP_AFTER_S = 8.0
_COLLECT_AFTER_OBJECTS = 100_000


@dataclass(frozen=True)
class Progress:
    phase: str
    at_ms: float
    duration_ms: int
    sends: int


def preflight(scenario: Scenario, subject: Subject) -> None:
    for fault in scenario.faults:
        if reason := subject.why_unsupported(fault.kind):
            raise InputError(f"the subject does not support the {fault.kind} fault: {reason}")


def record_run(
    scenario: Scenario,
    scenario_toml: str,
    subject: Subject,
    folder: Path,
    interrupts: Interrupts,
    show: Callable[[Progress], None],
) -> None:
    """Run, and seal the evidence. Raises OSError if it cannot be written; the journal then keeps what it has."""
    rig = Rig(scenario, folder)
    runner = Runner(rig, subject, scenario_toml)
    # The copied context keeps what a stage prints with the notebook cell that started the run.
    thread = threading.Thread(target=copy_context().run, args=[runner.run], name="workbench-run", daemon=True)
    is_small = scenario.load is not None and scenario.load.messages <= _SMALL_LOAD
    watch = _Watch(rig, thread, interrupts)
    with closing(EvidenceWriter(folder, is_small)) as writer, _rare_collections():
        writer.append(rig.recorder.flush())
        thread.start()
        try:
            while watch.goes_on():
                writer.append(rig.recorder.flush())
                show(Progress(rig.phase, rig.clock.now_ms, scenario.duration_ms, rig.recorder.attempts))
        except BaseException as error:
            interrupts.request(f"{type(error).__name__}: {error}")
            while watch.goes_on():
                rig.recorder.flush()
            raise
        if rig.refusal:
            raise rig.refusal
        runner.conclude()
        show(Progress("judging", scenario.duration_ms, scenario.duration_ms, rig.recorder.attempts))
        writer.append(rig.recorder.flush())
        writer.seal()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Events form no cycles, and looking for some in every 700 objects takes a tenth of the run's thread."""
    usual, *_ = gc.get_threshold()
    # If it is not, another run is under way, which a full collection would hold up.
    if is_raised := 0 < usual < _COLLECT_AFTER_OBJECTS:
        gc.collect()  # An earlier run is one large cycle, which would otherwise stay for dozens of runs.
        gc.set_threshold(_COLLECT_AFTER_OBJECTS)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(usual)


class _Watch:
    def __init__(self, rig: Rig, thread: threading.Thread, interrupts: Interrupts) -> None:
        self._rig = rig
        self._thread = thread
        self._interrupts = interrupts
        self._answered = threading.Event()
        self._answered.set()
        self._silent_ticks = 0
        self._position = -1
        self._interrupted_s: float | None = None
        # A signal to a process group can arrive twice at once. That is one request.
        self._first_requests = 0

    def goes_on(self) -> bool:
        """Wait one tick. False once the run has ended, or has been given up on."""
        self._thread.join(_FLUSH_EVERY_S)
        return self._thread.is_alive() and not self._is_blocked() and not self._is_abandoned()

    def _is_blocked(self) -> bool:
        rig = self._rig
        # Sightings show progress only up to what the sends can account for. Past that, a stage is spinning.
        position = min(rig.recorder.position, _SIGHTINGS_A_SEND * rig.recorder.attempts)
        if self._answered.is_set() or position != self._position:
            self._answered.clear()
            self._silent_ticks, self._position = 0, position
            rig.clock.post(self._answered.set)
        # Ticks are counted, not seconds, so that a suspended process is not taken for a blocked one.
        self._silent_ticks += 1
        limit_ms = rig.scenario.stall_after_ms
        if self._silent_ticks * _FLUSH_EVERY_S * 1_000 <= limit_ms + _FLUSH_EVERY_S * 1_000:
            return False
        place = where_running(sys._current_frames().get(self._thread.ident or 0)) or "the subject"
        rig.fail(
            "crashed",
            f"{place} blocked the run for {format_duration(limit_ms)} of wall time; await real I/O in an adapter"
            " with --time-scale, or raise `stall_after` if it is only slow",
        )
        return True

    def _is_abandoned(self) -> bool:
        requests = self._interrupts.requests
        if not requests:
            return False
        if self._interrupted_s is None:
            self._interrupted_s = monotonic()
            self._rig.fail("interrupted", f"the run was interrupted by {requests[0]}")
            self._first_requests = len(requests)
        waited_s = monotonic() - self._interrupted_s
        if waited_s > _HURRY_AFTER_S:
            self._rig.clock.post(self._rig.hurried.set)
        return len(requests) > self._first_requests or waited_s > _GIVE_UP_AFTER_S
