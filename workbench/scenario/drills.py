"""The `[drill]` table: what a drill is told, beyond the load and the faults of its scenario."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from workbench.errors import InputError
from workbench.scenario.durations import format_duration
from workbench.scenario.validation import (
    Count,
    Duration,
    Length,
    Names,
    Table,
    choose,
    fold,
    one_of,
)
from workbench.secrets.shapes import secrets_in


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise InputError(
            f"{text!r} is not a regular expression ({error}); write ^orders for a prefix"
        ) from None
    return text


def _address(url: str) -> str:
    if any(secrets_in(url)) or not url.lower().startswith(("http://", "https://")):
        raise InputError("must look like http://HOST:15672, with the login left in the broker's variable")
    return url


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]


class Drill(Table):
    is_read_only: ClassVar[bool] = False

    name: str


class Gate(Drill):
    quiet_ms: Length = 15_000
    # The management API's numbers lag. At its default interval of 5 s, they are right after two.
    lag_ms: Duration = 10_000
    within_ms: Duration = 20_000
    every_ms: Annotated[Length, Field(ge=100)] = 1_000
    consumers: Annotated[int, Field(ge=0)] | None = None


class OnAnyBroker(Drill):
    is_read_only = True

    vhost: str | None = None
    management: Annotated[str, AfterValidator(_address)] | None = None


class DrainGate(Gate, OnAnyBroker):
    queues: Pattern | None = None


class TopologyDrill(OnAnyBroker):
    declared: Names = ()
    history: Names = ()
    names: Pattern | None = None
    user: str | None = None


class Migration(Gate):
    quiet_ms: Length = 3_000
    within_ms: Duration = 10_000
    consumers: Annotated[int, Field(ge=0)] | None = 0
    to: Annotated[str, one_of("destination", ("quorum", "broker"))] = "quorum"
    retire: Annotated[str, one_of("rule", ("when_drained", "at_once"))] = "when_drained"


class Reconnect(Drill):
    base_ms: Length = 1_000
    cap_ms: Length = 4_000
    jitter_ms: Duration = 200
    attempts: Annotated[Count, Field(le=10_000)] | None = None

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.base_ms > self.cap_ms:
            base, cap = format_duration(self.base_ms), format_duration(self.cap_ms)
            raise InputError(f"the base of {base} is above the cap of {cap}; state your cap with --cap")
        return self


DRILL_TABLES: dict[str, type[Drill]] = {
    "drain-gate": DrainGate,
    "topology": TopologyDrill,
    "migration": Migration,
    "reconnect": Reconnect,
    **dict.fromkeys(("credential-rotation", "dead-letter", "rolling-deploy"), Drill),
    **dict.fromkeys(("outbox", "outbox-relays", "outbox-lock", "outbox-versions"), Drill),
}


def _parse(table: object) -> Drill:
    if isinstance(table, Drill):
        return table
    key = next((key for key in table if fold(key) == "name"), None) if isinstance(table, Mapping) else None
    if not isinstance(table, Mapping) or key is None:
        raise InputError(f"a drill is a table with a `name`: one of {', '.join(DRILL_TABLES)}")
    name = choose("drill", table[key], DRILL_TABLES)
    return DRILL_TABLES[name].model_validate({**table, key: name})


AnyDrill = SerializeAsAny[Annotated[Drill, BeforeValidator(_parse)]]
