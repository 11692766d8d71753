"""The faults that a scenario can ask for. A subject says which of them it can inject."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from workbench.errors import InputError
from workbench.scenario.outbox import DEFAULT_LOCK_ID, LockId
from workbench.scenario.profile import DelayTerm
from workbench.scenario.service import MAX_MESSAGE_BYTES
from workbench.scenario.validation import Chance, Count, Duration, Length, Table, choose, fold, one_of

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


class ServiceFault(Fault):
    """Done to a service. With `after`, it waits from `at` until the nth message takes that step."""

    after: Annotated[str, one_of("step", ("deliver", "commit", "effect", "ack", "publish"))] | None = None
    nth: Count = 1

    def spans(self, duration_ms: int, steady_ms: int) -> list[tuple[int, int]]:
        start_ms = duration_ms * 3 // 10 if self.at_ms is None else self.at_ms
        return [(start_ms, start_ms + (self.for_ms or 1))]


class Lasting(ServiceFault):
    for_ms: Length = 3_000


class Momentary(ServiceFault):
    @model_validator(mode="after")
    def _has_no_length(self) -> Self:
        if self.for_ms:
            raise InputError(f"{self.kind} happens at one moment, so it takes no `for`")
        return self


class OnConnections(ServiceFault):
    connections: Annotated[str, one_of("connections", ("all", "consuming", "publishing"))] = "all"


class Reset(Momentary, OnConnections):
    pass


class OnTheNetwork(Lasting, OnConnections):
    pass


class Oversized(Momentary):
    size: Annotated[Count, Field(le=1 << 28)] = MAX_MESSAGE_BYTES + 1


class Directed(OnTheNetwork):
    direction: Annotated[str, one_of("direction", ("both", "to_broker", "to_service"))] = "both"


class Latency(Directed):
    delay_ms: Length = 500


class Bandwidth(Directed):
    bytes_per_second: Count = 4_000


class Poison(Momentary):
    body: str = "this is not JSON"


class PoisonStream(Lasting):
    every: Count = 5
    body: str = "this is not JSON"


class DeadLettersFull(Lasting):
    limit: Count = 10
    overflow: Annotated[str, one_of("overflow", ("reject-publish", "drop-head"))] = "reject-publish"


class Rotation(Momentary):
    side: Annotated[str, one_of("side", ("both", "broker", "service"))] = "both"


class DatabaseLatency(Lasting):
    delay_ms: Length = 50


class NeighbourRelay(Lasting):
    for_ms: Length = 8_000
    lock_id: LockId = DEFAULT_LOCK_ID + 1


FAULT_KINDS: dict[str, type[Fault]] = {
    **{
        kind.model_fields["kind"].default: kind
        for kind in (TransportOutage, DedupeOutage, OrderOutage, ReplayFailure, Dark, Jitter)
    },
    **dict.fromkeys(("close_connections", "redeliver"), Momentary),
    **dict.fromkeys(("service_kill", "child_kill", "rolling_deploy"), Momentary),
    **dict.fromkeys(("refuse", "half_open", "lose_confirms"), OnTheNetwork),
    **dict.fromkeys(("memory_alarm", "queue_delete", "unbind", "service_freeze"), Lasting),
    # With `for`, the node stays down at least that long.
    **dict.fromkeys(("broker_restart", "broker_kill", "leader_kill"), ServiceFault),
    "reset": Reset,
    "oversized": Oversized,
    "partition": Directed,
    "latency": Latency,
    "bandwidth": Bandwidth,
    "poison": Poison,
    "poison_stream": PoisonStream,
    "dead_letters_full": DeadLettersFull,
    "rotate_credentials": Rotation,
    **dict.fromkeys(("migrate", "relay_kill", "database_reset", "version_mismatch"), Momentary),
    **dict.fromkeys(("database_restart", "database_kill"), ServiceFault),
    "database_latency": DatabaseLatency,
    "neighbour_relay": NeighbourRelay,
    "version_change": Lasting,
}


def parse_fault(table: object) -> Fault:
    if isinstance(table, Fault):
        return table
    if not isinstance(table, Mapping):
        raise InputError(f"a fault is a table with a `kind`, not {table!r:.60}")
    key = next((key for key in table if fold(key) == "kind"), None)
    if key is None:
        raise InputError(f"a fault needs a `kind`: one of {', '.join(FAULT_KINDS)}")
    kind = choose("fault kind", table[key], FAULT_KINDS)
    return FAULT_KINDS[kind].model_validate({**table, key: kind})


Faults = tuple[SerializeAsAny[Annotated[Fault, BeforeValidator(parse_fault)]], ...]


@dataclass(frozen=True, eq=False)
class Window:
    """One stretch of time in which a fault is meant to be on."""

    number: int
    fault: Fault
    node_id: str | None
    start_ms: int
    end_ms: int
