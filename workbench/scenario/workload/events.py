"""Turning drawn columns into the events that stages see."""

import numpy as np

from workbench.scenario.event import NODE_SLOTS, OPERATIONS, SEQUENCE_DIGITS, Event, HybridClock
from workbench.scenario.workload.columns import NONE, Array, Columns

_MAX_AMOUNT = 1_000_000
_PLACE_VALUES = 10 ** np.arange(SEQUENCE_DIGITS)[::-1]


def payload_columns(columns: Columns) -> Columns:
    operation_draw, amount_draw = columns["payload_draws"].T
    return {
        "operation": (operation_draw * len(OPERATIONS)).astype(np.uint8),
        "amount": (amount_draw * _MAX_AMOUNT).astype(np.int32),
    }


def build_events(columns: Columns, nodes: tuple[str, ...]) -> list[Event]:
    keys, payload = columns["key"], payload_columns(columns)
    operations = np.array(OPERATIONS, object)[payload["operation"]].tolist()
    return list(
        map(
            Event,
            _ids(keys, nodes),
            np.array(nodes, object)[keys % NODE_SLOTS].tolist(),
            (keys // NODE_SLOTS).tolist(),
            map(HybridClock, columns["created_ms"].tolist(), columns["logical"].tolist()),
            _ids(columns["parent_key"], nodes),
            [(link,) if link else () for link in _ids(columns["dependency_key"], nodes)],
            [
                {"amount": amount, "operation": operation}
                for amount, operation in zip(payload["amount"].tolist(), operations, strict=True)
            ],
        )
    )


def _ids(keys: Array, nodes: tuple[str, ...]) -> list[str]:
    """The id of each key, or None where there is none."""
    rows = np.flatnonzero(keys != NONE)
    sequences, node_indexes = np.divmod(keys[rows], NODE_SLOTS)
    digits = sequences[:, None] // _PLACE_VALUES % 10 + ord("0")
    texts = digits.astype(np.uint32).view(f"U{SEQUENCE_DIGITS}").ravel()
    ids = np.full(len(keys), None, object)
    ids[rows] = np.char.add(np.array([f"{node}-" for node in nodes])[node_indexes], texts)
    return ids.tolist()  # type: ignore[no-any-return]
