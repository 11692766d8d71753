"""The `[service]` table: a user's own program, and how it learns where the broker is."""

import re
import shlex
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from workbench.errors import InputError
from workbench.scenario.inputs import ExchangeType, IdPlace, Input, Name, QueueType, ShortString, Text
from workbench.scenario.validation import Count, Length, Table, choose, listed, one_of

DEFAULT_RABBITMQ = "4.2"
# As the first word of a command, it makes the second the name of a reference program.
REFERENCE = "{reference}"
# The limit of RabbitMQ 4. The workbench sets it on older versions too.
MAX_MESSAGE_BYTES = 16 << 20

# Unless the contract says otherwise. A slow canary and a silent link add to it.
RECOVER_WITHIN_MS = 30_000
# The same. A queue that has a delivery limit of its own raises it.
MAX_DELIVERIES = 10

# What a scenario with a service starts from: an even load from one node, in real time.
SERVICE_DEFAULTS: dict[str, Any] = {
    "duration": "20s",
    "steady_ratio": 1,
    "nodes": ["input"],
    "time_scale": 1,
    "report_every": "250ms",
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


def key_of(name: str) -> str:
    """Where a file has the service with this name."""
    return "service" if name == "service" else f"services.{name}"


def _passable(text: str) -> str:
    if "\0" in text:
        raise InputError("a process cannot be given a NUL character")
    return text


def _shaped(pattern: str, rule: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise InputError(f"{rule}, not {name!r:.60}")
        return name

    return AfterValidator(check)


_Word = Annotated[Text, AfterValidator(_passable)]
Command = Annotated[
    tuple[_Word, ...],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
]
_VARIABLE = Field(pattern=r"^[A-Za-z_][\w.:-]*$")
VariableName = Annotated[str | None, _VARIABLE]
Environment = dict[
    Annotated[str, _shaped(r"[A-Za-z_][\w.:-]*", "a variable's name is one word, such as AMQP_URL")], _Word
]
PartName = Annotated[
    str, _shaped(r"[A-Za-z][\w-]{0,39}", "a name is a letter and up to 39 more letters, digits, - or _")
]
Port = Annotated[Count, Field(le=65_535)]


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


class Output(Table):
    """Where the effect of an event shows."""

    queue: Name = None
    queue_type: QueueType | None = None
    exchange: Name = None
    exchange_type: ExchangeType = "topic"
    routing_key: ShortString = "#"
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


class Expectation(Table):
    """An effect that the file asks of each input, or of those that match `when`."""

    # Its name as reports give it, where `*` stands for anything.
    effect: Annotated[str, Field(pattern=r"^(message|call|row|line) .")]
    count: Annotated[int, Field(ge=0, le=1_000)] = 1
    # By the path of a field in the input's body, the values that it may have.
    when: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, data: object) -> object:
        return {"effect": data} if isinstance(data, str) else data


class Service(Table):
    """With no command, the workbench consumes the input itself, which tests a producer or the broker alone."""

    name: PartName = "service"
    command: Command = ()
    env: Environment = Field(default_factory=dict)
    # The broker's port, if it is built into the application.
    listen: Port | None = None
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
    effects: Annotated[str, one_of("source of effects", ("learned",))] | None = None
    expect: Annotated[tuple[Expectation, ...], listed] | None = None
    # Effects and fields that are not compared. `*` stands for anything.
    ignore: Annotated[tuple[str, ...], listed] = ()
    # How long a clean run waits for late effects.
    quiet_ms: Length = 2_000
    pacts: Annotated[tuple[str, ...], listed] = ()
    capture: bool = False
    # A run holds what it captures in memory until it ends.
    capture_messages: Annotated[Count, Field(le=1_000_000)] = 100_000
    capture_bytes: Annotated[Count, Field(le=1 << 30)] = 64 << 20

    @model_validator(mode="after")
    def _effects_can_be_seen(self) -> Self:
        if self.has_one_output and self.input.url:
            raise InputError('an input with a `url` needs effects = "learned", or `expect`')
        if not self.has_one_output and (self.producer or not self.command or self.output.sql):
            raise InputError(
                "`effects` and `expect` need a command, and go with neither a producer nor output.sql"
            )
        return self

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def has_one_output(self) -> bool:
        """If not, all that an input causes is watched, and the application's own topology stands."""
        return self.effects is None and self.expect is None

    @property
    def input_type(self) -> str:
        return self.input.queue_type or ("quorum" if self.has_one_output else "classic")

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
                not self.has_one_output,
                any(sample.queue for sample in given.samples),
            )
        )
