"""The probes between the stages. They record every event that passes, and enforce outages."""

from collections import Counter
from collections.abc import Callable
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from workbench.engine.context import Context, Emit
from workbench.engine.rig import Rig
from workbench.errors import InputError, StageUnavailable
from workbench.evidence.recorder import HasTime
from workbench.evidence.records import Point, Route, sighting_code
from workbench.scenario.event import Event
from workbench.subjects.pipeline.watching import Watcher
from workbench.subjects.user_code import Factories

_DEDUPE, _ORDER = sighting_code(Point.dedupe), sighting_code(Point.order)
_REPLAY, _BYPASS = Route.replay_through_dedupe, Route.dedupe_bypass_throttled


def require_methods(part: str, made: object, names: list[str], never_async: tuple[str, ...] = ()) -> None:
    for name in never_async:
        if iscoroutinefunction(getattr(made, name, None)):
            raise InputError(f"{name}() of `{part}` is async, but stages are called synchronously")
    if missing := [f"{name}()" for name in names if not callable(getattr(made, name, None))]:
        raise InputError(
            f"the object that `{part}` returned ({type(made).__name__}) lacks {', '.join(missing)}"
        )


def _too_early(event: Event) -> None:
    raise RuntimeError("an event was emitted before the stages were built")


class Stages:
    """What a stage raises is recorded by its own probe, so that the stage before it cannot swallow it."""

    def __init__(self, rig: Rig, watchers: list[Watcher]) -> None:
        self._rig = rig
        self._clock: HasTime = rig.clock
        self._see = rig.recorder.see
        self._watchers = watchers
        self._stages: dict[str, Any] = {}
        self._push_monitor: Emit = _too_early
        self._push_dedupe: Emit = _too_early
        self._push_order: Emit = _too_early
        self.enter: Emit = _too_early
        self._outages: Counter[str] = Counter()
        # The id of the event that the monitor is being given, until the monitor passes it on.
        self._in_hand: object = None
        self._kept: Counter[str] = Counter()
        # A buffer may merge the copies of an event, so its backlog is the events of which none has left.
        self._backlog: set[str] = set()
        self._replay_is_owed = False
        self._parked: list[Event] = []

    def build(self, factories: Factories, context_for: Callable[[str], Context]) -> None:
        outlets = {
            "order": [self._rig.recorder.see_egress],
            "dedupe": [self._from_dedupe],
            "monitor": [self._to_dedupe, self._bypass],
        }
        for name in filter(factories.__contains__, outlets):
            stage = factories[name](context_for(name), *outlets[name])
            require_methods(name, stage, ["push", "close"], never_async=("push", "health", "pending"))
            self._stages[name] = stage
            setattr(self, f"_push_{name}", stage.push)
        self.enter = self._into_monitor if "monitor" in factories else self._into_dedupe

    def set_outage(self, stage: str, on: bool) -> None:
        """Outages of one stage may overlap. It is up when the last has ended."""
        was_down = stage in self._outages
        self._outages += Counter({stage: 1 if on else -1})
        if (stage in self._outages) == was_down:
            return
        if stage == "order":
            self._replay_is_owed |= bool(self._kept)
            parked, self._parked = self._parked, []
            for event in parked:
                self._from_dedupe(event)
        self._tell_health(stage, not on)

    def settle(self) -> None:
        """Return once all that has entered is on record. Stages in this process never lag."""

    def transport_changed(self, is_up: bool) -> None:
        """Only the real monitor wants to know."""

    def _tell_health(self, stage: str, up: bool) -> None:
        if callable(health := getattr(self._stages["monitor"], "health", None)):
            self._guarded("the monitor", health, stage, up)

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def pending(self, name: str) -> int:
        """A stage's own count decides only how long shutdown waits, and whether a loss is called stuck."""
        if callable(count := getattr(self._stages.get(name), "pending", None)):
            return int(self._guarded(f"pending() of the {name} stage", lambda: int(count())) or 0)
        return len(self._backlog) if name == "monitor" else 0

    async def close(self, name: str) -> None:
        if name in self._stages and isawaitable(closing := self._stages[name].close()):
            await closing

    def _guarded(self, culprit: str, call: Callable[..., Any], *args: object) -> Any:
        try:
            return call(*args)
        except StageUnavailable:
            return None
        except BaseException as error:
            self._rig.crash(culprit, error)

    def _into_monitor(self, event: Event) -> None:
        self._in_hand = event.id
        try:
            self._push_monitor(event)
        except StageUnavailable:
            pass  # The monitor neither passed the event on nor kept it, and the checks will miss it.
        except BaseException as error:
            self._rig.crash("the monitor", error)
        if self._in_hand is not None:
            self._in_hand = None
            self._see((event.id, self._clock.now_ms, sighting_code(Point.buffer, self._reason_to_keep())))
            self._kept[event.id] += 1
            self._backlog.add(event.id)

    def _reason_to_keep(self) -> Route:
        if "order" in self._outages:
            self._replay_is_owed = True
            return Route.full_outage_buffer if "dedupe" in self._outages else Route.order_buffer_only
        if "dedupe" in self._outages and not self._replay_is_owed:
            return _BYPASS
        return _REPLAY if self._kept else Route.normal

    def _to_dedupe(self, event: Event) -> None:
        is_replay = event.id != self._in_hand and event.id in self._kept
        if self._outages or (is_replay and any(watcher.blocks_replay() for watcher in self._watchers)):
            self._reject(event, _REPLAY if is_replay else Route.normal)
        if is_replay:
            self._release(event, _REPLAY)
            self._into_dedupe(event, sighting_code(Point.dedupe, _REPLAY))
        else:
            self._in_hand = None
            self._into_dedupe(event)

    def _bypass(self, event: Event) -> None:
        if "order" in self._outages:
            self._reject(event, _BYPASS)
        if event.id != self._in_hand and event.id in self._kept:
            self._release(event, _BYPASS)
        else:
            self._in_hand = None
        self._into_order(event, sighting_code(Point.order, _BYPASS))

    def _reject(self, event: Event, route: Route) -> None:
        self._see((event.id, self._clock.now_ms, sighting_code(Point.rejected, route)))
        raise StageUnavailable(f"{' and '.join(self._outages) or 'replay'} is unavailable")

    def _release(self, event: Event, route: Route) -> None:
        self._see((event.id, self._clock.now_ms, sighting_code(Point.release, route)))
        self._kept[event.id] -= 1
        if not self._kept[event.id]:
            del self._kept[event.id]
        if not self._kept:
            self._replay_is_owed = False
        self._backlog.discard(event.id)
        if not self._backlog:
            for watcher in self._watchers[:]:
                watcher.emptied()

    def _into_dedupe(self, event: Event, where: int = _DEDUPE) -> None:
        self._see((event.id, self._clock.now_ms, where))
        try:
            self._push_dedupe(event)
        except BaseException as error:
            self._rig.crash("the dedupe stage", error)

    def _from_dedupe(self, event: Event) -> None:
        if "order" in self._outages:
            # Dedupe took this before the outage, and knows nothing of faults.
            self._parked.append(event)
        else:
            self._into_order(event, _ORDER)

    def _into_order(self, event: Event, where: int) -> None:
        self._see((event.id, self._clock.now_ms, where))
        try:
            self._push_order(event)
        except BaseException as error:
            self._rig.crash("the order stage", error)
