"""The vocabulary of evidence, and the rows of its small tables."""

from enum import IntEnum
from typing import ClassVar, Literal

import msgspec


class Point(IntEnum):
    """Where an event was seen. For a system, the SQL in interpret/ works these out from its steps."""

    ingress = 0  # The transport delivered it.
    buffer = 1  # The monitor kept it.
    release = 2  # The monitor let go of one that it had kept.
    dedupe = 3  # It entered dedupe.
    order = 4  # It entered ordering.
    egress = 5  # It left the pipeline.
    rejected = 6  # The monitor offered it to a stage that was down.
    after_stop = 7  # The transport delivered it after stop() had returned.
    ack = 8  # The service acknowledged it.
    reject = 9  # The service rejected it.
    publish = 10  # The service published its output.
    confirm = 11  # The broker confirmed that output to the service.
    dead_letter = 12  # It reached the dead-letter queue.
    poisoned = 13  # The workbench sent it with a poison body.
    destroyed = 14  # It was in a queue when a fault deleted that queue.


class Route(IntEnum):
    normal = 0
    dedupe_bypass_throttled = 1
    order_buffer_only = 2
    full_outage_buffer = 3
    replay_through_dedupe = 4
    redelivery = 5
    resend = 6  # A publish that follows one whose confirm never came.
    requeue = 7


class Outcome(IntEnum):
    """Of a publish attempt. One with no recorded outcome is unknown."""

    unknown = 0
    confirmed = 1
    refused = 2


ROUTE_SLOTS = 16


def sighting_code(point: Point, route: Route = Route.normal) -> int:
    """The one number that a sighting carries for both."""
    return point * ROUTE_SLOTS + route


class Record(msgspec.Struct, kw_only=True):
    """A row. Noting it again replaces the row with the same `identity`, if its table has one."""

    table: ClassVar[str]
    identity: ClassVar[str | None] = None
    # Secrets are hidden in these fields as it is noted. Checks read the second kind, so less may change there.
    free_text: ClassVar[tuple[str, ...]] = ()
    judged_text: ClassVar[tuple[str, ...]] = ()


Status = Literal["running", "completed", "interrupted", "crashed", "not_started", "too_slow", "unsealed"]


class RunRecord(Record):
    table = "run"
    identity = "scenario"

    scenario: str
    seed: int | None
    scenario_toml: str
    subject: str
    is_model: bool
    started_at: str | None
    duration_ms: int
    time_scale: float | None
    planned_phases: list[str]
    status: Status = "running"
    ended_ms: float = 0
    wall_seconds: float = 0
    # Wall time taken over wall time planned: above 1, a scaled clock could not keep up.
    stretch: float | None = None


class Setting(Record):
    table = "settings"
    identity = "name"

    name: str
    value: str


class FaultRecord(Record):
    table = "faults"
    free_text = ("detail",)
    identity = "fault"

    fault: int
    kind: str
    node_id: str | None
    requested_start_ms: float
    requested_end_ms: float
    observed_start_ms: float | None = None
    observed_end_ms: float | None = None
    start_position: int | None = None
    end_position: int | None = None
    touched: int = 0
    witnessed: bool = False
    # From the fault's end until the work that it held up had moved on.
    recovery_ms: float | None = None
    detail: str = "the run ended before it began"
    # Of a system: the part that it is done to and, if it was aimed, the step and the event at which it struck.
    target: str | None = None
    traits: list[str] = []
    aim: str | None = None
    aimed_at: str | None = None
    in_effect_ms: float | None = None


class PhaseRecord(Record):
    table = "shutdown"
    free_text = ("detail",)
    identity = "step"

    step: int
    phase: str
    start_ms: float
    start_position: int
    pending_at_start: int | None
    end_ms: float | None = None
    pending_at_end: int | None = None
    # The part of the pending work that this phase had to finish, and did not.
    unfinished: int | None = None
    outcome: Literal["running", "completed", "timed_out", "failed"] = "running"
    detail: str | None = None


class Gauge(Record):
    table = "gauges"

    at_ms: float
    name: str
    value: float


class Callback(Record):
    """A peer state or an error that the transport reported."""

    table = "callbacks"
    free_text = ("detail",)

    at_ms: float
    kind: Literal["peer_state", "error"]
    node_id: str | None
    detail: str
    after_stop: bool


class LinkRecord(Record):
    """One attempt of a part to connect to another. Its steps say what came of it."""

    table = "raw.links"

    link: int
    client: str
    server: str


class QueueSample(Record):
    """Each sample also has one row with no queue, which says whether the broker answered."""

    table = "queue_samples"

    sample: int
    at_ms: float
    queue: str | None
    ready: int | None = None
    unacknowledged: int | None = None
    consumers: int | None = None
    # The sum of its counters of publishes, deliveries and acks.
    traffic: int | None = None
    answered: bool | None = None


class Inspected(Record):
    """One thing that the topology drill compared, or a queue whose traffic the drain gate could not see."""

    table = "inspected"
    free_text = ("problem",)

    aspect: str
    thing: str
    problem: str | None


class VersionedRow(Record):
    table = "versioned_rows"

    event_id: str
    version: int
    also_version: int | None
    payload: str


class Message(Record):
    """A copy of a message, as the workbench read it from a queue."""

    table = "messages"
    judged_text = ("event_id", "headers", "body")

    at_ms: float
    event_id: str
    routing_key: str
    headers: str
    body: bytes
    is_dead_letter: bool


class Published(Record):
    """A copy of a message, as the proxy saw the subject publish it. Properties and headers are JSON."""

    table = "published"
    judged_text = ("event_id", "properties", "headers", "body")

    number: int
    at_ms: float
    event_id: str | None
    routing_key: str
    properties: str
    headers: str
    body: bytes


class CaptureRecord(Record):
    """How many publishes were past the capture's bound. There is no row if none was."""

    table = "capture"
    identity = "name"

    missed: int
    name: str = "published"


class PactFinding(Record):
    """What verifying the service's pacts found, with a row of the kind `verified` for each interaction that held."""

    table = "pact_findings"
    free_text = ("path", "message")

    kind: str
    severity: str
    path: str
    message: str


class Snapshot(Record):
    """What a package said of itself at the end, as JSON. No check rests on it."""

    table = "snapshots"
    judged_text = ("document",)

    name: str
    document: str


class Count(Record):
    """A counter of an imported run."""

    table = "counts"

    name: str
    value: int


class Anomaly(Record):
    """What the order stage of an imported run logged."""

    table = "anomalies"
    free_text = ("message",)

    at_ms: float | None
    kind: str
    event_id: str | None
    message: str


class ReplicaRecord(Record):
    """One process of a service. A restart is a new replica."""

    table = "replicas"
    identity = "replica"

    replica: int
    part: str
    is_producer: bool
    started_ms: float
    sigterm_ms: float | None = None
    ended_ms: float | None = None
    exit_status: int | None = None
    needed_sigkill: bool = False
    killed_by_fault: bool = False
    output_tail: str = ""
    is_relay: bool = False


class LogLine(Record):
    """A chatty process has only some of its lines here, and all of them in its log file."""

    table = "log_lines"

    replica: int
    at_ms: float
    line: str


class EffectContent(Record):
    """The fields of an effect that are compared, by the fingerprint that its steps carry."""

    table = "raw.effect_contents"
    free_text = ("content",)

    fingerprint: int
    content: str


class Learned(Record):
    """One kind of effect that inputs are expected to cause."""

    table = "expectations"
    free_text = ("effect", "example")

    effect: str
    is_stated: bool
    inputs: int
    of_inputs: int
    times: int
    example: str | None
    varying: list[str]


class StateRecord(Record):
    """The result of a `state` query when all had stopped, and in the clean run."""

    table = "states"
    free_text = ("query", "result", "expected")

    part: str
    query: str
    result: str
    expected: str | None
    matches: bool | None


FailureKind = Literal["interrupted", "crashed", "not_started", "too_slow", "deadline"]


class Failure(Record):
    """Number 1 is the first failure. The rest happened while cleaning up after it."""

    table = "failures"
    free_text = ("message", "traceback")
    identity = "number"

    number: int
    kind: FailureKind
    at_ms: float
    phase: str
    message: str
    traceback: str | None = None
