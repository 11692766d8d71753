"""Faults, load and shutdown, against docs/checks.md."""

from judge.cases.case import NOT_APPLICABLE, cases, held, unknown, violated
from judge.cases.evidence import CUT_OFF, SERVICE, attempt, created, fault, phase, row, run, saw, sent

WITHIN = {"contract.recover_within_ms": 100}
SLOW = fault("order_outage", end=1000, recovery=300)
CASES = cases(
    "recovery",
    [],
    ("no witnessed fault", fault("dark", witnessed=False), NOT_APPLICABLE),
    ("no deadline", [SLOW, fault("dark", recovery=None, witnessed=False)], held(1)),
    (
        "never",
        fault("dark", node="a", end=5, recovery=None),
        violated(1, "@5: fault 1 (dark on a) was never recovered from"),
    ),
    ("cut off first", [fault("dark", recovery=None), fault("dark"), CUT_OFF], unknown(2, ": cut off")),
    ("just in time", [WITHIN, fault("reset", end=1000, recovery=100)], held(1)),
    (
        "just too slow",
        [WITHIN, fault("reset", end=1000, recovery=101)],
        violated(1, "@1000: fault 1 (reset) took 101 ms"),
    ),
    ("from the last overlapping fault", [WITHIN, SLOW, fault("dedupe_outage", end=1200)], held(2)),
    ("which ended as it recovered", [WITHIN, SLOW, fault("dedupe_outage", end=1300)], held(2)),
    (
        "not from a later one",
        [WITHIN, SLOW, fault("dedupe_outage", end=1301)],
        violated(2, "@1000: took 300 ms"),
    ),
    (
        "nor from another node's",
        [WITHIN, fault("dark", node="a", recovery=300), fault("dark", node="b", end=250)],
        violated(2, "@0"),
    ),
    (
        "nor from jitter",
        [WITHIN, fault("dark", node="a", recovery=300), fault("jitter", node="a", end=250)],
        violated(2, "@0"),
    ),
    (
        "jitter has a deadline of its own",
        [WITHIN, fault("jitter", node="a", recovery=101)],
        violated(1, ": took 101 ms"),
    ),
)

OUTPUT, CLOSING = saw("a1", "egress"), phase("monitor_drained")
OUTAGE = fault("order_outage", start=500, end=1000)


def arrived(names, at):
    return [sent(names, at=at), saw(names, "ingress")]


# The outage ends at 1,000 ms, so an event of 1,201 ms is more than two late windows younger.
OVERDUE = arrived("a2", at=1201)
BATCHES = {"order.batch_size": 2}
CASES += cases(
    "recovery",
    [{"order.late_after_ms": 100}, arrived("a1", at=0)],
    ("output resumed", [phase("running"), OUTPUT, OUTAGE, OUTPUT, OVERDUE, CLOSING], held(1)),
    (
        "only close() flushed it",
        [OUTPUT, OUTAGE, OVERDUE, CLOSING, OUTPUT],
        violated(1, ": nothing left the pipeline"),
    ),
    (
        "it left only during the fault",
        [OUTPUT, fault("dark", OUTPUT, end=1000), OVERDUE, CLOSING],
        violated(1, ": nothing left the pipeline"),
    ),
    ("it never flowed before", [fault("dark", OUTPUT, end=1000), OVERDUE, CLOSING], held(1)),
    ("none was due", [OUTPUT, OUTAGE, arrived("a2", at=1200), sent("a3", at=5000), CLOSING], held(1)),
    ("cut off", [OUTPUT, OUTAGE, OVERDUE, CLOSING, CUT_OFF], unknown(1, ": before output resumed")),
    ("cut off after it resumed", [OUTPUT, OUTAGE, OUTPUT, OVERDUE, CUT_OFF], held(1)),
    ("two batches may be held", [BATCHES, OUTPUT, OUTAGE, arrived("a2 a3 a4 a5", at=1201), CLOSING], held(1)),
    (
        "and no more",
        [BATCHES, OUTPUT, OUTAGE, arrived("a2 a3 a4 a5 a6", at=1201), CLOSING],
        violated(1, "@1000"),
    ),
)
CASES += cases(
    "recovery",
    [SERVICE, sent("a1"), sent("a2", at=2000), saw("a1", "ingress")],
    ("a fault after all the load", fault("reset", start=2001), unknown(1, ": no event came after")),
    (
        "an ack is no delivery",
        [fault("reset", saw("a2", "ingress"), start=2001), saw("a2", "ack")],
        unknown(1, ""),
    ),
    ("a fault with the last send", fault("reset", start=2000), held(1)),
    ("a backlog came after it", [fault("reset", start=2001), saw("a2", "ingress")], held(1)),
    ("a pipeline needs no event to show it", [{"subject": "pipeline"}, fault("dark", start=2001)], held(1)),
)

CASES += cases(
    "drained",
    [],
    ("no shutdown", [], unknown(0)),
    (
        "all left before the close",
        [phase("order_draining"), OUTPUT, phase("evidence_finalizing"), saw("a1", "ack")],
        held(2),
    ),
    (
        "work left over",
        phase("order_draining", end=5, unfinished=1),
        violated(1, "@5: order_draining ended with 1"),
    ),
    (
        "a phase that never ended",
        phase("order_draining", end=None, unfinished=None),
        unknown(1, ": never ended"),
    ),
    (
        "output after the close",
        [phase("evidence_finalizing"), OUTPUT],
        violated(2, "a1: after its stage had been closed"),
    ),
)

STOPPED = phase("transport_stopping")


def callback(after_stop):
    return row("callbacks", at_ms=5, kind="error", detail="boom", after_stop=after_stop)


CASES += cases(
    "stop_barrier",
    saw("a1", "ingress egress"),
    ("all came before", [callback(after_stop=False), STOPPED], held(2)),
    ("a delivery after", [STOPPED, saw("a2", "after_stop")], violated(2, "a2")),
    ("a report after", [STOPPED, callback(after_stop=True)], violated(2, "@5: error (boom)")),
    (
        "stop() hung",
        [phase("running"), phase("transport_stopping", outcome="timed_out")],
        unknown(2, ": did not return"),
    ),
)

FIRST = phase("first", start=0, end=10)
CASES += cases(
    "shutdown_order",
    run(planned_phases=["first", "second"]),
    ("back to back", [FIRST, phase("second", start=10, end=20)], held(2)),
    ("overlapping", [FIRST, phase("second", start=9, end=20)], violated(2, "@9: second began before first")),
    ("swapped in one instant", [phase("second"), phase("first")], violated(2, ": second began before first")),
    ("missed", FIRST, violated(2, ": second never ran")),
    ("cut off", [FIRST, CUT_OFF], unknown(2, ": before the end of second")),
    (
        "timed out, or raised",
        [
            phase("first", outcome="timed_out", detail="too slow"),
            phase("second", start=1, outcome="failed", detail="raised"),
        ],
        violated(2, "@0: too slow", "@1: raised"),
    ),
)

CASES += cases(
    "faults_witnessed",
    [],
    ("no faults", [], NOT_APPLICABLE),
    ("witnessed", fault("reset"), held(1)),
    ("not witnessed", fault("reset", witnessed=False), unknown(1, ": fault 1 (reset) was not witnessed")),
    (
        "one was not",
        [fault("reset"), fault("dark", node="b", start=5, witnessed=False)],
        unknown(2, "@5: fault 2 (dark on b) was not witnessed: it touched nothing"),
    ),
)


def confirmed(count):
    return [attempt("a1")] * count


def failed(at, took=0):
    return attempt("a1", "unknown", at=at, took=took)


def stretched(stretch, duration_ms, time_scale=1, real_time=True):
    return [
        run(stretch=stretch, duration_ms=duration_ms, time_scale=time_scale),
        {"contract.real_time": real_time},
    ]


DARK = fault("dark", node="a", start=100, end=200, recovery=50)
UNCONFIRMED = unknown(2, ": 1 of 2 sends")
CASES += cases("load_offered", [], ("none was confirmed", sent("a1", "unknown"), unknown(2, ": 1 of 1")))
CASES += cases(
    "load_offered",
    sent("a1"),
    ("all was offered", saw("a9", "egress"), held(1)),
    ("one was not", created("a2", at=5), unknown(2, "a2@5: never offered")),
    ("5% unconfirmed", [confirmed(18), failed(0)], held(1)),
    ("over 5%", [confirmed(17), failed(0)], unknown(2, ": 1 of 19 sends")),
    ("refused", attempt("a1", "refused"), UNCONFIRMED),
    ("never settled", attempt("a1", None), UNCONFIRMED),
    ("an outbox rolls back on purpose", [{"outbox.relays": 1}, attempt("a1", "refused")], held(1)),
    ("but its commits must not be in doubt", [{"outbox.relays": 1}, failed(0)], UNCONFIRMED),
    (
        "from the fault's start to its recovery",
        [DARK, failed(90, took=10), failed(250), attempt("a1", None, at=100)],
        held(1),
    ),
    ("before the fault", [DARK, failed(90, took=9)], UNCONFIRMED),
    ("after the recovery", [DARK, failed(251)], UNCONFIRMED),
    (
        "an outage that never ended",
        [fault("transport_outage", node="a", start=100, end=None), failed(9000)],
        held(1),
    ),
    ("another node was cut off", [fault("dark", node="b", start=100, end=200), failed(150)], UNCONFIRMED),
    ("jitter fails no send", [fault("jitter", node="a", start=100, end=200), failed(150)], UNCONFIRMED),
    ("any fault of a service may", [SERVICE, fault("reset", start=100, end=200), failed(150)], held(1)),
    ("5% behind real time", stretched(1.05, 100_000), held(1)),
    ("further behind", stretched(1.053, 100_000), unknown(2, ": 1.05 times as long")),
    ("half a second behind", stretched(1.5, 1000), held(1)),
    ("over half a second", stretched(1.5, 1001), unknown(2, ": real time could not be kept")),
    ("a scaled clock may stretch", stretched(2, 10_000, time_scale=2), held(1)),
    ("so may a run that does not ask for real time", stretched(2, 10_000, real_time=False), held(1)),
)
