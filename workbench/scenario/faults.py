"""A scenario's faults, and those of a pipeline, which also shape its workload. A subject says which it can inject."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from workbench.errors import InputError
from workbench.scenario.discovery import import_fault_modules
from workbench.scenario.profile import DelayTerm
from workbench.scenario.validation import Chance, Count, Duration, Length, Table, choose, fold

_MINUTE_MS = 60_000


class Fault(Table):
    """One fault. With no `at` or `for`, it takes the standard outage window of the run."""

    # Whether traffic waits for the fault to end, which dedupe must then remember across.
    holds_traffic: ClassVar[bool] = False

    kind: str
    at_ms: Duration | None = None
    for_ms: Length | None = None

    def spans(self, duration_ms: int, steady_ms: int) -> list[tuple[int, int]]:
        """When the fault is on, as (start, end) pairs."""
        start_ms = self.at_ms
        if start_ms is None:
            start_ms = max(_MINUTE_MS, min(steady_ms + 2 * _MINUTE_MS, duration_ms // 3))
        if self.for_ms is not None:
            return [(start_ms, start_ms + self.for_ms)]
        length_ms = max(2 * _MINUTE_MS, min(duration_ms // 5, 12 * _MINUTE_MS))
        return [(start_ms, min(start_ms + length_ms, duration_ms - _MINUTE_MS))]


class NodeFault(Fault):
    """A fault on one node: the first, unless `node` names another."""

    node: str | None = None


class _WholeRun(Fault):
    def spans(self, duration_ms: int, steady_ms: int) -> list[tuple[int, int]]:
        start_ms = self.at_ms or 0
        return [(start_ms, duration_ms if self.for_ms is None else start_ms + self.for_ms)]


class TransportOutage(NodeFault):
    """The node is disconnected, and goes on generating events."""

    holds_traffic = True
    kind: str = "transport_outage"


class DedupeOutage(Fault):
    """The dedupe stage takes nothing."""

    kind: str = "dedupe_outage"


class OrderOutage(Fault):
    """The order stage takes nothing."""

    holds_traffic = True
    kind: str = "order_outage"


class ReplayFailure(_WholeRun):
    """Replays into dedupe fail: the first `times` of them, or all in a window that has a length."""

    kind: str = "replay_failure"
    times: Count | None = None

    @property
    def failure_limit(self) -> int | None:
        return self.times or (None if self.for_ms else 1)


class Dark(NodeFault):
    """The node is disconnected and generates nothing, again and again."""

    holds_traffic = True
    kind: str = "dark"
    at_ms: Duration = 10 * _MINUTE_MS
    for_ms: Length = 4 * _MINUTE_MS
    every_ms: Length = 25 * _MINUTE_MS

    @model_validator(mode="after")
    def _fits_its_interval(self) -> Self:
        self._require_order("for_ms", "every_ms")
        return self

    def starts(self, duration_ms: int) -> range:
        return range(self.at_ms, max(duration_ms, self.at_ms + 1), self.every_ms)

    def spans(self, duration_ms: int, steady_ms: int) -> list[tuple[int, int]]:
        return [(start_ms, min(start_ms + self.for_ms, duration_ms)) for start_ms in self.starts(duration_ms)]


class Jitter(NodeFault, _WholeRun):
    """Every send of the node is delayed, and some by much more."""

    kind: str = "jitter"
    delay_min_ms: Duration = 75
    delay_max_ms: Duration = 1_200
    spike_chance: Chance = 0.08
    spike_min_ms: Duration = 3_000
    spike_max_ms: Duration = 12_000

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        self._require_order("delay_min_ms", "delay_max_ms")
        self._require_order("spike_min_ms", "spike_max_ms")
        return self

    def terms(self) -> list[DelayTerm]:
        return [
            DelayTerm(1, self.delay_min_ms, self.delay_max_ms),
            DelayTerm(self.spike_chance, self.spike_min_ms, self.spike_max_ms),
        ]


@cache
def fault_kinds() -> Mapping[str, type[Fault]]:
    """Those of a pipeline, and then those of a system by name, which are found wherever they are written."""
    import_fault_modules()
    return PIPELINE_FAULTS | dict(sorted(_kinds(Fault).items()))


def _kinds(base: type[Fault]) -> dict[str, type[Fault]]:
    found: dict[str, type[Fault]] = {}
    for shape in base.__subclasses__():
        found |= _kinds(shape)
        if isinstance(kind := shape.model_fields["kind"].default, str):
            found[kind] = shape
    return found


PIPELINE_FAULTS: dict[str, type[Fault]] = {
    kind.model_fields["kind"].default: kind
    for kind in (TransportOutage, DedupeOutage, OrderOutage, ReplayFailure, Dark, Jitter)
}


def parse_fault(table: object) -> Fault:
    if isinstance(table, Fault):
        return table
    if not isinstance(table, Mapping):
        raise InputError(f"a fault is a table with a `kind`, not {table!r:.60}")
    key = next((key for key in table if fold(key) == "kind"), None)
    if key is None:
        raise InputError(f"a fault needs a `kind`: one of {', '.join(fault_kinds())}")
    # Finding the others imports the servers' clients, which most runs do not need.
    kinds = PIPELINE_FAULTS if str(table[key]) in PIPELINE_FAULTS else fault_kinds()
    kind = choose("fault kind", table[key], kinds)
    return kinds[kind].model_validate({**table, key: kind})


Faults = tuple[SerializeAsAny[Annotated[Fault, BeforeValidator(parse_fault)]], ...]


@dataclass(frozen=True, eq=False)
class Window:
    """One stretch of time in which a fault is meant to be on."""

    number: int
    fault: Fault
    node_id: str | None
    start_ms: int
    end_ms: int
