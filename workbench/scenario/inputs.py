"""`[service.input]`: what the service is sent, and where."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from workbench.errors import InputError
from workbench.scenario.validation import Table, listed, one_of, respell

PROPERTIES = (
    "content_type",
    "content_encoding",
    "correlation_id",
    "reply_to",
    "type",
    "app_id",
    "expiration",
    "priority",
)


def _fits_a_short_string(name: str) -> str:
    if len(name.encode()) > 255 or not name.isprintable():
        raise InputError("must be printable, and at most 255 bytes long")
    return name


def _id_place(where: str) -> str:
    kind, colon, path = where.partition(":")
    where = f"{kind.strip().lower()}{colon}{path.strip()}"
    if where.startswith("json:"):
        where = re.sub(r"\[(\d+)\]", r".\1", where).replace("json:.", "json:")
    if not re.fullmatch(r"message_id|correlation_id|(header|json):.+", where):
        raise InputError(f"must be message_id, correlation_id, header:NAME or json:A.B, not {where!r}")
    return where


ShortString = Annotated[str, AfterValidator(_fits_a_short_string)]
Name = Annotated[ShortString, Field(min_length=1)] | None
QueueType = Annotated[str, one_of("queue type", ("quorum", "classic"))]
ExchangeType = Annotated[str, one_of("exchange type", ("direct", "topic", "fanout"))]
IdPlace = Annotated[str, AfterValidator(_id_place)]
# A number or a truth value is taken as it is written.
Text = Annotated[
    str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, int | float) else value)
]


class Sample(Table):
    """One kind of input. What it leaves out is the input's."""

    # A real message, whose id is replaced.
    file: str | None = None
    template: str | None = None
    queue: Name = None
    routing_key: ShortString | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_file_name(cls, data: object) -> object:
        return {"file": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.file and self.template:
            raise InputError("give `file` or `template`, not both")
        return self


class Input(Table):
    queue: Name = None
    queue_type: QueueType | None = None
    exchange: Name = None
    exchange_type: ExchangeType = "topic"
    routing_key: ShortString | None = None
    dead_letter_queue: Name = None
    dead_letter_strategy: Annotated[str, one_of("strategy", ("at-most-once", "at-least-once"))] = (
        "at-most-once"
    )
    # With it, an input is an HTTP request, and a 2xx reply is the promise.
    url: str | None = None
    method: Annotated[str, one_of("method", ("POST", "PUT", "PATCH", "DELETE", "GET"))] = "POST"
    template: str | None = None
    # They take turns.
    samples: Annotated[tuple[Sample, ...], listed, Field(max_length=100)] = ()
    headers: dict[str, Text] = Field(default_factory=dict)
    properties: dict[str, Annotated[Text, AfterValidator(_fits_a_short_string)]] = Field(default_factory=dict)
    id: IdPlace = "message_id"

    @field_validator("properties", mode="before")
    @classmethod
    def _known_properties(cls, given: object) -> object:
        return respell(given, PROPERTIES) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _goes_one_way(self) -> Self:
        if self.url and (self.queue or self.exchange or self.properties):
            raise InputError(
                "an input with a `url` is an HTTP request, and has no queue, exchange or properties"
            )
        if (priority := self.properties.get("priority", "0")) not in map(str, range(256)):
            raise InputError(f"a priority is a number from 0 to 255, not {priority!r}")
        if not re.fullmatch(r"[0-9]{1,9}", expiration := self.properties.get("expiration", "0")):
            raise InputError(f"an expiration is a number of milliseconds, not {expiration!r}")
        for queue in (self.queue, self.properties.get("reply_to"), *(one.queue for one in self.samples)):
            if queue and queue.startswith("amq."):
                raise InputError(f"only the broker may name a queue {queue!r}; use a name without `amq.`")
        return self
