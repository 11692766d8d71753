"""What is recorded on both sides of the transport: attempts going in, callbacks coming out, and the stop barrier."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from workbench import reference
from workbench.engine.context import Context
from workbench.engine.rig import Rig
from workbench.errors import SendRefused
from workbench.evidence.records import Callback, Outcome, Point, sighting_code
from workbench.scenario.event import Event
from workbench.subjects.pipeline.stages import Stages
from workbench.subjects.pipeline.watching import Watcher

_INGRESS, _AFTER_STOP = sighting_code(Point.ingress), sighting_code(Point.after_stop)
_CONFIRMED = Outcome.confirmed
_MAX_CALLBACKS = 100_000


class Link:
    def __init__(self, rig: Rig, stages: Stages, watchers: list[Watcher]) -> None:
        self._rig = rig
        self._clock = rig.clock
        self._see, self._attempt, self._settle = rig.recorder.see, rig.recorder.attempt, rig.recorder.settle
        self._stages = stages
        self._watchers = watchers
        self._adapter: Any = None
        self._send_now: Callable[[Event], bool] | None = None
        self._disconnections: Counter[str] = Counter()
        self._callbacks: Counter[bool] = Counter()
        self._stopped = False
        self._thread_id = 0
        self.sends: set[asyncio.Task[None]] = set()

    def build(self, factory: Callable[..., Any], context: Context) -> Any:
        self._thread_id = threading.get_ident()
        # The shortcuts are for the model as it is. A user's wrapper must see every send.
        is_model = factory is reference.adapter
        self._adapter = factory(context, self._arrive if is_model else self._arrive_from_adapter)
        self._send_now = self._adapter.send_now if is_model else None
        return self._adapter

    async def stop(self) -> None:
        if self._adapter is not None:
            await self._adapter.stop()
        self._stopped = True

    async def set_connected(self, node_id: str, connected: bool) -> None:
        """Faults on one node may overlap. It returns when the last has ended."""
        self._disconnections[node_id] += -1 if connected else 1
        if self._disconnections[node_id] == (0 if connected else 1):
            self._stages.transport_changed(not any(self._disconnections.values()))
            await self._adapter.set_node_connectivity(node_id, connected)

    def is_connected(self, node_id: str) -> bool:
        return not self._disconnections[node_id]

    def offer(self, event: Event, is_repeat: bool) -> None:
        attempt = self._attempt(event.id)
        for watcher in self._watchers:
            watcher.offered(event, is_repeat)
        if self._send_now and self._send_now(event):
            self._settle(attempt, _CONFIRMED)
        else:
            self.sends.add(asyncio.Task(self._send(event, attempt), loop=self._clock.loop))

    async def _send(self, event: Event, attempt: int) -> None:
        task, outcome = asyncio.current_task(), Outcome.unknown
        try:
            await self._adapter.send(event)
            outcome = _CONFIRMED
        except SendRefused:
            outcome = Outcome.refused
        except OSError as error:  # Time-outs and resets: the event may have got through.
            self._note("error", event.node_id, f"send of {event.id}: {error!r}", after_stop=False)
        except (Exception, SystemExit) as error:
            self._rig.crash("the adapter", error)
        finally:
            self.sends.discard(task)
            self._settle(attempt, outcome)
            if outcome is not _CONFIRMED:
                for watcher in self._watchers[:]:
                    watcher.failed(event)

    def _arrive_from_adapter(self, event: Event) -> None:
        if not isinstance(event, Event):
            raise TypeError(
                f"emit() takes a workbench.Event, not {type(event).__name__}; see Event.from_json"
            )
        if threading.get_ident() != self._thread_id and not self._stopped:
            error = RuntimeError(
                "emit() was called from another thread; use loop.call_soon_threadsafe(emit, event)"
            )
            self._rig.crash("the adapter", error)
            raise error
        self._arrive(event)

    def _arrive(self, event: Event) -> None:
        if self._stopped:
            self._see((event.id, self._clock.now_ms, _AFTER_STOP))
            return
        self._see((event.id, self._clock.now_ms, _INGRESS))
        if self._watchers:
            for watcher in self._watchers[:]:
                watcher.arrived(event)
        self._stages.enter(event)

    def report_peer_state(self, node_id: str, connected: bool) -> None:
        self._note("peer_state", node_id, "connected" if connected else "disconnected", self._stopped)

    def report_error(self, error: object, node_id: str | None = None) -> None:
        self._note("error", node_id, str(error), self._stopped)

    def _note(
        self, kind: Literal["peer_state", "error"], node: str | None, detail: str, after_stop: bool
    ) -> None:
        # Counted apart, so that a flood before the barrier cannot hide a callback after it.
        self._callbacks[after_stop] += 1
        if self._callbacks[after_stop] <= _MAX_CALLBACKS:
            node = None if node is None else str(node)
            self._rig.recorder.note(
                Callback(
                    at_ms=self._clock.now_ms,
                    kind=kind,
                    node_id=node,
                    detail=detail[:500],
                    after_stop=after_stop,
                )
            )
