"""The event that travels through a pipeline, and how the workbench identifies it."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

# An event's key packs its sequence and its node's index into one integer: sequence * NODE_SLOTS + node.
NODE_SLOTS = 1024
SEQUENCE_DIGITS = 12
OPERATIONS = ("order.placed", "order.paid", "stock.held", "parcel.sent", "refund.issued", "account.synced")


class HybridClock(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    """A hybrid logical clock. A cause always compares lower than its effect."""

    physical_ms: int
    logical: int


class Event(msgspec.Struct, frozen=True, gc=False):
    """One logical message. Use `replace` to get a changed copy."""

    id: str
    node_id: str
    sequence: int
    clock: HybridClock
    parent_id: str | None
    dependency_ids: tuple[str, ...]
    payload: Mapping[str, Any]

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def to_json(self) -> bytes:
        """One line of JSON, for adapters that put events on a wire."""
        return encode(self)

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        return msgspec.json.decode(data, type=cls)

    def __hash__(self) -> int:
        return hash(self.id)


def trial_event(event_id: str) -> Event:
    """One that is no part of any load, for trying a set-up."""
    return Event(
        event_id, "trial", 0, HybridClock(0, 0), None, (), {"amount": 1, "operation": "order.placed"}
    )


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else f"<{type(value).__name__}>"


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def parse_key(event_id: str, node_indexes: dict[str, int]) -> int | None:
    node, _, digits = event_id.rpartition("-")
    if node in node_indexes and len(digits) == SEQUENCE_DIGITS and digits.isascii() and digits.isdigit():
        return int(digits) * NODE_SLOTS + node_indexes[node]
    return None
