"""On a run that did not complete, a check neither holds nor fails for what it had no time to see."""

from judge.cases.case import cases, held, unknown
from judge.cases.drills import RECONNECT, ROTATED, counted, dial, outage
from judge.cases.evidence import CUT_OFF, DRAINED, SERVICE, fault, gauge, phase, row, run, saw, sent
from judge.cases.imported import IMPORTED, RULES, monitor
from judge.cases.outbox import HELD, MISMATCH, OUTBOX, ROW, published
from judge.cases.service import AFTER, BEFORE, FAULTS, PRODUCER, load

KILLED = run(status="unsealed")
LOAD = [phase("running", end=10_000), phase("ingress_stopping")]


def crashed(during):
    return [run(status="crashed"), row("failures", kind="crashed", phase=during)]


CUT_SHORT = unknown(2, ": before the end of its load")
CASES = cases(
    "load_offered",
    sent("a1"),
    ("crashed under load", [LOAD, crashed("running")], CUT_SHORT),
    ("crashed before the delayed sends", [LOAD, crashed("ingress_stopping")], CUT_SHORT),
    ("killed under load", [phase("running", end=None, outcome=None), KILLED], CUT_SHORT),
    ("hurried out of the last sends", [phase("ingress_stopping", outcome="timed_out"), KILLED], CUT_SHORT),
    ("crashed in closing", [LOAD, phase("order_draining"), crashed("order_draining")], held(1)),
    ("killed after the load", [LOAD, row("failures", kind="deadline", phase="running"), KILLED], held(1)),
)
CASES += cases(
    "no_loss",
    [sent("a1 a2"), saw("a1", "egress"), KILLED],
    ("killed with one on its way", [], unknown(2, "a2: cut off")),
    ("killed after all had left", saw("a2", "egress"), held(2)),
)
CASES += cases(
    "no_ghost",
    [sent("a1", "refused"), CUT_OFF],
    ("cut off before the drain", [], unknown(1, "a1: could still have been delivered")),
    ("interrupted, and drained", DRAINED, held(1)),
)
CASES += cases(
    "drained",
    [run(planned_phases=["running", "closing"]), CUT_OFF],
    ("never started", phase("closing"), unknown(2, ": running never began")),
    ("killed between phases", phase("running"), unknown(2, ": closing never began")),
    ("a phase raised", [phase("running"), phase("closing", outcome="failed")], unknown(2, ": had finished")),
    ("interrupted, and shut down in order", [phase("running"), phase("closing")], held(2)),
)
CASES += cases(
    "stop_barrier",
    [saw("a1", "ingress"), phase("transport_stopping"), KILLED],
    ("killed in the watch", phase("evidence_finalizing", outcome=None), unknown(2, ": the watch")),
    ("killed after it", phase("evidence_finalizing"), held(1)),
)
CASES += cases(
    "poison_contained",
    [SERVICE, {"contract.max_deliveries": 2}, saw("a1", "poisoned ingress"), CUT_OFF],
    ("still going round", sent("a1"), unknown(1, "a1: before it was set aside")),
    ("and never confirmed", sent("a1", "unknown"), unknown(1, "a1")),
    ("set aside in time", [sent("a1"), saw("a1", "dead_letter")], held(1)),
)
CASES += cases(
    "publish_in_time",
    [SERVICE, PRODUCER, CUT_OFF, phase("ingress_stopping", end=50, outcome="timed_out")],
    ("stopped in the middle of a call", sent("a1", "unknown", took=50), unknown(1, "a1")),
    ("it had raised, or did return", [sent("a1", "unknown", took=49), sent("a2", took=50)], held(2)),
)
PARTLY_COMPARED = unknown(1, ": before the end of its load")
CASES += cases(
    "throughput_returns",
    [SERVICE, {"contract.recover_within_ms": 1000}, FAULTS, BEFORE, LOAD],
    ("keeping up so far", [AFTER, crashed("running")], PARTLY_COMPARED),
    ("behind so far", [load("b", 50, 0, at=7000), crashed("running")], PARTLY_COMPARED),
    ("crashed after the load", [AFTER, crashed("ingress_stopping")], held(1)),
)
CASES += cases(
    "not_starved",
    [OUTBOX, HELD, gauge("neighbour refused", 5, 0), CUT_OFF],
    ("cut off before any row waited", [], unknown(2, ": before a row had waited")),
    ("cut off after one got out", [ROW, published(2000)], held(2)),
)
CASES += cases(
    "mismatch_dead_lettered", OUTBOX, ("cut off on its way", [MISMATCH, CUT_OFF], unknown(1, "a1: cut off"))
)
CASES += cases(
    "refusals_end",
    [SERVICE, {"contract.recover_within_ms": 1000}, ROTATED, CUT_OFF],
    ("cut off after a login", [dial(300, "opened"), phase("running", end=1200)], unknown(2, ": cut off")),
    ("killed before any", run(ended_ms=500), unknown(1, ": cut off")),
    ("cut off after the deadline", [dial(300, "opened"), phase("running", end=1201)], held(2)),
)
CASES += cases(
    "rejections_accounted",
    [SERVICE, sent("a1"), saw("a1", "reject")],
    ("cut off on its way", CUT_OFF, unknown(1, "a1: cut off")),
)
CASES += cases(
    "backoff_followed",
    [RECONNECT, outage(100, 2000), KILLED],
    ("killed in the first outage", [], unknown(2, "@100: cut off")),
    ("killed in the second", outage(10_000), held(1)),
)
CASES += cases(
    "never_gave_up",
    [RECONNECT, KILLED],
    ("killed while it waited", outage(100, 2000, is_back=False), unknown(1, "@100: cut off")),
    ("killed once it was back", outage(100, 2000), held(1)),
)
CASES += cases(
    "nothing_leaked",
    [RECONNECT, fault("refuse", start=100), counted("channels", (0, 1), (200, 0))],
    ("killed while nothing could be open", KILLED, unknown(1, ": cut off")),
    ("killed after the load", [LOAD, KILLED], held(1)),
)
NO_COUNTERS = unknown(RULES + 1, ": last counters")
CASES += cases(
    "counted_routing",
    [IMPORTED, CUT_OFF],
    ("no count of what was pending", monitor(monitor_pending=None), NO_COUNTERS),
    ("no count of bypasses", monitor(bypassed=None), NO_COUNTERS),
    ("interrupted, with every counter", monitor(), held(RULES)),
)
