"""evidence/interpret.sql against a model of a service, a queue and an observer, which knows what really happened."""

from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest
from judge.cases.case import short
from judge.cases.evidence import SERVICE, fault, ready_to_judge, took

ACTIONS = {"deliver": 2, "publish": 5, "confirm": 3, "send": 5, "read": 4, "ack": 1, "cut": 2, "noise": 2}


@dataclass
class Copy:
    name: str
    is_redelivered: bool = False


class Model:
    """Writes down the steps that a run would record, and beside them the sightings that they stand for."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.evidence, self.sightings, self.copies = [SERVICE], [], Counter()
        self.has_had_a_fault, self.serials, self.unconfirmed = False, Counter(), []
        # Copies in the queue, on their way to the observer, and read by it but not yet acknowledged.
        self.ready, self.sent, self.held = [], [], []

    def play(self, turns):
        first_fault = self.random.randrange(turns)
        for turn, action in enumerate(self.random.choices([*ACTIONS], [*ACTIONS.values()], k=turns)):
            if turn == first_fault:
                self.evidence.append(fault("reset"))
                self.has_had_a_fault = True
            getattr(self, action)(f"a{turn // 8 + self.random.randint(1, 2)}")
        while self.ready or self.sent:
            self.send(None)
            self.read(None)

    def deliver(self, name):
        marks = self.random.choice([(), ("redelivered",)])
        self.evidence.append(took(name, "deliver", "input", *marks))
        self.sightings.append((name, "ingress", "redelivery" if marks else "normal"))

    def publish(self, name):
        link, how = self.random.randint(1, 2), self.random.choice(["confirms", "transaction", "transient"])
        self.serials[link] += 1
        self.evidence.append(took(name, "publish", "output", how, link=link, serial=self.serials[link]))
        is_resent = self.has_had_a_fault and any(earlier == name for earlier, *_ in self.unconfirmed)
        self.sightings.append((name, "publish", "resend" if is_resent else "normal"))
        if how != "transient":
            self.unconfirmed.append((name, link, self.serials[link]))
        self.copies[name] += 1
        self.ready.append(Copy(name))

    def confirm(self, _):
        if self.unconfirmed:
            name, link, serial = publish = self.random.choice(self.unconfirmed)
            is_lost = self.random.random() < 0.2
            self.evidence.append(took(name, "confirm", "output", link=link, serial=serial, lost=is_lost))
            if not is_lost:
                self.unconfirmed.remove(publish)
                self.sightings.append((name, "confirm", "normal"))

    def send(self, _):
        if self.ready:
            self.sent.append(self.ready.pop(0))

    def read(self, _):
        if self.sent:
            self.held.append(copy := self.sent.pop(0))
            self.evidence.append(took(copy.name, "effect", *["redelivered"] * copy.is_redelivered, link=None))

    def ack(self, _):
        self.held = []

    def cut(self, _):
        """The observer loses its link. The broker cannot tell what it had read from what was still on its way."""
        self.ready[:0] = [Copy(copy.name, is_redelivered=True) for copy in self.held + self.sent]
        self.held, self.sent = [], []

    def noise(self, name):
        lost, second_hop = (
            took(name, "publish", "output", "confirms", lost=True),
            took(name, "publish deliver ack"),
        )
        self.evidence.append(
            self.random.choice([lost, second_hop, took("b999", "effect"), took(None, "cut")])
        )


@pytest.mark.parametrize("seed", range(8))
def test_sightings_say_what_happened(seed):
    model = Model(seed)
    model.play(400)
    with ready_to_judge(model.evidence) as connection:
        rows = connection.execute("select event_id, point, route from sightings order by position").fetchall()
    rows = [tuple(map(short, row)) for row in rows]
    assert [row for row in rows if row[1] != "egress"] == model.sightings
    # A copy whose first delivery was cut off can pass for one that was read again. That never hides a repeat.
    copies = Counter(name for name, point, _ in rows if point == "egress")
    assert copies <= model.copies
    assert {name: count > 1 for name, count in copies.items()} == {
        name: count > 1 for name, count in model.copies.items()
    }
