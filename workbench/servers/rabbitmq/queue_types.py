"""What each type of RabbitMQ queue understands, from 3.12 to 4.3."""

from collections.abc import Mapping
from typing import Any

Version = tuple[int, int]
NEWEST: Version = (4, 3)
TYPES = ("classic", "quorum", "stream")

_CLASSIC, _QUORUM, _STREAM = ({name} for name in TYPES)
# The types that take each argument. No type looks at one that is not here.
_ARGUMENTS = {
    "x-dead-letter-exchange": _CLASSIC | _QUORUM,
    "x-dead-letter-routing-key": _CLASSIC | _QUORUM,
    "x-dead-letter-strategy": _QUORUM,
    "x-delivery-limit": _QUORUM,
    "x-expires": _CLASSIC | _QUORUM,
    "x-initial-cluster-size": _STREAM,
    "x-max-age": _STREAM,
    "x-max-in-memory-bytes": _QUORUM,
    "x-max-in-memory-length": _QUORUM,
    "x-max-length": _CLASSIC | _QUORUM,
    "x-max-length-bytes": {*TYPES},
    "x-max-priority": _CLASSIC,
    "x-message-ttl": _CLASSIC | _QUORUM,
    "x-overflow": _CLASSIC | _QUORUM,
    "x-queue-leader-locator": _QUORUM | _STREAM,
    "x-queue-master-locator": _CLASSIC,
    "x-queue-mode": _CLASSIC,
    "x-queue-type": {*TYPES},
    "x-queue-version": _CLASSIC,
    "x-quorum-initial-group-size": _QUORUM,
    "x-single-active-consumer": _CLASSIC | _QUORUM,
    "x-stream-max-segment-size-bytes": _STREAM,
}
_ARGUMENTS_SINCE: dict[Version, dict[str, set[str]]] = {
    (4, 0): {"x-queue-leader-locator": {*TYPES}},
    (4, 3): {
        "x-consumer-disconnected-timeout": _QUORUM,
        "x-consumer-timeout": _QUORUM,
        "x-delayed-retry-max": _QUORUM,
        "x-delayed-retry-min": _QUORUM,
        "x-delayed-retry-type": _QUORUM,
        "x-stream-filter-size-bytes": _STREAM,
    },
}
# A policy's key goes with the argument of its name, but for these. Every type tolerates any other key.
_POLICY_KEYS = {
    **dict.fromkeys(("ha-mode", "ha-params", "ha-sync-mode"), _CLASSIC),
    **dict.fromkeys(("ha-promote-on-failure", "ha-promote-on-shutdown"), _CLASSIC),
    "target-group-size": _QUORUM,
    "queue-version": {*TYPES},
    **{name.removeprefix("x-"): {*TYPES} for name in _ARGUMENTS_SINCE[4, 3]},
}


def _takers(version: Version) -> dict[str, set[str]]:
    takers = dict(_ARGUMENTS)
    for since, changed in _ARGUMENTS_SINCE.items():
        if version >= since:
            takers |= changed
    return takers


def arguments_of(queue_type: str, version: Version) -> set[str]:
    return {name for name, types in _takers(version).items() if queue_type in types}


def foreign_arguments(queue_type: str, arguments: Mapping[str, Any], version: Version) -> list[str]:
    """Those that only other types take. A plugin's type is not known here, so it is given the benefit."""
    takers = _takers(version)
    return [name for name in arguments if queue_type in TYPES and queue_type not in takers.get(name, TYPES)]


def foreign_policy_keys(queue_type: str, definition: Mapping[str, Any], version: Version) -> list[str]:
    """One is enough for the broker to pass over the whole policy, for a queue of this type."""
    takers = {name.removeprefix("x-"): types for name, types in _takers(version).items()} | _POLICY_KEYS
    return [key for key in definition if queue_type in TYPES and queue_type not in takers.get(key, TYPES)]


def type_named(name: object) -> str | None:
    """The broker also writes a type as its module's name, and no type as `undefined`."""
    if name in (None, "", "undefined"):
        return None
    return next((known for known in TYPES if name == f"rabbit_{known}_queue"), str(name))
