"""The probes of a stack that runs in the sidecar.

The sidecar reports each crossing, and that trace is played through the probes that Python stages have. While no
stage is at fault, events go in batches, and the sidecar works on one while the next is being made.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import msgspec

from workbench.engine.clock import Timer
from workbench.engine.context import Context
from workbench.engine.rig import Rig
from workbench.errors import InputError, StageUnavailable
from workbench.evidence.records import Snapshot
from workbench.scenario.event import Event
from workbench.scenario.sizing import ActiveMonitor
from workbench.subjects.npm.process import Reply, Sidecar, SidecarError
from workbench.subjects.pipeline.stages import Stages
from workbench.subjects.pipeline.watching import Watcher
from workbench.subjects.user_code import Factories

# The steps of a trace. stack.mjs has the same numbers.
_END, _TO_DEDUPE, _BYPASS, _FROM_DEDUPE, _EGRESS = range(5)
_BATCH = 500
_BATCHES_AHEAD = 3

Order = tuple[float, str, Any]


class _Named(msgspec.Struct, gc=False):
    """All that a probe needs of an event."""

    id: str


class SidecarStages(Stages):
    def __init__(
        self,
        rig: Rig,
        watchers: list[Watcher],
        launch: Callable[[], Sidecar],
        settings: dict[str, Any],
        monitor: ActiveMonitor,
    ) -> None:
        super().__init__(rig, watchers)
        self._launch, self._settings = launch, settings
        self._replay_every_ms = max(1.0, 1_000 * monitor.replay_batch / monitor.replay_rate)
        self._replay_batch = monitor.replay_batch
        self._has_monitor = bool(settings["monitorConfig"])
        # The probes go by the time of the order whose trace is being played.
        self._clock = self._then = SimpleNamespace(now_ms=0.0)
        self._orders: list[Order] = []
        self._sent: deque[list[Order]] = deque()
        self._replay_timer: Timer | None = None
        self._is_gone = False
        self._can_replay = True
        self._steps: Iterator[int] = iter(())

    def build(self, factories: Factories, context_for: Callable[[str], Context]) -> None:
        self._sidecar = self._launch()
        self._push_monitor, self._push_dedupe, self._push_order = (
            self._play_one,
            _in_the_sidecar,
            _in_the_sidecar,
        )
        self.enter = self._queue
        self._exchange("start", self._settings)

    def settle(self) -> None:
        self._send()
        while self._sent:
            self._play_next()

    def transport_changed(self, is_up: bool) -> None:
        if self._has_monitor:
            self._exchange("health", ("transport", is_up))

    def pending(self, name: str) -> int:
        if self._rig.phase != "running":
            self.settle()
        return 0 if self._is_gone else super().pending(name)

    async def close(self, name: str) -> None:
        if name == "monitor":
            self._can_replay = False
        if name != "monitor" or self._has_monitor:
            self._exchange("close", name)

    def _tell_health(self, stage: str, up: bool) -> None:
        self._exchange("health", (stage, up))

    def _queue(self, event: Event) -> None:
        self._orders.append((self._rig.clock.now_ms, "arrive", event))
        # A fault of a stage is witnessed, and recovered from, at the very event that does it.
        if self._outages or self._kept:
            self.settle()
        elif len(self._orders) >= _BATCH:
            self._send()
            if len(self._sent) > _BATCHES_AHEAD:
                self._play_next()

    def _exchange(self, verb: str, argument: object) -> None:
        self._orders.append((self._rig.clock.now_ms, verb, argument))
        self.settle()

    def _send(self) -> None:
        orders, self._orders = self._orders, []
        if orders and not self._is_gone:
            self._sent.append(orders)
            try:
                self._sidecar.say(orders)
            except SidecarError as error:
                self._give_up(error)

    def _play_next(self) -> None:
        try:
            reply = self._sidecar.reply()
            self._play(self._sent.popleft(), reply)
        except (SidecarError, InputError) as error:
            self._give_up(error)
        if self._backlog and not self._outages and not self._replay_timer and not self._is_gone:
            self._replay_timer = self._rig.clock.call_later(self._replay_every_ms, self._replay)

    def _play(self, orders: list[Order], reply: Reply) -> None:
        self._steps, self._ids, self._outputs = iter(reply.steps), iter(reply.ids), iter(reply.outputs)
        finished = reply.steps.count(_END)
        for self._then.now_ms, verb, argument in orders[: finished + 1]:
            if verb != "arrive":
                self._play_one()
            elif self._has_monitor:
                self._into_monitor(argument)
            else:
                self._into_dedupe(argument)
                self._play_one()
        for name, document in reply.snapshots.items():
            self._rig.recorder.note(Snapshot(name=name, document=document))
        if finished < len(orders):
            self._sidecar.reply()  # It stopped at an error, which follows.

    def _play_one(self, _event: object = None) -> None:
        for step in self._steps:
            if step == _END:
                return
            if step == _EGRESS:
                self._rig.recorder.see_encoded_egress(
                    next(self._ids), self._then.now_ms, bytes(next(self._outputs))
                )
                continue
            event: Any = _Named(next(self._ids))
            if step == _FROM_DEDUPE:
                self._from_dedupe(event)
            else:
                with suppress(StageUnavailable):  # The sidecar has turned it away too.
                    (self._to_dedupe if step == _TO_DEDUPE else self._bypass)(event)

    def _replay(self) -> None:
        self.settle()
        self._replay_timer = None
        if self._can_replay and not self._outages:
            fails = any(watcher.would_block_replay for watcher in self._watchers)
            self._exchange("replay", (fails, self.pending("monitor") <= self._replay_batch))

    def _give_up(self, error: Exception) -> None:
        self._is_gone = True
        self._sent.clear()
        self._sidecar.end()
        self._rig.crash("the npm stack", error)


def _in_the_sidecar(_event: Event) -> None:
    """The stage has had it already."""
