"""The `[service]` table: a user's own program, and how it learns where the broker is."""

import re
import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from workbench.errors import InputError
from workbench.scenario.validation import PASSWORD_IN_URL, Count, Length, Table

DEFAULT_RABBITMQ = "4.2"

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


def broker_version(broker: str | None) -> str:
    if not (match := re.fullmatch(r"local(?::(\d+\.\d+(?:\.\d+)?))?", (broker or "local").lower())):
        raise InputError(
            f"the broker must be `local`, or a version of it such as `local:3.13`, not {broker!r}"
        )
    return match[1] or DEFAULT_RABBITMQ


def _no_password(command: tuple[str, ...]) -> tuple[str, ...]:
    if any(map(PASSWORD_IN_URL.search, command)):
        raise InputError(
            "it holds a password, which the run would keep; let the service read the environment"
        )
    return command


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


class Service(Table):
    command: Annotated[
        tuple[str, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
        AfterValidator(_no_password),
    ]
    folder: str = "."
    replicas: Annotated[Count, Field(le=64)] = 1
    start_within_ms: Length = 30_000
    grace_ms: Length = 10_000
    variables: Variables = Field(default_factory=Variables)
