"""Making a message from an event, and finding the event in a message."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pamqp.commands import Basic

from workbench.parts.ids import Ids, json_value
from workbench.parts.samples import Samples
from workbench.scenario.event import Event
from workbench.scenario.inputs import Input
from workbench.scenario.service import Service
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.names import Names

_WORD = re.compile(rb"\w+")
_LATEST, _COMPARED_BYTES, _SHARE_OF_THE_WORDS = 5_000, 1_000, 0.8


def id_at(where: str, message: Command) -> str | None:
    """`where` is `message_id`, `correlation_id`, `header:NAME` or `json:A.B`."""
    kind, _, path = where.partition(":")
    if kind == "json":
        found = json_value(message.body, path)
    else:
        found = message.properties.get("headers", {}).get(path) if path else message.properties.get(kind)
    return str(found) if found else None


def death_of(message: Command) -> str | None:
    """Why the broker last dead-lettered it: `rejected`, `expired`, `maxlen` or `delivery_limit`."""
    deaths = message.properties.get("headers", {}).get("x-death")
    return (
        str(deaths[0].get("reason"))
        if isinstance(deaths, list) and deaths and isinstance(deaths[0], dict)
        else None
    )


@dataclass(frozen=True)
class Identities:
    """Which event a message belongs to, and whether it is an input, an output or neither."""

    service: Service
    names: Names
    ids: Ids
    # The marks of a delivery from a queue.
    of_queue: Callable[[str], tuple[str, ...]]
    # The start of the body that each of the latest events was last delivered with.
    _delivered: dict[str, bytes] = field(default_factory=dict)

    def note_delivery(self, event_id: str, body: bytes) -> None:
        self._delivered[event_id] = body[:_COMPARED_BYTES]
        if len(self._delivered) > 2 * _LATEST:
            for old in list(self._delivered)[:_LATEST]:
                del self._delivered[old]

    def could_be_sent_again(self, event_id: str, body: bytes) -> bool:
        """Whether it holds what was delivered, however it is wrapped. Word of an error does not."""
        delivered = _WORD.findall(self._delivered.get(event_id, b""))
        return sum(word in body for word in delivered) >= _SHARE_OF_THE_WORDS * len(delivered)

    def of_delivery(self, message: Command) -> str | None:
        """A poison body has no id where the input's should be, and a later hop may have one of its own there."""
        stated = id_at(self.service.input.id, message) if self.service.has_one_output else None
        if stated and self.ids.is_ours(stated):
            return self.ids.named(stated)
        return self.anywhere(message) or stated

    def of_output(self, message: Command) -> str | None:
        if not self.service.has_one_output:
            return self.anywhere(message)
        return self.ids.named(stated) if (stated := id_at(self.service.output.id, message)) else None

    def of_publish(self, message: Command) -> tuple[str | None, tuple[str, ...]]:
        exchange, key, names = message.method.exchange, message.method.routing_key, self.names
        if key and (exchange, key) in (("", names.input_queue), (names.input_exchange, names.input_key)):
            return self.of_delivery(message), ("input",)
        # Where a named exchange leads is not known here.
        may_be_output = exchange or key == names.output_queue or not self.service.has_one_output
        if may_be_output and (event_id := self.of_output(message)) and self.ids.is_ours(event_id):
            return event_id, ("output",)
        return self.anywhere(message), ()

    def anywhere(self, message: Command) -> str | None:
        return self.ids.first(
            b"\n".join([message.frames[1], message.body, message.method.routing_key.encode()])
        )


def compose(event: Event, shape: Input, samples: Samples) -> Basic.Properties:
    own: dict[str, Any] = {name: samples.fill(value, event) for name, value in shape.properties.items()}
    own |= {"message_type": own.pop("type")} if "type" in own else {}
    own |= {"priority": int(own["priority"])} if "priority" in own else {}
    has_a_correlation = shape.id == "correlation_id" or "reply_to" in own
    usual: dict[str, Any] = {
        "content_type": "application/json",
        "correlation_id": event.id if has_a_correlation else None,
    }
    headers: dict[str, Any] = samples.headers(event)
    return Basic.Properties(delivery_mode=2, message_id=event.id, headers=headers or None, **usual | own)


def headers_as_json(message: Command) -> str:
    """Without those that a quorum queue adds on delivery."""
    headers = message.properties.get("headers", {})
    own = {name: headers[name] for name in headers.keys() - {"x-delivery-count", "x-acquired-count"}}
    return json.dumps(own, sort_keys=True, default=str)
