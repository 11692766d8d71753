"""Making a message from an event, and finding the event's id in a message."""

import json
from string import Template
from typing import Any

from pamqp.commands import Basic

from workbench.infra.amqp import Identify
from workbench.scenario.event import Event
from workbench.scenario.service import Input


def identifier(where: str, or_message_id: bool = False) -> Identify:
    """`where` is `message_id`, `correlation_id`, `header:NAME` or `json:A.B`."""
    kind, _, path = where.partition(":")

    def identify(properties: Basic.Properties, body: bytes) -> str | None:
        found: Any
        if kind == "json":
            found = json_value(body, path)
        else:
            found = (properties.headers or {}).get(path) if kind == "header" else getattr(properties, kind)
        found = found or (properties.message_id if or_message_id else None)
        return (
            found.decode(errors="replace") if isinstance(found, bytes | bytearray) else found and str(found)
        )

    return identify


def json_value(text: bytes, path: str) -> Any:
    try:
        value = json.loads(text)
        for step in path.removeprefix("$.").split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value


def compose(event: Event, shape: Input) -> tuple[Basic.Properties, bytes]:
    body, headers = event.to_json(), None
    if shape.template or shape.headers:
        values = {"id": event.id, "sequence": event.sequence, **event.payload}
        body = Template(shape.template).safe_substitute(values).encode() if shape.template else body
        headers = {name: Template(value).safe_substitute(values) for name, value in shape.headers.items()}
    if shape.id.startswith("header:"):
        headers = {shape.id.removeprefix("header:"): event.id, **(headers or {})}
    properties = Basic.Properties(
        content_type="application/json",
        delivery_mode=2,
        message_id=event.id,
        correlation_id=event.id if shape.id == "correlation_id" else None,
        headers=headers,  # type: ignore[arg-type]
    )
    return properties, body


def headers_as_json(headers: dict[str, Any] | None) -> str:
    """Without those that a quorum queue adds on delivery."""
    own = {
        name: value
        for name, value in (headers or {}).items()
        if name not in ("x-delivery-count", "x-acquired-count")
    }
    return json.dumps(
        own,
        sort_keys=True,
        default=lambda v: v.decode(errors="replace") if isinstance(v, bytes | bytearray) else str(v),
    )
