"""The control flow of a run, on the run's own thread."""

import asyncio
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from workbench.engine.rig import Rig
from workbench.engine.shutdown import Phases, finishes, first_of, waiting_in
from workbench.engine.subject import PlannedPhase, Subject
from workbench.engine.timeline import Timeline
from workbench.evidence.records import RunRecord, Setting
from workbench.scenario.durations import format_duration

_CANCEL_GRACE_S = 1.0


class Runner:
    def __init__(self, rig: Rig, subject: Subject, scenario_toml: str) -> None:
        self._rig = rig
        self._session = subject.session(rig)
        self._timeline = Timeline(rig, self._session)
        self._phases = Phases(rig, self._pending)
        self._unoffered = 0
        self._began_s = monotonic()
        self._planned = [PlannedPhase("ingress_stopped"), *self._session.shutdown_phases()]
        scenario = rig.scenario
        self._record = RunRecord(
            scenario=scenario.name,
            seed=scenario.seed,
            scenario_toml=scenario_toml,
            subject=subject.description,
            is_model=subject.is_model,
            started_at=datetime.now(UTC).isoformat(timespec="seconds"),
            duration_ms=scenario.load_ms,
            time_scale=scenario.time_scale,
            planned_phases=[
                "running",
                "ingress_stopping",
                *(phase.name for phase in self._planned),
                "evidence_finalizing",
                "resources_closed",
            ],
        )
        rig.recorder.note(self._record)
        settings = {
            "sample_limit": scenario.sample_limit,
            "profile": scenario.profile.name,
            "drill": scenario.drill and scenario.drill.name,
            "nodes": len(scenario.nodes),
            "steady_ms": scenario.steady_ms,
            "contract.real_time": scenario.contract.real_time,
            "contract.recover_within_ms": scenario.contract.recover_within_ms,
            **subject.settings(),
        }
        for name, value in settings.items():
            if value is not None:
                rig.recorder.note(Setting(name=name, value=str(value)))

    def run(self) -> None:
        try:
            self._rig.clock.run(self._conduct())
        except BaseException as error:
            self._rig.crash("the run", error)

    def conclude(self) -> None:
        """Record how the run ended. Called once its thread has ended or been given up on."""
        self._record.status = self._rig.ended_by or "completed"  # type: ignore[assignment]
        self._record.wall_seconds = round(monotonic() - self._began_s, 3)
        self._rig.recorder.note(self._record)

    async def _conduct(self) -> None:
        rig = self._rig
        limit_ms = rig.scenario.contract.shutdown_within_ms
        await self._start(limit_ms)
        if rig.refusal:
            return
        sampler = rig.spawn(self._sample_forever(), "the runner")
        if not rig.ended_by:
            await self._load(limit_ms)
        for phase in self._planned:
            await self._phases.run(phase, limit_ms)
        sampler.cancel()
        # A callback after stop() counts however late it comes, so the watch goes on.
        linger_ms = limit_ms if self._session.lingers else 0
        await self._phases.run(PlannedPhase("evidence_finalizing", lambda: rig.clock.linger(linger_ms)), None)
        rig.report_forgotten_errors()
        leftovers = asyncio.all_tasks() - {asyncio.current_task()}
        await self._phases.run(PlannedPhase("resources_closed", lambda: _cancel(leftovers)), None)

    async def _start(self, limit_ms: int) -> None:
        rig = self._rig
        starting = rig.spawn(self._session.start(), "starting the subject")
        if not await finishes(rig, starting, limit_ms) or starting.cancelled():
            within = format_duration(limit_ms)
            rig.fail("not_started", f"the subject did not start within {within}{waiting_in([starting])}")
            starting.cancel()
        rig.clock.restart()

    async def _load(self, limit_ms: int) -> None:
        rig, timeline, session = self._rig, self._timeline, self._session
        rig.phase = "running"
        faults = rig.spawn(timeline.play(), "the runner")
        pump = rig.spawn(self._pump(), "the workload")
        halt = asyncio.Task(rig.halted.wait())

        async def run_to_the_end() -> None:
            await first_of(rig.spawn(rig.clock.sleep_until(rig.scenario.load_ms), "the runner"), halt)
            self._record.stretch = rig.clock.stretch

        async def finish_sending() -> None:
            await first_of(pump, halt)
            await first_of(faults, halt)
            pump.cancel()
            faults.cancel()
            self._unoffered = 0
            timeline.heal_all()
            await rig.until(lambda: not timeline.changes and not session.sends_in_flight())

        await self._phases.run(PlannedPhase("running", run_to_the_end), None)
        await self._phases.run(
            PlannedPhase("ingress_stopping", finish_sending, session.sends_in_flight),
            rig.scenario.max_tail_drain_ms + limit_ms,
            asyncio.all_tasks,
        )
        for task in (pump, faults, halt):
            task.cancel()

    async def _pump(self) -> None:
        rig = self._rig
        clock, skip_to, offer = rig.clock, rig.clock.skip_to, self._session.offer
        is_timed = not rig.scenario.load
        for chunk in rig.workload if rig.scenario.has_load else ():
            rig.recorder.add_events(chunk)
            self._unoffered = len(chunk.sends)
            for at_ms, event, is_repeat in zip(chunk.send_at_ms, chunk.sends, chunk.is_repeat, strict=True):
                if is_timed and not skip_to(at_ms):
                    await clock.sleep_until(at_ms)
                    if rig.ended_by:
                        return
                self._unoffered -= 1
                offer(event, is_repeat)

    def _pending(self) -> dict[str, int]:
        # While the load runs, the sends that are planned are mostly of events that do not exist yet.
        load_is_over = self._rig.clock.now_ms >= self._rig.scenario.load_ms
        delayed = {"delayed sends": self._unoffered} if load_is_over else {}
        return delayed | self._session.pending()

    async def _sample_forever(self) -> None:
        while True:
            await self._rig.clock.sleep(self._rig.scenario.report_every_ms)
            self._phases.sample()


async def _cancel(tasks: set[Any]) -> None:
    # Task names count up, which gives an order that does not depend on addresses.
    for task in sorted(tasks, key=lambda task: (len(task.get_name()), task.get_name())):
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=_CANCEL_GRACE_S)
