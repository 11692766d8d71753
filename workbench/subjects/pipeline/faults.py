"""How each fault is injected into the pipeline, and what counts as having seen it."""

from dataclasses import dataclass

from workbench.engine.rig import Rig
from workbench.engine.witness import Witness
from workbench.scenario.event import Event
from workbench.scenario.faults import ReplayFailure
from workbench.subjects.pipeline.link import Link
from workbench.subjects.pipeline.stages import Stages
from workbench.subjects.pipeline.watching import Watcher


@dataclass(frozen=True)
class Parts:
    rig: Rig
    link: Link
    stages: Stages
    watchers: list[Watcher]


class PipelineFault(Watcher):
    """Watches from its start until it has been recovered from."""

    def __init__(self, parts: Parts, witness: Witness) -> None:
        self.parts = parts
        self.witness = witness
        self.window = witness.window
        self.is_on = False
        self.touched = 0

    async def switch(self, on: bool) -> None:
        """Make the fault happen, or stop."""

    def testify(self) -> None:
        """Tell the witness what was seen."""
        raise NotImplementedError

    def has_recovered(self) -> bool:
        return True

    def has_seen_enough(self) -> bool:
        return True

    async def inject(self) -> None:
        self.parts.stages.settle()
        await self.switch(True)
        self.is_on = True
        self.parts.watchers.append(self)
        self.witness.began()

    async def heal(self) -> None:
        self.parts.stages.settle()
        if self._end():
            await self.switch(False)
        self._check_recovery()

    def _end(self) -> bool:
        was_on, self.is_on = self.is_on, False
        if was_on:
            self.testify()
            self.witness.ended()
        return was_on

    def _check_recovery(self) -> None:
        if not self.is_on and self in self.parts.watchers and self.has_recovered():
            self.witness.recovered()
            if self.has_seen_enough():
                self.parts.watchers.remove(self)


class _StageFault(PipelineFault):
    """Recovered from once the monitor has no backlog."""

    def has_recovered(self) -> bool:
        return not self.parts.stages.has_backlog

    def emptied(self) -> None:
        self._check_recovery()


class _StageOutage(_StageFault):
    async def switch(self, on: bool) -> None:
        self.parts.stages.set_outage(self._stage, on)

    @property
    def _stage(self) -> str:
        return self.window.fault.kind.removesuffix("_outage")

    def arrived(self, event: Event) -> None:
        if self.is_on:
            self.touched += 1
            if self.touched == 1:
                self.testify()  # So that a run that is killed in mid-outage still shows it.

    def testify(self) -> None:
        self.witness.saw(self.touched, self.touched > 0, f"{self.touched:,} events arrived while it was down")


class _FailingReplay(_StageFault):
    """Ends with its last failure, or with its window."""

    @property
    def would_block_replay(self) -> bool:  # type: ignore[override]
        return self.is_on

    def blocks_replay(self) -> bool:
        if not self.is_on:
            return False
        self.touched += 1
        fault = self.window.fault
        if self.touched == 1 and isinstance(fault, ReplayFailure) and fault.for_ms is None:
            self.witness.began()  # Until now it was only armed.
        if isinstance(fault, ReplayFailure) and self.touched == fault.failure_limit:
            self._end()
        return True

    def testify(self) -> None:
        self.witness.saw(self.touched, self.touched > 0, f"{self.touched:,} replays were made to fail")


class _Disconnection(PipelineFault):
    """Witnessed if the node had events to send, and none of them got through."""

    def __init__(self, parts: Parts, witness: Witness) -> None:
        super().__init__(parts, witness)
        self._sent: set[str] = set()
        self._held: set[str] = set()
        self._leaked = 0
        self._sent_since: set[str] = set()
        self._is_back = self._is_failing = False

    async def switch(self, on: bool) -> None:
        await self.parts.link.set_connected(str(self.window.node_id), not on)

    def offered(self, event: Event, is_repeat: bool) -> None:
        # A repeat proves nothing, because its first copy may have been on the wire already.
        if event.node_id != self.window.node_id or is_repeat:
            return
        if self.is_on:
            self.touched += 1
            self._sent.add(event.id)
            self._held.add(event.id)
        elif not self._is_back and self.parts.link.is_connected(event.node_id):
            self._sent_since.add(event.id)

    def arrived(self, event: Event) -> None:
        if self.is_on:
            self._leaked += event.id in self._sent
        elif event.id in self._sent_since:
            self._is_back, self._is_failing = True, False
        self._held.discard(event.id)
        self._check_recovery()

    def failed(self, event: Event) -> None:
        if event.id in self._sent_since and not self._is_back and self.parts.link.is_connected(event.node_id):
            self._is_failing = True
            self.witness.relapsed()
        self._held.discard(event.id)
        self._check_recovery()

    def has_seen_enough(self) -> bool:
        """A node that held nothing can still fail to come back, so the watch lasts until it delivers."""
        return self._is_back

    def testify(self) -> None:
        silenced = self.parts.rig.workload.touched[self.window]
        touched = self.touched + silenced
        if self._leaked:
            detail = f"{self._leaked:,} of the node's sends got through while it was disconnected"
        elif touched:
            detail = f"{self.touched:,} sends were kept back" + (
                f", {silenced:,} events silenced" * bool(silenced)
            )
        else:
            detail = "the node had nothing to send"
        self.witness.saw(touched, touched > 0 and not self._leaked, detail)

    async def heal(self) -> None:
        await super().heal()
        clock = self.parts.rig.clock
        if (paced_ms := self._caught_up_ms() - clock.now_ms) > 0:
            clock.call_later(paced_ms, self._check_recovery)

    def has_recovered(self) -> bool:
        is_caught_up = self.parts.rig.clock.now_ms + 1e-3 >= self._caught_up_ms()
        return not self._held and not self._is_failing and is_caught_up

    def _caught_up_ms(self) -> float:
        rig = self.parts.rig
        return 0 if rig.ended_by else rig.workload.caught_up_ms(self.window)


class _Jitter(PipelineFault):
    """The workload delays the sends. This only keeps the record."""

    async def inject(self) -> None:
        self.witness.began()

    async def heal(self) -> None:
        self.testify()
        self.witness.ended()
        self.witness.recovered()

    def testify(self) -> None:
        delayed = self.parts.rig.workload.touched[self.window]
        self.witness.saw(delayed, delayed > 0, f"{delayed:,} sends were delayed")


STAGE_FAULTS = {"dedupe_outage": _StageOutage, "order_outage": _StageOutage, "replay_failure": _FailingReplay}
TRANSPORT_FAULTS = {"transport_outage": _Disconnection, "dark": _Disconnection}
INJECTIONS: dict[str, type[PipelineFault]] = {**STAGE_FAULTS, **TRANSPORT_FAULTS, "jitter": _Jitter}
