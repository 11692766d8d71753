"""Bounded phases, each with its start, its end and the work pending in it."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from workbench.engine.rig import Rig
from workbench.engine.stacks import where_waiting
from workbench.engine.subject import PlannedPhase
from workbench.evidence.records import Gauge, PhaseRecord
from workbench.scenario.durations import format_duration

_HURRIED_S = 0.3


async def first_of(*tasks: asyncio.Task[Any]) -> None:
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


async def finishes(rig: Rig, task: asyncio.Task[bool], limit_ms: float | None) -> bool:
    """Wait for the task, within its limit. Once the user is waiting to get out, the limit is short."""

    async def out_of_patience() -> None:
        await rig.hurried.wait()
        await asyncio.sleep(_HURRIED_S)

    alarms = [rig.spawn(out_of_patience(), "the runner")]
    if limit_ms is not None:
        alarms.append(rig.spawn(rig.clock.deadline(limit_ms), "the runner"))
    await first_of(task, *alarms)
    for alarm in alarms:
        alarm.cancel()
    return task.done()


def waiting_in(tasks: Iterable[asyncio.Task[Any]]) -> str:
    places = sorted({place for task in tasks if (place := where_waiting(task))})
    return f"; it was waiting in {', '.join(places[:3])}" if places else ""


class Phases:
    def __init__(self, rig: Rig, pending: Callable[[], dict[str, int]]) -> None:
        self._rig = rig
        self._pending = pending
        self._count = 0

    def sample(self) -> int:
        """Record the gauges, and return all the work that is pending."""
        pending = self._pending()
        for name, value in pending.items():
            self._rig.recorder.note(Gauge(at_ms=self._rig.clock.now_ms, name=name, value=value))
        return sum(pending.values())

    async def run(
        self,
        phase: PlannedPhase,
        limit_ms: float | None,
        helpers: Callable[[], Iterable[asyncio.Task[Any]]] = tuple,
    ) -> None:
        """A phase that fails or overruns is recorded, and the next one still runs."""
        rig = self._rig
        rig.phase = phase.name
        self._count += 1
        record = PhaseRecord(
            step=self._count,
            phase=phase.name,
            start_ms=rig.clock.now_ms,
            start_position=rig.recorder.position,
            pending_at_start=self.sample(),
        )
        rig.recorder.note(record)
        task = rig.spawn(phase.work(), phase.name)
        if not await finishes(rig, task, limit_ms):
            within = format_duration(limit_ms) if limit_ms and not rig.hurried.is_set() else "the time left"
            record.outcome = "timed_out"
            record.detail = f"{phase.name} did not finish within {within}{waiting_in([task, *helpers()])}"
            rig.fail("deadline", record.detail)
        elif task.cancelled() or not task.result():
            record.outcome, record.detail = "failed", f"{phase.name} raised"
        else:
            record.outcome = "completed"
        record.end_ms, record.pending_at_end = rig.clock.now_ms, self.sample()
        record.unfinished = phase.unfinished()
        task.cancel()
        rig.recorder.note(record)
