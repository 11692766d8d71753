"""Steps: what the parts of a system said to each other, and what the workbench saw of their work."""

from typing import Any, NamedTuple

import numpy as np

from workbench.evidence.keys import Keys
from workbench.scenario.workload.columns import NONE, Columns

# Routing keys or statements that hold an id would make one for each message.
_MAX_SHAPES = 50_000
_TEXT_LENGTH = 500


class Step(NamedTuple):
    """One thing that happened. docs/runs.md lists the kinds and their marks."""

    kind: str
    event_id: str | None = None
    # A queue or an exchange.
    address: str = ""
    # A routing key, a statement, or a reason.
    detail: str = ""
    marks: tuple[str, ...] = ()
    # On one link, a delivery shares this with its ack, and a publish with its confirm.
    serial: int = 0
    amount: int = 0


def label_of(step: Step, server: str) -> str:
    """What tells it from other steps of its kind, such as `broker orders order.paid` or `hook POST /paid`."""
    detail = (
        step.detail
        if step.kind in ("publish", "confirm", "statement", "commit", "request", "response")
        else ""
    )
    return " ".join(filter(None, [server, step.address, detail]))


class Shape(NamedTuple):
    """What the steps of many messages have in common, and is stored once."""

    step: str
    address: str
    detail: str
    marks: tuple[str, ...]


# The time in ms, the number of the link or 0, whether the frame was lost on the way, and the step.
Taken = tuple[float, int, bool, Step]


class Shapes(dict[tuple[Any, ...], int]):
    """Numbers each shape when it first comes."""

    def __init__(self) -> None:
        super().__init__()
        self.new: list[tuple[int, Shape]] = []

    def __missing__(self, fields: tuple[Any, ...]) -> int:
        kind, address, detail, marks = fields
        if len(self) >= _MAX_SHAPES and (address or detail):
            return self[kind, "", "", marks]
        number = self[fields] = len(self)
        self.new.append((number, Shape(kind, address[:_TEXT_LENGTH], detail[:_TEXT_LENGTH], marks)))
        return number


def step_columns(taken: list[Taken], keys: Keys, shapes: Shapes) -> Columns:
    steps = [row[3] for row in taken]
    return {
        "event_key": np.array([keys[step.event_id] if step.event_id else NONE for step in steps], np.int64),
        "at_us": np.rint(np.array([row[0] for row in taken], np.float64) * 1_000),
        "link": np.array([row[1] for row in taken], np.int32),
        "lost": np.array([row[2] for row in taken], np.uint8),
        "shape": np.array([shapes[s.kind, s.address, s.detail, s.marks] for s in steps], np.int32),
        "serial": np.array([step.serial for step in steps], np.int64),
        "amount": np.array([step.amount for step in steps], np.int64),
    }
