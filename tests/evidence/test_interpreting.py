"""evidence/interpret/ against models of queues, services and an observer, which know what really happened."""

from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest
from judge.cases.case import short
from judge.cases.evidence import SERVICE, phase, ready_to_judge, sent, took
from judge.cases.story import COUNTED, STOPPING, SYSTEM, told


@dataclass
class Copy:
    name: str
    is_redelivered: bool = False


class Model:
    """Takes actions at random, and writes down the steps that a run would record."""

    def play(self, seed, turns, **weights):
        self.random = Random(seed)
        for turn, action in enumerate(self.random.choices([*weights], [*weights.values()], k=turns)):
            self.turn = turn
            getattr(self, action)()
        self.finish()


class Observing(Model):
    def __init__(self):
        self.evidence, self.copies = [SERVICE], Counter()
        # Copies in the queue, on their way to the observer, and read by it but not yet acknowledged.
        self.ready, self.sent, self.held = [], [], []

    @property
    def name(self):
        return f"a{self.turn // 8 + self.random.randint(1, 2)}"

    def finish(self):
        while self.ready or self.sent:
            self.send()
            self.read()

    def publish(self):
        self.evidence.append(took(name := self.name, "publish", "output"))
        self.copies[name] += 1
        self.ready.append(Copy(name))

    def send(self):
        if self.ready:
            self.sent.append(self.ready.pop(0))

    def read(self):
        if self.sent:
            self.held.append(copy := self.sent.pop(0))
            self.evidence.append(took(copy.name, "effect", *["redelivered"] * copy.is_redelivered, link=None))

    def ack(self):
        self.held = []

    def cut(self):
        """The observer loses its link. The broker cannot tell what it had read from what was still on its way."""
        self.ready[:0] = [Copy(copy.name, is_redelivered=True) for copy in self.held + self.sent]
        self.held, self.sent = [], []

    def noise(self):
        lost, second_hop = (
            took(self.name, "publish", "output", lost=True),
            took(self.name, "publish deliver ack"),
        )
        self.evidence.append(self.random.choice([lost, second_hop, took(None, "cut")]))


@pytest.mark.parametrize("seed", range(5))
def test_the_observers_own_copies_are_not_the_services(seed):
    model = Observing()
    model.play(seed, 400, publish=5, send=5, read=4, ack=1, cut=2, noise=2)
    with ready_to_judge(model.evidence) as connection:
        rows = connection.execute("select event_id from sightings where point = 'egress'").fetchall()
    # A copy whose first delivery was cut off can pass for one that was read again. That never hides a repeat.
    copies = Counter(short(name) for (name,) in rows)
    assert copies <= model.copies
    assert {name: count > 1 for name, count in copies.items()} == {
        name: count > 1 for name, count in model.copies.items()
    }


class Queueing(Model):
    """Two services in a row, each with a queue and a retry queue, and one queue of dead letters. Both are careless."""

    def __init__(self):
        self.evidence, self.names = [SYSTEM, {"service.effects": "stated"}], []
        self.queues = {name: [] for name in ("first", "second", "first.retry", "second.retry", "dead")}
        self.links, self.effects = {"first": 1, "second": 2}, set()
        # By serial, each message in a service's hands, with its queue.
        self.held = {}

    def step(self, kind, serial, *marks):
        name, queue = self.held[serial] if kind == "deliver" else self.held.pop(serial)
        marks += ("input",) * (queue == "first")
        self.evidence.append(took(name, kind, *marks, link=self.links[queue], serial=serial, address=queue))
        return name, queue

    def settle(self, kind):
        return self.step(kind, self.random.choice([*self.held])) if self.held else (None, None)

    def send(self):
        self.names.append(name := f"a{self.turn + 1}")
        self.evidence += [sent(name), told(name, "expect=first expect=second")]
        self.queues["first"].append(name)

    def deliver(self):
        if self.queues[queue := self.random.choice([*self.links])]:
            self.held[self.turn] = self.queues[queue].pop(0), queue
            self.step("deliver", self.turn)

    def work(self):
        if self.held:
            name, queue = self.random.choice([*self.held.values()])
            self.evidence.append(told(name, f"effect={queue}"))
            if queue == "first" and (name, queue) not in self.effects:
                self.queues["second"].append(name)
            self.effects.add((name, queue))

    def ack(self):
        self.settle(self.random.choice(["ack", "ack", "reject"]))

    def give_back(self):
        name, queue = self.settle(self.random.choice(["requeue", "release"]))
        if name:
            self.queues[queue].insert(0, name)

    def retry(self):
        name, queue = self.settle("reject")
        if name:
            self.queues[f"{queue}.retry"].append(name)

    def expire(self):
        if delayed := self.queues[f"{(queue := self.random.choice([*self.links]))}.retry"]:
            self.queues[queue].append(delayed.pop(0))

    def park(self):
        """By the broker, or by the application."""
        is_rejected = self.random.random() < 0.5
        if name := self.settle("reject" if is_rejected else "ack")[0]:
            self.queues["dead"].append(name)
            self.evidence.append(told(name, "found:resting,dead=dead" if is_rejected else "dead_letter=dead"))

    def hang_up(self, queue=None):
        queue = queue or self.random.choice([*self.links])
        self.evidence.append(took(None, "disconnect", link=self.links[queue]))
        self.links[queue] += 2
        for serial in [serial for serial, (_, its) in self.held.items() if its == queue]:
            self.queues[queue].append(self.held.pop(serial)[0])

    def finish(self):
        self.places = {name: (self.place_of(name), self.lacks(name) or None) for name in self.names}
        self.evidence += [phase("service_draining", unfinished=1), STOPPING]
        for queue in self.links:
            self.hang_up(queue)
        for queue in self.links:
            self.evidence += [told(name, f"found:waiting={queue}") for name in self.queues[queue]]
            self.evidence += [
                told(name, f"found:delayed={queue}.retry") for name in self.queues[f"{queue}.retry"]
            ]
        self.evidence.append(COUNTED)

    def lacks(self, name):
        return [queue for queue in self.links if (name, queue) not in self.effects]

    def place_of(self, name):
        places = {
            "held": [name for name, _ in self.held.values()],
            "waiting": self.queues["first"] + self.queues["second"],
            "done": [] if self.lacks(name) else [name],
            "delayed": self.queues["first.retry"] + self.queues["second.retry"],
            "parked": self.queues["dead"],
        }
        return next((place for place, names in places.items() if name in names), "let_go")


@pytest.mark.parametrize("seed", range(5))
def test_each_message_is_placed_where_it_is(seed):
    model = Queueing()
    model.play(
        seed, 700, send=8, deliver=14, work=14, ack=6, give_back=2, retry=3, expire=1, park=2, hang_up=0.1
    )
    with ready_to_judge(model.evidence) as connection:
        rows = connection.execute("select event_id, place, lacks from places").fetchall()
    assert {short(name): (place, lacks) for name, place, lacks in rows} == model.places
    assert len({place for place, _ in model.places.values()}) >= 5
