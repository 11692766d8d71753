"""The copies that the workbench reads, against the copies that the service made."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.evidence.records import Point, place
from workbench.subjects.service.ledger import Ledger


def copies_counted(steps):
    seen = []
    ledger = Ledger(
        SimpleNamespace(
            scenario=SimpleNamespace(nodes=["input"]),
            clock=SimpleNamespace(now_ms=0),
            recorder=SimpleNamespace(see=seen.append),
        )
    )
    for step in steps:
        if step == "publish":
            ledger.published("event", wants_confirm=True, is_input=False)
        else:
            ledger.output("event", redelivered=step == "again")
    return sum(where == place(Point.egress) for _, _, where in seen)


@pytest.mark.parametrize(
    ("steps", "copies"),
    [
        ("publish read again", 1),
        ("publish again", 1),
        ("publish read again publish read", 2),
        # The service is back before the workbench is.
        ("publish read publish again read", 2),
        ("publish read publish again", 2),
        # The proxy does not see every way to the output queue.
        ("read again read", 2),
        ("publish read publish again read read", 3),
    ],
)
def test_a_copy_that_is_read_twice_counts_once(steps, copies):
    assert copies_counted(steps.split()) == copies


@given(st.lists(st.sampled_from(["publish", "read", "cut off", "reconnect"]), min_size=8, max_size=30))
def test_each_published_copy_counts_once_however_often_the_reader_reconnects(moves):
    steps, queue, unacknowledged = [], [], 0
    for move in moves:
        if move == "publish":
            steps.append("publish")
            queue.append("read")
        elif move == "reconnect":
            queue[:0], unacknowledged = ["again"] * unacknowledged, 0
        elif queue:
            step, unacknowledged = queue.pop(0), unacknowledged + 1
            steps += [step] if move == "read" else []
    steps += ["again"] * unacknowledged + queue
    assert copies_counted(steps) == steps.count("publish")
