"""When RabbitMQ refuses to declare again what it already has."""

from collections.abc import Iterator, Mapping
from typing import Any

# It compares only these arguments, and ignores the rest.
_COMPARED = {
    "exchange": {"alternate-exchange"},
    "queue": {
        f"x-{name}"
        for name in """
            queue-type expires message-ttl dead-letter-exchange dead-letter-routing-key dead-letter-strategy
            max-length max-length-bytes max-in-memory-length max-in-memory-bytes max-priority overflow queue-mode
            queue-version single-active-consumer delivery-limit max-age stream-max-segment-size-bytes
            stream-filter-size-bytes initial-cluster-size quorum-initial-group-size queue-leader-locator
        """.split()  # noqa: SIM905
    },
}
_PROPERTIES = {
    "exchange": ("type", "durable", "auto_delete", "internal"),
    "queue": ("durable", "auto_delete"),
}


def differences(kind: str, wanted: Mapping[str, Any], found: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each difference in words, and whether the broker would answer it with PRECONDITION_FAILED."""
    pairs = [(name, wanted.get(name, False), found.get(name, False), True) for name in _PROPERTIES[kind]]
    ours, theirs = wanted.get("arguments") or {}, found.get("arguments") or {}
    pairs += [
        (name, ours.get(name), theirs.get(name), name in _COMPARED[kind]) for name in {**ours, **theirs}
    ]
    for name, own, other, is_refused in pairs:
        if own != other:
            said = ("not set" if value is None else repr(value) for value in (own, other))
            yield "{} is {} in the declaration and {} on the broker".format(name, *said), is_refused
