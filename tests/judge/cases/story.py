"""A system's steps in words, as its wires would record them.

A word is `kind:mark,mark=address~detail#amount/link@ms`, of which only the kind is needed, and ends in `!` if its
frame was lost. Each step comes a millisecond after the last. An answer is to the last delivery or send on its link.
"""

import re
from dataclasses import dataclass

from judge.cases.evidence import SERVICE, key_of, phase, row, took

SYSTEM = SERVICE | {"part.broker": "rabbitmq", "part.db": "postgres", "part.hook": "http"}
DRAINED, STOPPING, COUNTED = (
    phase(name, end=1000) for name in ("service_draining", "service_stopping", "output_draining")
)
STOPPED = [DRAINED, STOPPING, COUNTED]
_WORD = re.compile(r"(\w+)(?::([\w,]*))?(?:=([\w.]+))?(?:~(\w+))?(?:#(\d+))?(?:/(\w+))?(?:@(\d+))?(!)?")
# Each link's server, and how its client's name differs from the service's.
_LINKS = {
    "1": ("broker", "{}"),
    "2": ("broker", "{}"),
    "3": ("broker", "{}"),
    "new": ("broker", "new {}"),
    "other": ("broker", "other {}"),
    "db": ("db", "{}"),
    "db2": ("db", "{}"),
    "db3": ("db", "{}"),
    "hook": ("hook", "{}"),
}
_OWN = ("effect", "expect", "found", "poison", "destroy", "dead_letter")
_OF_LINKS = ("connect", "login", "open", "prefetch", "consume", "cancelled", "cut", "disconnect", "error")
_USUAL_MARKS = {"deliver": "input", "consume": "input", "publish": "output,confirms", "response": "ok"}
_ASKED_BY = dict.fromkeys(["ack", "reject", "requeue", "release"], "deliver")
_ASKED_BY |= {"confirm": "publish", "nack": "publish", "response": "request"}


def told(name, words, cast=0):
    """Each cast has its own service and links. The link `none` is the workbench itself."""

    def add(tables):
        for word in words.split():
            kind, marks, address, detail, amount, link, at, lost = _WORD.fullmatch(word).groups()
            link = link or ("none" if kind in _OWN else "hook" if kind in ("request", "response") else "1")
            number = None if link == "none" else _linked(tables, link, cast)
            address = (
                (address or ("in" if kind == "deliver" else ""))
                .replace("row.", "row ")
                .replace("line.", "line ")
            )
            serial, usual = tables.position, _USUAL_MARKS.get(kind, "")
            if asked := tables.asked.get((name, number, _ASKED_BY.get(kind))):
                serial, address, usual = *asked[:2], usual or asked[2]
            marks = usual if marks is None else marks
            tables.asked[name, number, kind] = serial, address, marks
            tables.now = int(at) if at else tables.now + 1
            step = {"address": address, "detail": detail or "", "amount": int(amount or 0), "at": tables.now}
            event = None if kind in _OF_LINKS else name
            marked = filter(None, marks.split(","))
            tables.add(took(event, kind, *marked, link=number, serial=serial, lost=bool(lost), **step))

    return add


def _linked(tables, link, cast):
    (server, client), number = _LINKS[link], cast * len(_LINKS) + [*_LINKS].index(link) + 1
    record = {"link": number, "client": client.format(f"service{cast or ''}"), "server": server}
    if record not in tables["raw.links"]:
        tables["raw.links"].append(record)
    return number


def clock(at):
    return lambda tables: setattr(tables, "now", at)


def replica(number=1, **columns):
    usual = {
        "part": "service",
        "is_producer": False,
        "started_ms": 0,
        "killed_by_fault": False,
        "output_tail": "",
    }
    return row("replicas", replica=number, **usual | columns)


@dataclass
class Stories:
    """Many events in one piece of evidence, because interpreting it costs the same for one as for fifty.

    Each row is a title, the words of one event with a `|` between its acts, and what the query must say of it.
    `stage` takes the names of the events and the steps of each act, and returns the evidence.
    """

    name: str
    title: str
    stage: object
    query: str
    rows: list

    @property
    def evidence(self):
        names = [f"a{cast}" for cast in range(1, len(self.rows) + 1)]
        acts = [[] for _ in range(self.stage.__code__.co_argcount - 1)]
        for cast, (_, words, _) in enumerate(self.rows, 1):
            for act, part in enumerate(words.split("|")):
                acts[act] += [clock(100 * act), told(f"a{cast}", part, cast)]
        return [SYSTEM, self.stage(" ".join(names), *acts)]

    @property
    def expected(self):
        return [(title, said) for title, _, said in self.rows]

    def observe(self, connection):
        """The query gives a key and a word, in order."""
        said = {key_of(f"a{cast}"): [] for cast in range(1, len(self.rows) + 1)}
        for key, word in connection.execute(self.query).fetchall():
            said[key].append(word)
        return [
            (title, " ".join(words)) for (title, _, _), words in zip(self.rows, said.values(), strict=True)
        ]
