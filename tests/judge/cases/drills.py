"""The checks of the drills, against docs/drills.md."""

from judge.cases.case import NOT_APPLICABLE, cases, held, unknown, violated
from judge.cases.evidence import DRAINED, SERVICE, fault, gauge, phase, row, run, saw, sent


def dial(at, outcome="turned_away", part="service"):
    return lambda tables: tables["dials"].append(
        {"dial": len(tables["dials"]), "at_ms": at, "outcome": outcome, "part": part}
    )


ROTATED = fault("rotate_credentials", start=100, end=200)
CASES = cases(
    "refusals_end",
    [SERVICE, {"contract.recover_within_ms": 1000}, dial(99, "opened")],
    ("no witnessed rotation", [fault("rotate_credentials", witnessed=False), fault("reset")], unknown(0)),
    (
        "at the deadline",
        [ROTATED, dial(100), dial(1200, "login_refused"), dial(1200, "opened"), dial(1201, "opened")],
        held(5),
    ),
    (
        "a login after it",
        [ROTATED, dial(300, "login_refused"), dial(1201, "opened"), dial(1300)],
        violated(4, "@100: no login succeeded by the deadline, and the broker refused 1"),
    ),
    (
        "a refusal after it",
        [ROTATED, dial(300, "opened"), dial(1201, "login_refused")],
        violated(3, "@1201: refused after"),
    ),
)

REJECTED = [sent("a1"), saw("a1", "reject", at=5), saw("a1", "reject", at=6)]
CASES += cases(
    "rejections_accounted",
    [SERVICE, sent("a2"), saw("a2", "ingress reject/requeue")],
    ("none was rejected for good", DRAINED, unknown(0)),
    ("dead-lettered", [REJECTED, saw("a1", "dead_letter"), DRAINED], held(1)),
    ("lost", [REJECTED, DRAINED], violated(1, "a1@5")),
    ("a message of someone else's", saw("a9", "reject"), unknown(0)),
    ("stuck", REJECTED, violated(1, "a1")),
    (
        "never confirmed, and not seen again",
        [sent("a1", "unknown"), saw("a1", "reject"), DRAINED],
        unknown(1, "a1"),
    ),
)


def schedule(base, cap, jitter=0):
    return {"backoff.base_ms": base, "backoff.cap_ms": cap, "backoff.jitter_ms": jitter}


def outage(start, *waits, is_back=True):
    times = [start + sum(waits[: nth + 1]) for nth in range(len(waits))]
    return [
        fault("refuse", start=start),
        [dial(at, "opened" if is_back and at == times[-1] else "turned_away") for at in times],
    ]


def exited(at):
    return row("replicas", replica=1, ended_ms=at)


RECONNECT = [SERVICE, {"drill": "reconnect"}, schedule(2000, 5000)]
CASES += cases(
    "backoff_followed",
    RECONNECT,
    (
        "it doubles up to the cap",
        [dial(50), fault("reset"), outage(100, 2000, 4000, 5000, 5000), dial(20_000), outage(30_000, 999)],
        held(4),
    ),
    ("an outage that never began", [fault("refuse", start=None, end=None), outage(100, 2000)], held(1)),
    (
        "it never doubles",
        outage(100, 2000, 2000, is_back=False),
        violated(2, "@4100: attempt 2 came after 2000 ms, where 4000 to 4000 ms"),
    ),
    ("one attempt straight away", outage(100, 0, 2000, 4000), held(2)),
    ("and no second", outage(100, 0, 10), violated(1, ": attempt 2")),
    ("only up to the first success", [outage(100, 2000), dial(2200, "opened")], held(1)),
    ("another part's attempt", [outage(100, 2000), dial(2200, part="producer")], held(1)),
    ("no attempt at all", outage(100), unknown(0)),
    ("it exited as the outage began", [outage(100, 10, 10), exited(100)], unknown(0)),
    ("it exited as its successor tried", [outage(100, 2000, 10), exited(2110)], held(1)),
    ("within a quarter of a second", outage(100, 249, 2000), held(1)),
    ("later is a wait", outage(100, 250), violated(1, ": attempt 1")),
    ("within half of a short base", [schedule(200, 200), outage(100, 99, 200)], held(1)),
    ("later than half is a wait", [schedule(200, 200), outage(100, 100)], violated(1, ": attempt 1")),
    ("only the first is free", outage(100, 2000, 10), violated(2, ": attempt 2")),
    ("270 ms early", outage(100, 1730), held(1)),
    ("earlier", outage(100, 1729), violated(1, "")),
    (
        "a short wait may be a quarter early",
        [schedule(400, 400), outage(100, 280, 279)],
        violated(2, ": attempt 2"),
    ),
    (
        "a tenth and 400 ms beyond the jitter",
        [schedule(2000, 2000, jitter=500), outage(100, 3150, 3151)],
        violated(2, ": attempt 2"),
    ),
    (
        "a successor has a chain of its own",
        [exited(50), outage(100, 2000, 1000, 1000), exited(3000)],
        held(1),
    ),
)
CASES += cases(
    "backoff_reset",
    [RECONNECT, outage(100, 10, 2000, 4000)],
    ("no second outage", [], unknown(0)),
    ("from the base again", outage(10_000, 2000, 4000), held(2)),
    (
        "from where it left off",
        outage(10_000, 5000),
        violated(1, "@15000: attempt 1 came after 5000 ms, where 2000"),
    ),
)
CASES += cases(
    "never_gave_up",
    [RECONNECT, dial(50, "opened"), exited(50)],
    ("it came back at once", outage(100, 0), held(1)),
    ("at the last moment", [outage(100, 4900), phase("last_outage", start=5000)], held(1)),
    ("it exited at once", [outage(100), exited(100)], held(1)),
    ("it exited at the end", [outage(100), phase("last_outage", start=5000), exited(5000)], held(1)),
    (
        "it stopped in silence",
        [outage(100, 0, 900, is_back=False), run(ended_ms=1000)],
        violated(1, "@100: after 2 attempts"),
    ),
    (
        "it was back only in the next outage",
        [outage(100, 10, is_back=False), outage(5000, 10), exited(6000)],
        violated(2, "@100: after 1 attempt"),
    ),
    (
        "it ended only when it was stopped",
        [outage(100), phase("last_outage", start=5000), phase("service_stopping", start=6000), exited(5001)],
        violated(1, ": after 0 attempts"),
    ),
)


def counted(name, *samples):
    return [gauge(f"open {name}", at, value) for at, value in samples]


CASES += cases(
    "nothing_leaked",
    [
        RECONNECT,
        outage(100),
        outage(1000),
        phase("last_outage", start=2000),
        gauge("queue", 0, 0),
        gauge("queue", 1500, 9),
    ],
    ("more only for a while", counted("channels", (0, 0), (99, 2), (1500, 3), (1999, 2), (2000, 5)), held(1)),
    (
        "one more",
        [
            counted("channels", (0, 1), (100, 2), (500, 1), (1999, 2), (2000, 0)),
            counted("consumers", (0, 1), (1999, 0)),
        ],
        violated(2, ": its open channels rose from 1 to 2"),
    ),
    ("no count from before", counted("channels", (1999, 9)), unknown(1, ": open channels")),
)
SIGTERM = row("replicas", replica=2, sigterm_ms=1000)
CASES += cases(
    "quiet_after_shutdown",
    [RECONNECT, exited(50)],
    ("none was sent SIGTERM", [], NOT_APPLICABLE),
    ("an attempt that was on its way", [SIGTERM, dial(500), dial(1300)], held(1)),
    ("further attempts", [SIGTERM, dial(1301), dial(2000)], violated(1, "@1000: 301 ms after SIGTERM")),
)


def sample(at, answered=True, **queues):
    """Each queue is empty and idle with one consumer, but for the columns that it is given."""
    idle = {"ready": 0, "unacknowledged": 0, "consumers": 1, "traffic": 7}
    return [
        row("queue_samples", sample=at, at_ms=at, answered=answered),
        [row("queue_samples", sample=at, at_ms=at, queue=name, **idle | odd) for name, odd in queues.items()],
    ]


def watch(first, second):
    return [sample(0, q=first, r={}), sample(1000, q=second, r={})]


GATE = {"subject": "inspection", "gate.watch_ms": 1000, "gate.every_ms": 500}
CASES += cases(
    "queues_drained",
    GATE,
    ("empty", watch({}, {}), held(2)),
    ("no sample", [], unknown(0)),
    ("ready", watch({"ready": 1}, {}), violated(2, "@0: q had 1 ready and 0 unacknowledged")),
    (
        "the latest is shown",
        watch({"ready": 1}, {"unacknowledged": 1}),
        violated(2, "@1000: q had 0 ready and 1 unacknowledged"),
    ),
    (
        "both",
        watch({"ready": 1, "unacknowledged": 1}, {}),
        violated(2, "@0: q had 1 ready and 1 unacknowledged"),
    ),
    ("no depth", watch({}, {"unacknowledged": None}), unknown(2, ": the depth of q")),
    (
        "busy before the quiet period",
        [sample(0, q={"ready": 1}), sample(1, q={}), sample(1001, q={})],
        held(1),
    ),
    (
        "busy at the sample that opens it",
        [sample(0, q={"ready": 1}), sample(2, q={}), sample(1001, q={})],
        violated(1, "@0"),
    ),
    ("busy in a watch that was cut short", [sample(0, q={"ready": 1}), sample(500, q={})], violated(1, "@0")),
)
CASES += cases(
    "consumers_settled",
    GATE,
    ("steady, across a failed sample", [watch({}, {}), sample(500, answered=False)], held(2)),
    ("a consumer left", watch({"consumers": 2}, {}), violated(2, "@1000: q had between 1 and 2 consumers")),
    ("a queue went", [sample(0, q={}, r={}), sample(1000, r={})], violated(2, ": q came or went")),
    (
        "not the number asked for",
        [{"gate.consumers": 1}, watch({"consumers": 0}, {"consumers": 0})],
        violated(2, ": q had 0 consumers, not 1"),
    ),
    ("one too many", [{"gate.consumers": 0}, sample(0, q={})], violated(1, ": q had 1 consumer, not 0")),
    ("not counted", watch({}, {"consumers": None}), unknown(2, ": the consumers of q")),
)


def inspected(aspect, thing, problem=None):
    return row("inspected", aspect=aspect, thing=thing, problem=problem)


CASES += cases(
    "no_traffic",
    GATE,
    ("still", [watch({}, {}), inspected("drift", "q", "is missing")], held(2)),
    ("a message came and went", watch({}, {"traffic": 10}), violated(2, "@1000: of q changed by 3")),
    (
        "a blind spot",
        [sample(0, q={}, r={}, s={}), inspected("blind_spot", "q", "q may be fed unseen")],
        unknown(3, ": q may be fed unseen"),
    ),
)
CASES += cases(
    "watch_unbroken",
    GATE,
    ("the whole period", watch({}, {}), held(2)),
    ("short of it", [sample(5), sample(1004)], unknown(2, "@5: cover only 999 ms")),
    ("a failed sample", [sample(0), sample(1000, answered=False)], unknown(2, "@1000: a sample failed")),
    ("two intervals and 2 s apart", [sample(5), sample(3005)], held(2)),
    ("further apart", [sample(5), sample(3006)], unknown(2, "@3006: no sample for 3001 ms")),
)

TOPOLOGY = [{"subject": "inspection", "topology.user": "app"}, inspected("blind_spot", "other", "is odd")]
for name, aspect, of_nothing in [
    ("no_drift", "drift", unknown(0)),
    ("redeclarable", "redeclare", NOT_APPLICABLE),
    ("dead_letters_land", "dead_letters", NOT_APPLICABLE),
    ("permitted", "permissions", unknown(0)),
]:
    CASES += cases(
        name,
        TOPOLOGY,
        ("nothing of its kind", [], of_nothing),
        ("fine", inspected(aspect, "q"), held(1)),
        (
            "one of two is not",
            [inspected(aspect, "q"), inspected(aspect, "r", "is wrong")],
            violated(2, ": is wrong"),
        ),
    )
CASES += cases("permitted", TOPOLOGY, ("no user", {"topology.user": ""}, NOT_APPLICABLE))
