"""Making a message from an event, and finding the event in a message."""

import json
import re
from dataclasses import dataclass
from string import Template
from typing import Any

from pamqp.commands import Basic

from workbench.parts.ids import json_value
from workbench.scenario.event import Event
from workbench.scenario.service import Input, Service
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.names import Names


def id_at(where: str, message: Command) -> str | None:
    """`where` is `message_id`, `correlation_id`, `header:NAME` or `json:A.B`."""
    kind, _, path = where.partition(":")
    if kind == "json":
        found = json_value(message.body, path)
    else:
        found = message.properties.get("headers", {}).get(path) if path else message.properties.get(kind)
    return str(found) if found else None


@dataclass(frozen=True)
class Identities:
    """Which event a message belongs to, and whether it is an input, an output or neither."""

    service: Service
    names: Names
    any_id: re.Pattern[bytes]

    def of_queue(self, queue: str) -> tuple[str, ...]:
        return ("input",) if queue == self.names.input_queue else ()

    def of_delivery(self, message: Command) -> str | None:
        """A poison body has no id where the input's should be, but the message has one elsewhere."""
        return id_at(self.service.input.id, message) or self._anywhere(message)

    def of_output(self, message: Command) -> str | None:
        return id_at(self.service.output.id, message)

    def of_publish(self, message: Command) -> tuple[str | None, tuple[str, ...]]:
        exchange, key, names = message.method.exchange, message.method.routing_key, self.names
        if (exchange, key) in (("", names.input_queue), (names.input_exchange, names.input_key)):
            return self.of_delivery(message), ("input",)
        # Where a named exchange leads is not known here.
        if (exchange or key == names.output_queue) and (event_id := self.of_output(message)):
            return event_id, ("output",)
        return self._anywhere(message), ()

    def _anywhere(self, message: Command) -> str | None:
        found = self.any_id.search(message.frames[1]) or self.any_id.search(message.body)
        return found[0].decode() if found else None


def fill(template: str, event: Event) -> str:
    return Template(template).safe_substitute({"id": event.id, "sequence": event.sequence, **event.payload})


def compose(event: Event, shape: Input) -> tuple[Basic.Properties, bytes]:
    headers: dict[str, Any] = {name: fill(value, event) for name, value in shape.headers.items()}
    if shape.id.startswith("header:"):
        headers.setdefault(shape.id.removeprefix("header:"), event.id)
    properties = Basic.Properties(
        content_type="application/json",
        delivery_mode=2,
        message_id=event.id,
        correlation_id=event.id if shape.id == "correlation_id" else None,
        headers=headers or None,
    )
    return properties, fill(shape.template, event).encode() if shape.template else event.to_json()


def headers_as_json(message: Command) -> str:
    """Without those that a quorum queue adds on delivery."""
    headers = message.properties.get("headers", {})
    own = {name: headers[name] for name in headers.keys() - {"x-delivery-count", "x-acquired-count"}}
    return json.dumps(own, sort_keys=True, default=str)
