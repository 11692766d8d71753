"""The scenario: everything needed to repeat a run, and nothing live. Its tables hold no secret."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from workbench.errors import InputError, unknown
from workbench.scenario.dependencies import AnyDependency
from workbench.scenario.drills import AnyDrill
from workbench.scenario.durations import format_duration
from workbench.scenario.faults import Dark, Fault, Faults, NodeFault, Window
from workbench.scenario.limits import (
    MAX_EVENTS,
    MAX_FAULT_WINDOWS,
    MAX_GAUGE_SAMPLES,
    MAX_NODES,
    MAX_RATE,
    MAX_SERVICES,
)
from workbench.scenario.outbox import Outbox
from workbench.scenario.profile import Profile, named_profile
from workbench.scenario.service import PartName, Service
from workbench.scenario.settings import (
    Contract,
    CountedLoad,
    DedupeSettings,
    MonitorSettings,
    OrderSettings,
    Rejoin,
    TransportSettings,
)
from workbench.scenario.several import without_the_load
from workbench.scenario.validation import (
    Chance,
    Count,
    Duration,
    Length,
    Names,
    Positive,
    Seed,
    Table,
    one_of,
)


def _profile_by_name(value: object) -> object:
    return named_profile(value) if isinstance(value, str) else value


class Scenario(Table):
    """Workload, seed, faults and contract. `load_scenario` builds one from a name, a file and options."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "default"
    description: str = ""
    seed: Seed = 1
    duration_ms: Length = 4 * 3_600_000
    steady_for_ms: Duration | None = None
    steady_ratio: Chance = 0.3
    rate: Positive | None = None
    chaos_multiplier: Positive | None = None
    nodes: Names = ("edge-a", "edge-b", "edge-c")
    max_tail_drain_ms: Duration = 300_000
    time_scale: Positive | None = None
    report_every_ms: Length = 30_000
    stall_after_ms: Length = 20_000
    sample_limit: Annotated[Count, Field(le=10_000)] = 20
    pipeline: str | None = None
    adapter: str | None = None
    stack: Annotated[str, one_of("stack", ("model", "npm"))] | None = None
    broker: str | None = None
    # The one that gets the load, and then the others.
    service: Service | None = None
    services: Annotated[dict[PartName, Service], Field(max_length=MAX_SERVICES)] | None = None
    dependencies: Annotated[dict[PartName, AnyDependency], Field(max_length=MAX_SERVICES)] | None = None
    load: CountedLoad | None = None
    outbox: Outbox | None = None
    drill: AnyDrill | None = None
    checks: tuple[str, ...] = ()
    faults: Faults = ()
    contract: Contract = Field(default_factory=Contract)
    transport: TransportSettings = Field(default_factory=TransportSettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    dedupe: DedupeSettings = Field(default_factory=DedupeSettings)
    order: OrderSettings = Field(default_factory=OrderSettings)
    rejoin: Rejoin | None = None
    profile: Annotated[Profile, BeforeValidator(_profile_by_name)] = Field(
        default_factory=lambda: named_profile("balanced-default")
    )

    _literals: Mapping[str, str] = PrivateAttr(default_factory=dict)

    @property
    def literals(self) -> Mapping[str, str]:
        """The secrets that its file wrote out, by the variable that now stands for each. No table has them."""
        return self._literals

    def with_literals(self, literals: Mapping[str, str]) -> Self:
        copy = self.model_copy()
        copy._literals = literals
        return copy

    @property
    def all_services(self) -> dict[str, Service]:
        return ({self.service.name: self.service} if self.service else {}) | (self.services or {})

    @property
    def load_ms(self) -> int:
        """How long the load lasts by the clock. A counted one goes by what the system does."""
        return 0 if self.load else self.duration_ms

    @property
    def has_load(self) -> bool:
        return not (self.drill and self.drill.is_read_only)

    @property
    def steady_ms(self) -> int:
        return int(self.duration_ms * self.steady_ratio) if self.steady_for_ms is None else self.steady_for_ms

    @property
    def steady_rate(self) -> float:
        return self.rate or self.profile.phase_rates.steady_events_per_second

    @property
    def chaotic_rate(self) -> float:
        return self.steady_rate * (self.chaos_multiplier or self.profile.phase_rates.chaos_multiplier)

    @property
    def peak_rate(self) -> float:
        if self.steady_ms == self.duration_ms:
            return self.steady_rate
        return max(self.steady_rate, self.chaotic_rate * self.profile.phase_rates.chaos_jitter_max)

    def windows(self) -> list[Window]:
        """Every fault window, numbered from 1 in order of its start."""
        spans = [
            (start_ms, end_ms, fault)
            for fault in self.faults
            for start_ms, end_ms in fault.spans(self.load_ms, self.steady_ms)
        ]
        spans.sort(key=lambda span: 0 if self.load else span[0])
        return [
            Window(number, fault, self._node_of(fault), start_ms, end_ms)
            for number, (start_ms, end_ms, fault) in enumerate(spans, 1)
        ]

    def _node_of(self, fault: Fault) -> str | None:
        return (fault.node or self.nodes[0]) if isinstance(fault, NodeFault) else None

    @field_serializer("services", mode="wrap")
    def _as_a_file_gives_them(self, services: object, dump: SerializerFunctionWrapHandler) -> object:
        return services and {name: without_the_load(table) for name, table in dump(services).items()}

    @field_validator("broker")
    @classmethod
    def _broker_is_no_url(cls, broker: str | None) -> str | None:
        if broker and "://" in broker:
            raise InputError(
                "put the URL in an environment variable and give env:NAME, so that no run keeps it"
            )
        return broker

    @field_validator("nodes")
    @classmethod
    def _nodes_are_usable(cls, nodes: tuple[str, ...]) -> tuple[str, ...]:
        if not 1 <= len(nodes) <= MAX_NODES:
            raise InputError(f"a run takes 1 to {MAX_NODES:,} nodes, not {len(nodes):,}")
        for node, count in Counter(nodes).items():
            if count > 1:
                raise InputError(f"the node {node!r} is listed twice")
            if not (node.isprintable() and 1 <= len(node) <= 100):
                raise InputError(f"the node name {node!r:.60} must be 1 to 100 printable characters")
        return nodes

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.steady_ms > self.duration_ms:
            raise InputError(
                f"the steady phase ({format_duration(self.steady_ms)}) is longer than the run"
                f" ({format_duration(self.duration_ms)})"
            )
        events = (
            self.steady_rate * self.steady_ms + self.peak_rate * (self.duration_ms - self.steady_ms)
        ) / 1e3
        repeating = [fault for fault in self.faults if isinstance(fault, Dark)]
        windows = len(self.faults) + sum(len(fault.starts(self.duration_ms)) - 1 for fault in repeating)
        for size, limit, what, remedy in (
            (self.peak_rate, MAX_RATE, "events a second", "lower the rate"),
            (events, MAX_EVENTS, "events", "lower the rate or the duration"),
            (windows, MAX_FAULT_WINDOWS, "fault windows", "repeat them less often"),
            (self.duration_ms / self.report_every_ms, MAX_GAUGE_SAMPLES, "samples", "raise report_every"),
        ):
            if size > limit:
                raise InputError(f"up to {size:,.0f} {what} is over the limit of {limit:,}; {remedy}")
        return self

    @model_validator(mode="after")
    def _parts_go_together(self) -> Self:
        if (self.load or self.dependencies) and not self.service:
            raise InputError("[load] and [dependencies] need a [service]")
        if self.outbox and (self.services or self.dependencies):
            raise InputError("an [outbox] has parts of its own, and takes no [services] or [dependencies]")
        names = [
            *(self.services or ()),
            *(self.dependencies or ()),
            "broker",
            "load",
            "effects",
            "producer",
            "capture",
        ]
        for name, count in Counter([*names, self.service.name] if self.service else ()).items():
            if count > 1:
                raise InputError(f"the name {name!r} is taken; give that service or dependency another")
        served = {one.listen: "the broker" for one in self.all_services.values()}
        for name, dependency in (self.dependencies or {}).items():
            if (port := getattr(dependency, "listen", None)) and served.setdefault(port, name) != name:
                raise InputError(
                    f"dependencies.{name}.listen: port {port} is taken by {served[port]}; use another"
                )
        if self.load and (len(self.nodes) > 1 or any(fault.at_ms for fault in self.faults)):
            raise InputError("with load.messages there is one node, and faults take turns and have no `at`")
        if self.load and self.load.messages <= len(self.faults):
            raise InputError(
                "load.messages must be more than the number of faults, so that one comes after them"
            )
        return self

    @model_validator(mode="after")
    def _faults_lie_in_the_run(self) -> Self:
        for window in () if self.load else self.windows():
            if window.node_id is not None and window.node_id not in self.nodes:
                raise unknown(f"{window.fault.kind} node", window.node_id, self.nodes)
            if not window.start_ms < window.end_ms <= self.duration_ms:
                length = f" for {format_duration(window.fault.for_ms)}" if window.fault.for_ms else ""
                raise InputError(
                    f"the {window.fault.kind} fault at {format_duration(window.start_ms)}{length} lies outside"
                    f" the {format_duration(self.duration_ms)} run; lengthen the run or set `at` and `for`"
                )
        return self
