"""When RabbitMQ answers a declaration with PRECONDITION_FAILED."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.servers.rabbitmq.queue_types import NEWEST, Version, arguments_of, foreign_arguments

_PROPERTIES = {
    "exchange": ("type", "durable", "auto_delete", "internal"),
    "queue": ("durable", "auto_delete"),
}


def _arguments(kind: str, declaration: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **({"x-queue-type": "classic"} if kind == "queue" else {}),
        **(declaration.get("arguments") or {}),
    }


def differences(
    kind: str, wanted: Mapping[str, Any], found: Mapping[str, Any], version: Version = NEWEST
) -> Iterator[tuple[str, bool]]:
    """Each difference from what the broker has, in words, and whether the broker would refuse it."""
    ours, theirs = _arguments(kind, wanted), _arguments(kind, found)
    # It compares the arguments that the existing queue's type takes, and ignores the rest.
    compared = (
        {"x-queue-type", *arguments_of(theirs["x-queue-type"], version)}
        if kind == "queue"
        else {"alternate-exchange"}
    )
    pairs = [(name, wanted.get(name, False), found.get(name, False), True) for name in _PROPERTIES[kind]]
    pairs += [(name, ours.get(name), theirs.get(name), name in compared) for name in ours | theirs]
    for name, own, other, is_refused in pairs:
        if own != other:
            said = ("not set" if value is None else repr(value) for value in (own, other))
            yield "{} is {} in the declaration and {} on the broker".format(name, *said), is_refused


def objections(queue: Mapping[str, Any], version: Version = NEWEST) -> Iterator[str]:
    """Why the broker would not create this queue."""
    arguments = _arguments("queue", queue)
    queue_type = arguments["x-queue-type"]
    for name in foreign_arguments(queue_type, arguments, version):
        yield f"a {queue_type} queue does not take {name}"
    if queue_type in ("quorum", "stream") and (not queue.get("durable") or queue.get("auto_delete")):
        yield f"a {queue_type} queue must be durable, and not auto-delete"
    if "x-dead-letter-routing-key" in arguments and "x-dead-letter-exchange" not in arguments:
        yield "x-dead-letter-routing-key needs x-dead-letter-exchange, even where a policy names one"
