"""Evidence by hand: a few rows in the stored tables, under the real views.

An event is named `a1` or `b2`, for its node and sequence. Parts are listed in the order that they happened, which
gives each sighting, step, fault and phase its position.
"""

from collections import defaultdict
from contextlib import contextmanager
from functools import cache

from workbench.evidence import database
from workbench.evidence.building import Builder
from workbench.evidence.database import connect, literal
from workbench.evidence.journal import Frame
from workbench.judge.check import header_of
from workbench.judge.judging import prepare
from workbench.scenario.event import NODE_SLOTS, SEQUENCE_DIGITS
from workbench.scenario.faults import fault_kinds

NODES = "ab"
_ROUTES = {
    "": "normal",
    "bypass": "dedupe_bypass_throttled",
    "order_down": "order_buffer_only",
    "all_down": "full_outage_buffer",
    "replay": "replay_through_dedupe",
}


def key_of(name):
    """Any other name is an id of a foreign shape."""
    return int(name[1:]) * NODE_SLOTS + NODES.index(name[0]) if name[1:].isdigit() else -2


def id_of(name):
    return f"{name[0]}-{int(name[1:]):0{SEQUENCE_DIGITS}}"


class Tables(defaultdict):
    def __init__(self, parts):
        super().__init__(list)
        self.settings = {"subject": "pipeline"}
        self["run"].append({"status": "completed", "duration_ms": 10_000, "ended_ms": 1_000_000})
        # For stories: the time, and the last delivery or send of each event and link.
        self.now, self.asked = 0, {}
        self.add(parts)
        self["settings"] = [{"name": name, "value": str(value)} for name, value in self.settings.items()]

    def add(self, parts):
        """A part is a function of the tables, a dictionary of settings, or a list of parts."""
        if callable(parts):
            parts(self)
        elif isinstance(parts, dict):
            self.settings |= parts
        else:
            for part in parts:
                self.add(part)

    @property
    def position(self):
        return len(self["raw.sightings"]) + len(self["raw.steps"])

    def inserts(self):
        for table, rows in self.items():
            if columns := list(dict.fromkeys(column for row in rows for column in row)):
                values = (", ".join(_sql(row.get(column)) for column in columns) for row in rows)
                yield f"insert into {table} ({', '.join(columns)}) values ({'), ('.join(values)})"


def _sql(value):
    return "null" if value is None else literal(value) if isinstance(value, str) else repr(value)


def row(table, **columns):
    return lambda tables: tables[table].append(columns)


def run(**columns):
    return lambda tables: tables["run"][0].update(columns)


def created(name, at=0, parent=None, dependency=None, **more):
    links = {"parent_key": parent and key_of(parent), "dependency_key": dependency and key_of(dependency)}
    return row("raw.events", event_key=key_of(name), created_ms=at, fingerprint=7, **links, **more)


def attempt(name, outcome="confirmed", at=0, took=0):
    """With no outcome, it was never settled."""

    def add(tables):
        number = len(tables["raw.attempts"])
        tables["raw.attempts"].append({"attempt": number, "event_key": key_of(name), "at_us": at * 1000})
        if outcome:
            tables["raw.outcomes"].append(
                {"attempt": number, "at_us": (at + took) * 1000, "outcome": outcome}
            )

    return add


def sent(names, outcome="confirmed", at=0, took=0, **links):
    return [[created(name, at, **links), attempt(name, outcome, at, took)] for name in names.split()]


def saw(names, places, at=0, fingerprint=7):
    """Each event at each place in turn. A place is a point, or `point/route`."""

    def add(tables):
        for name in names.split():
            for point, _, route in (place.partition("/") for place in places.split()):
                tables["raw.sightings"].append(
                    {
                        "position": tables.position,
                        "event_key": key_of(name),
                        "at_us": at * 1000,
                        "point": point,
                        "route": _ROUTES.get(route, route),
                        "fingerprint": fingerprint if point == "egress" else None,
                    }
                )

    return add


def took(name, kinds, *marks, link=1, serial=0, lost=False, at=0, address="", detail="", amount=0):
    """Steps of one event, or of none, in turn. Evidence that has steps gets its sightings from them."""

    def add(tables):
        for kind in kinds.split():
            position = tables.position
            step = {"event_key": name and key_of(name), "link": link, "serial": serial, "lost": lost}
            step |= {"position": position, "shape": position, "at_us": at * 1000, "amount": amount}
            tables["raw.steps"].append(step)
            shape = {"step": kind, "address": address, "detail": detail, "marks": list(marks)}
            tables["raw.shapes"].append({"shape": position} | shape)

    return add


def fault(kind, *meanwhile, start=0, end=0, recovery=0, node=None, witnessed=True, **more):
    """With no end, it was still on when the run ended."""

    def add(tables):
        record = {"fault": len(tables["faults"]) + 1, "kind": kind, "node_id": node, "witnessed": witnessed}
        tables["faults"].append(record)
        record |= more
        record |= {"requested_start_ms": start, "observed_start_ms": start, "start_position": tables.position}
        record |= {
            "detail": "it touched nothing",
            "traits": sorted(getattr(fault_kinds()[kind], "traits", ())),
        }
        tables.add(meanwhile)
        if end is not None:
            record |= {"observed_end_ms": end, "end_position": tables.position, "recovery_ms": recovery}

    return add


def phase(name, start=0, end=0, outcome="completed", unfinished=0, detail=None):
    def add(tables):
        place = {"step": len(tables["shutdown"]) + 1, "phase": name, "start_position": tables.position}
        ending = {"end_ms": end, "outcome": outcome, "unfinished": unfinished, "detail": detail}
        tables["shutdown"].append(place | {"start_ms": start} | ending)

    return add


def gauge(name, at, value=1):
    return row("gauges", at_ms=at, name=name, value=value)


SERVICE = {"subject": "service", "canary": id_of("b999")}
CUT_OFF = run(status="interrupted")
DRAINED = [phase("running"), phase("transport_stopped"), phase("resources_closed")]


@cache
def empty_evidence():
    """One database serves every case, because making it costs more than judging one."""
    connection = connect()
    connection.execute("set threads = 1")
    builder = Builder(connection)
    nodes = [("raw.nodes", None, {"node_index": index, "node_id": node}) for index, node in enumerate(NODES)]
    builder.add([Frame(0, {}, nodes)])
    builder.finish("completed")
    connection.execute("delete from run")
    return connection


def interpret(connection, text):
    if connection.execute(f"select {header_of(text).get('applies', 'true')}").fetchall() == [(True,)]:
        connection.execute(text)


@contextmanager
def ready_to_judge(parts):
    connection = empty_evidence()
    connection.begin()
    try:
        tables = Tables(parts)
        connection.execute("; ".join(tables.inserts()))
        if tables["raw.steps"]:
            for text in database.scripts("evidence/interpret/*.sql", "servers/*/interpret.sql"):
                interpret(connection, text)
        prepare(connection)
        yield connection
    finally:
        connection.rollback()
