"""The `[service]` table: a user's own program, and how it learns where the broker is."""

import re
import shlex
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from workbench.errors import InputError
from workbench.scenario.validation import Count, Length, Table, choose, one_of

DEFAULT_RABBITMQ = "4.2"
# As the first word of a command, it makes the second the name of a reference program.
REFERENCE = "{reference}"
# The limit of RabbitMQ 4. The workbench sets it on older versions too.
MAX_MESSAGE_BYTES = 16 << 20

# What a scenario with a service starts from: an even load from one node, in real time.
SERVICE_DEFAULTS: dict[str, Any] = {
    "duration": "20s",
    "steady_ratio": 1,
    "nodes": ["input"],
    "time_scale": 1,
    "report_every": "250ms",
    "contract": {"recover_within": "30s"},
}
SERVICE_PROFILE = {
    "name": "even",
    "phase_rates": {"steady_events_per_second": 50},
    "duplicates": {"steady_chance": 0},
    "delays": {"steady": {"base_min_ms": 0, "base_max_ms": 0, "spike_chance": 0}},
}


class BrokerChoice(NamedTuple):
    kind: str
    detail: str  # A version, an image, or the name of an environment variable.
    nodes: int


def plain_node(node: str) -> str:
    """A service's node, without the suffix that makes the ids of each run differ."""
    return re.sub(r"^input-[0-9a-f]{6}$", "input", node)


def choose_broker(broker: str | None, needs_a_cluster: bool) -> BrokerChoice:
    kind, _, detail = (broker or "local").partition(":")
    kind = choose("broker", kind, ("local", "cluster", "docker", "env"))
    if kind == "docker":
        return BrokerChoice(kind, detail or f"rabbitmq:{DEFAULT_RABBITMQ}-management", 1)
    if kind == "env":
        if not re.fullmatch(r"\w+", detail):
            raise InputError("give the broker as env:NAME, where the variable NAME holds its URL")
        return BrokerChoice(kind, detail, 1)
    if not re.fullmatch(r"(\d+\.\d+(\.\d+)?)?", detail):
        raise InputError(f"the broker's version must look like 3.13, not {detail!r}")
    return BrokerChoice("local", detail or DEFAULT_RABBITMQ, 3 if needs_a_cluster or kind == "cluster" else 1)


Command = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
]
VariableName = Annotated[str | None, Field(pattern=r"^[A-Za-z_][\w.-]*$")]


class Variables(Table):
    """The service's own name for each thing that it must be told. Only names are kept, never values."""

    url: VariableName = None
    host: VariableName = None
    port: VariableName = None
    user: VariableName = None
    password: VariableName = None
    vhost: VariableName = None
    input_queue: VariableName = None
    output_queue: VariableName = None
    database_url: VariableName = None


def _fits_a_short_string(name: str) -> str:
    if len(name.encode()) > 255 or not name.isprintable():
        raise InputError("must be printable, and at most 255 bytes long")
    return name


Name = Annotated[str, Field(min_length=1), AfterValidator(_fits_a_short_string)] | None
QueueType = Annotated[str, one_of("queue type", ("quorum", "classic"))]
ExchangeType = Annotated[str, one_of("exchange type", ("direct", "topic", "fanout"))]


def _id_place(where: str) -> str:
    if not re.fullmatch(r"message_id|correlation_id|(header|json):.+", where):
        raise InputError(f"must be message_id, correlation_id, header:NAME or json:A.B, not {where!r}")
    return where


IdPlace = Annotated[str, AfterValidator(_id_place)]


class Input(Table):
    queue: Name = None
    queue_type: QueueType = "quorum"
    exchange: Name = None
    exchange_type: ExchangeType = "topic"
    routing_key: Annotated[str, AfterValidator(_fits_a_short_string)] | None = None
    dead_letter_queue: Name = None
    dead_letter_strategy: Annotated[str, one_of("strategy", ("at-most-once", "at-least-once"))] = (
        "at-most-once"
    )
    template: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    id: IdPlace = "message_id"


class Output(Table):
    """Where the effect of an event shows."""

    queue: Name = None
    queue_type: QueueType | None = None
    exchange: Name = None
    exchange_type: ExchangeType = "topic"
    routing_key: Annotated[str, AfterValidator(_fits_a_short_string)] = "#"
    file: str | None = None
    sql: str | None = None
    database: VariableName = None
    id: IdPlace = "message_id"

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(map(bool, (self.queue or self.exchange, self.file, self.sql))) > 1:
            raise InputError("give one of a queue or exchange, a file, and sql")
        if bool(self.sql) != bool(self.database):
            raise InputError(
                "`sql` goes with `database`, the name of a variable that holds the database's URL"
            )
        return self


class Service(Table):
    """With no command, the workbench consumes the input itself, which tests a producer or the broker alone."""

    command: Command = ()
    producer: Annotated[str | None, Field(pattern=r"^[\w.]+:\w+$")] = None
    python: str | None = None
    folder: str = "."
    replicas: Annotated[Count, Field(le=64)] = 1
    start_within_ms: Length = 30_000
    grace_ms: Length = 10_000
    canary: bool = True
    definitions: str | None = None
    variables: Variables = Field(default_factory=Variables)
    input: Input = Field(default_factory=Input)
    output: Output = Field(default_factory=Output)
    pacts: Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = ()
    capture: bool = False
    # A run holds what it captures in memory until it ends.
    capture_messages: Annotated[Count, Field(le=1_000_000)] = 100_000
    capture_bytes: Annotated[Count, Field(le=1 << 30)] = 64 << 20

    @property
    def is_captured(self) -> bool:
        return self.capture or bool(self.pacts)

    @property
    def names_its_topology(self) -> bool:
        given, made = self.input, self.output
        return any(
            (
                self.definitions,
                given.queue,
                given.exchange,
                given.dead_letter_queue,
                made.queue,
                made.exchange,
            )
        )
