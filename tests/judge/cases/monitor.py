"""Routing, replay and the buffer, against docs/checks.md."""

from judge.cases.case import NOT_APPLICABLE, cases, excused, held, unknown, violated
from judge.cases.evidence import CUT_OFF, DRAINED, fault, saw

MONITOR = {"monitor.capacity": 2, "monitor.bypass_rate": 5, "monitor.retry_after_ms": 100}
BYPASS = saw("a1", "order/bypass", at=5)
THROTTLED = saw("a1", "buffer/bypass")
STRAY = "a1@5: outside a witnessed dedupe outage"


def bypasses(count, at):
    return saw("a1 " * count, "order/bypass", at=at)


CASES = cases("expected_routing", [], ("no monitor", saw("a1", "dedupe"), NOT_APPLICABLE))
CASES += cases(
    "expected_routing",
    MONITOR,
    (
        "through dedupe, or buffered in an outage",
        saw("a1", "ingress dedupe buffer/order_down order"),
        held(2),
    ),
    ("buffered with every stage up", saw("a1", "buffer"), violated(1, "a1: every stage up")),
    ("a bypass in the outage", fault("dedupe_outage", BYPASS), excused(1, "a1@5: dedupe was down")),
    ("in an outage that never ended", fault("dedupe_outage", BYPASS, end=None), excused(1, "a1")),
    ("just before it", [BYPASS, fault("dedupe_outage", saw("a2", "ingress"))], violated(1, STRAY)),
    ("just after it", [fault("dedupe_outage", saw("a2", "ingress")), BYPASS], violated(1, STRAY)),
    ("in one that was not witnessed", fault("dedupe_outage", BYPASS, witnessed=False), violated(1, STRAY)),
    ("in another kind of outage", fault("order_outage", BYPASS), violated(1, STRAY)),
    # At 5 a second, a fifth more and two for the edges of a batch make 8.
    (
        "the rate is for each second",
        fault("dedupe_outage", bypasses(8, at=999), bypasses(8, at=1000)),
        excused(16, *["a1"] * 16),
    ),
    (
        "above the rate",
        fault("dedupe_outage", bypasses(8, at=1000), saw("a2", "order/bypass", at=1999)),
        violated(9, "a2: above the rate of 5", excused=["a1"] * 8),
    ),
    (
        "a fifth to spare",
        [{"monitor.bypass_rate": 20}, fault("dedupe_outage", bypasses(26, at=0), saw("a2", "order/bypass"))],
        violated(27, "a2", excused=["a1"] * 26),
    ),
    ("all was kept back", fault("dedupe_outage", THROTTLED, start=3), violated(2, "@3: nothing bypassed")),
    ("some was kept back", fault("dedupe_outage", THROTTLED, BYPASS), excused(2, "a1")),
    ("the first went, and the rest was kept", fault("dedupe_outage", BYPASS, THROTTLED), excused(2, "a1")),
    (
        "bypasses on either side do not make up for it",
        [BYPASS, fault("dedupe_outage", THROTTLED), BYPASS],
        violated(4, ": nothing bypassed", STRAY, STRAY),
    ),
    (
        "nothing came in the outage",
        [THROTTLED, fault("dedupe_outage", saw("a2", "ingress")), THROTTLED],
        held(2),
    ),
    ("ordering was down too", fault("dedupe_outage", saw("a1", "buffer/all_down")), held(1)),
    (
        "no dedupe outage called for a bypass",
        [fault("jitter", THROTTLED), fault("dedupe_outage", THROTTLED, witnessed=False)],
        held(2),
    ),
)

BUFFERED = fault("order_outage", saw("a1", "buffer/order_down", at=1), saw("a2", "buffer/all_down", at=2))
REPLAYED = saw("a1 a2", "release/replay", at=3)
CASES += cases(
    "replay_through_dedupe",
    [],
    (
        "no witnessed order outage",
        [fault("order_outage", witnessed=False), fault("dedupe_outage")],
        NOT_APPLICABLE,
    ),
    ("nothing was buffered", fault("order_outage"), unknown(0)),
    ("replayed", [BUFFERED, REPLAYED, saw("a3", "buffer/bypass release/bypass")], held(2)),
    (
        "past dedupe",
        [BUFFERED, saw("a1", "release/replay"), saw("a2", "release/bypass", at=3)],
        violated(2, "a2@3: skipped dedupe"),
    ),
    ("never", [BUFFERED, saw("a2", "release/replay")], violated(2, "a1@1: never replayed")),
    ("cut off first", [BUFFERED, saw("a2", "release/replay"), CUT_OFF], unknown(2, "a1")),
    ("one release for two copies", [BUFFERED, BUFFERED, REPLAYED], held(4)),
    ("a release for each outage", [BUFFERED, REPLAYED, BUFFERED, REPLAYED], held(4)),
    ("a copy that came after the release", [BUFFERED, REPLAYED, BUFFERED], violated(4, "a1", "a2")),
)

FAILED = fault("replay_failure", saw("a1", "rejected/replay", at=10))
CASES += cases(
    "replay_backoff",
    MONITOR,
    (
        "no witnessed failure",
        [fault("replay_failure", witnessed=False), fault("order_outage")],
        NOT_APPLICABLE,
    ),
    (
        "a rounded wait",
        [
            FAILED,
            saw("a2", "dedupe/replay release/bypass rejected", at=20),
            saw("a1", "release/replay", at=109),
        ],
        held(1),
    ),
    ("too short a wait", [FAILED, saw("a2 a1", "release/replay", at=108)], violated(1, "a1@10: after 98")),
    (
        "a second failure too soon",
        [FAILED, saw("a1", "rejected/replay", at=20), saw("a1", "release/replay", at=200)],
        violated(2, "a1@10: after 10"),
    ),
    (
        "only another event was replayed",
        [FAILED, saw("a2", "release/replay", at=200)],
        violated(1, "a1: never replayed"),
    ),
    ("replayed only before", [saw("a1", "release/replay"), FAILED], violated(1, "a1: never replayed")),
    (
        "replayed before and after",
        [saw("a1", "release/replay"), FAILED, saw("a1", "release/replay", at=200)],
        held(1),
    ),
    ("cut off in the wait", [FAILED, CUT_OFF], unknown(1, "a1: cut off")),
    ("cut off after the replay", [FAILED, saw("a1", "release/replay", at=200), CUT_OFF], held(1)),
)

CASES += cases(
    "buffer_bound",
    MONITOR,
    ("nothing was buffered", saw("a1", "dedupe"), NOT_APPLICABLE),
    ("full", saw("a1 a2", "buffer"), held(2)),
    ("one over", saw("a1 a2 a3", "buffer", at=5), violated(3, "a3@5: it made 3 in a buffer for 2")),
    (
        "a release makes room for one",
        [saw("a1 a2", "buffer"), saw("a1", "release"), saw("a3 a4", "buffer")],
        violated(4, "a4: it made 3"),
    ),
    ("what was dropped took no room", [saw("a1 a2 a3", "buffer"), saw("a2 a3", "release"), DRAINED], held(2)),
)
