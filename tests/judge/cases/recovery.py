"""When a system recovered from a fault, could have noticed it, and had settled."""

from math import inf

from judge.cases.case import ViewCase, cases, held, violated
from judge.cases.evidence import fault, phase, run, sent
from judge.cases.story import DRAINED, SYSTEM, clock, told


def timed(title, before, during, after, expected, *more, column="recovery_ms"):
    """The fault lasts from 100 to 200 ms."""
    struck = fault("reset", clock(100), told("a1", during), start=100, end=200)
    evidence = [SYSTEM, told("a1", before), struck, clock(200), told("a1", after), more]
    return ViewCase("times", title, evidence, f"select {column} from faults where fault = 1", [expected])


def recovered(title, before, during, after, took_ms, *more):
    return timed(title, before, during, after, (took_ms,), *more)


def emptied(title, took_ms, *more):
    return recovered(title, "consume deliver effect ack", "", "", took_ms, *more)


HOLDING, OUTBOX = "consume deliver", {"outbox.relays": 1}
ALL = "recovery_ms, noticeable_ms, settled_ms"
CASES = [
    timed(
        "it reconnects, and does the work again",
        "open#10 consume deliver effect open#20/2 open#90/3 open#90/new cut~silenced/new open#90/other",
        "cut~silenced cut~silenced/2 cut~silenced/3 open/db cut~silenced/db",
        "deliver/2 publish/2 ack/2! ack/2@210 deliver/2 ack/2@250 effect@900 cut~reset/3 cut~silenced/other",
        (10, 65_100, 250),
        sent("a1", at=200),
        sent("a2", at=200.1),
        sent("a3"),
        told("a3", "deliver@5"),
        told("a2", "deliver@500"),
        column=ALL,
    ),
    timed(
        "never, with no heartbeat",
        "open consume",
        "cut~silenced",
        "deliver ack",
        (None, None, inf),
        column=ALL,
    ),
    timed(
        "by its effect",
        "open#10 consume",
        "cut deliver ack",
        "deliver/2 effect@205 ack/2 effect",
        (5, None, 205),
        sent("a1"),
        sent("a2"),
        told("a2", "deliver@203"),
        column="recovery_ms, noticeable_ms, least(settled_ms, 205)",
    ),
    timed(
        "silenced from the fault's first step to its last",
        "open#10 open#20/2",
        "cut~silenced",
        "cut~silenced/2 cut~silenced",
        (35_100,),
        column="noticeable_ms",
    ),
    recovered("an ack with no effect yet", "consume", "cut", "deliver/2 ack/2 effect@250", 50),
    recovered("a second ack", f"{HOLDING} effect ack deliver", "", "ack", 1),
    recovered(
        "another's delivery shows nothing",
        HOLDING,
        "cut",
        "",
        None,
        told("a2", "effect deliver/2"),
        told("a1", "effect"),
    ),
    ViewCase(
        "times",
        "a fault at the very start",
        [SYSTEM, told(None, "consume"), fault("reset"), DRAINED],
        "select recovery_ms from faults",
        [(0,)],
    ),
    recovered("work from before the fault, on a link that it cut", HOLDING, "cut", "effect ack", None),
    recovered("on a link that it closed", HOLDING, "disconnect", "effect ack", None),
    recovered("on a link that it left alone", HOLDING, "", "cut effect ack disconnect", 3),
    recovered(
        "only the links that were consuming count",
        f"{HOLDING} consume/2 cut/2 consume:/3 open:input/3",
        "consume/new cut/new cut/3 disconnect/2",
        "effect ack",
        2,
    ),
    recovered("one of two was cut", f"{HOLDING} consume/2", "cut/2 consume/2", "effect ack", None),
    recovered("a later hop shows nothing", f"{HOLDING} ack", "", "deliver: effect:input ack", None),
    recovered("nor does a lost delivery", HOLDING, "cut", "deliver! effect", None),
    recovered("an ack in the instant of the end", f"{HOLDING} effect", "", "ack", 1),
    recovered("a delivery of what is done is not yet work", f"{HOLDING} effect", "cut", "deliver/2", None),
    emptied("nothing was left to do", 0, sent("a1", at=200), DRAINED, told("a2", "deliver@1001")),
    emptied("the last of the work", 800, DRAINED, told("a2", "deliver@1000"), sent("a2", at=199.9)),
    emptied("a backlog", None, phase("service_draining", end=1000, unfinished=1), phase("other", end=1000)),
    emptied("the drain timed out", None, phase("service_draining", end=1000, outcome="timed_out")),
    emptied("the fault outlasted the drain", None, phase("service_draining", end=199)),
    emptied("it ended with the drain", 0, phase("service_draining", end=200)),
    emptied("never started", None, DRAINED, run(status="not_started")),
    emptied(
        "a later input came to nothing", None, sent("a1"), sent("a2", at=200), told("a2", "deliver"), DRAINED
    ),
    emptied("or was never settled", None, sent("a2", None, at=200), DRAINED),
    emptied("but poison does", 0, sent("a2", at=200), told("a2", "poison@200"), DRAINED),
    emptied("later inputs were refused", None, sent("a1"), sent("a2", "refused", at=200), DRAINED),
    emptied("an outbox rolls rows back", 0, OUTBOX, sent("a2", "refused", at=200), DRAINED),
    emptied("an outbox could not tell", None, OUTBOX, sent("a2", "unknown", at=100), DRAINED),
    recovered("with no work at all", "consume", "", "", 0, DRAINED),
    ViewCase(
        "times",
        "each fault has its own, and only one that was witnessed settles",
        [
            SYSTEM,
            fault("reset", end=100, witnessed=False),
            told("a1", "deliver effect@110"),
            fault("reset", end=200),
            told("a2", "deliver effect@230"),
        ],
        "select fault, recovery_ms, settled_ms from faults",
        [(1, 10, None), (2, 30, 230)],
    ),
]
CASES += cases(
    "recovery",
    [SYSTEM, {"contract.recover_within_ms": 100, "contract.recover_within_is_stated": False}],
    ("from when it could be noticed", fault("half_open", end=50, recovery=550, noticeable_ms=500), held(1)),
    (
        "and no later",
        fault("half_open", end=50, recovery=551, noticeable_ms=500),
        violated(1, ": took 101 ms"),
    ),
    ("or from its end", fault("half_open", end=600, recovery=100, noticeable_ms=500), held(1)),
    (
        "unless the file states the time",
        [
            {"contract.recover_within_is_stated": True},
            fault("half_open", end=50, recovery=550, noticeable_ms=500),
        ],
        violated(1, ": took 550 ms"),
    ),
)
