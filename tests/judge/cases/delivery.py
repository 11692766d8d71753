"""Loss, repeats and order, against docs/checks.md."""

from judge.cases.case import NOT_APPLICABLE, cases, excused, held, unknown, violated
from judge.cases.evidence import (
    CUT_OFF,
    DRAINED,
    SERVICE,
    attempt,
    created,
    fault,
    key_of,
    phase,
    row,
    saw,
    sent,
)

THROUGH = "ingress order egress"
BYPASSING = "ingress order/bypass egress"
ONE_ARRIVED = [sent("a1 a2"), saw("a2", "ingress"), DRAINED]
# Once b9 has entered ordering, an event of time 99 is late and one of time 100 is tied.
WATERMARK = [{"order.late_after_ms": 100}, sent("b9", at=200), saw("b9", "order")]
CORRECTING = {"order.late_policy": "emit_correction"}
LATE_INPUT = [sent("b1", at=99), saw("b1", "order")]


def caused(name, cause):
    def add(tables):
        tables.add(fault("reset"))
        tables["raw.repeat_causes"].append(
            {
                "event_key": key_of(name),
                "position": tables.position,
                "fault": len(tables["faults"]),
                "cause": cause,
            }
        )

    return add


CASES = cases(
    "no_loss",
    [],
    ("delivered", [sent("a1"), saw("a1", THROUGH), sent("a2", "unknown"), DRAINED], held(1)),
    ("nothing was confirmed", [sent("a1", "unknown"), DRAINED], unknown(0)),
    ("what is stuck is not lost", sent("a1"), held(1)),
    (
        "where a pipeline lost it",
        [sent("a1 a2 a3", at=5), saw("a2", "ingress"), saw("a3", "ingress order"), DRAINED],
        violated(3, "a1@5: the transport confirmed it", "a2: never the order stage", "a3: never left"),
    ),
    (
        "where a service lost it",
        [SERVICE, ONE_ARRIVED],
        violated(2, "a1: its publish returned", "a2: the service took it"),
    ),
    (
        "where an outbox lost it",
        [SERVICE, {"outbox.relays": 1}, ONE_ARRIVED],
        violated(2, "a1: its row was committed", "a2: the service took it"),
    ),
    (
        "drop excuses only what was late",
        [
            {"order.late_policy": "drop"},
            WATERMARK,
            LATE_INPUT,
            saw("b9", "egress"),
            sent("a1", at=100),
            saw("a1", "order"),
            DRAINED,
        ],
        violated(3, "a1", excused=["b1: late, under the drop policy"]),
    ),
    ("in a deleted queue", [SERVICE, sent("a1"), saw("a1", "destroyed")], excused(1, "a1: it was destroyed")),
    (
        "only poison is rightly dead-lettered, and poison may not vanish",
        [SERVICE, sent("a1 a2 a3"), saw("a1 a3", "poisoned"), saw("a1 a2", "dead_letter"), DRAINED],
        violated(3, "a3: poison, and was dropped", excused=["a2: parked in the dead-letter queue"]),
    ),
)
CASES += cases(
    "nothing_stuck",
    [sent("a1 a2"), sent("a3", "unknown"), saw("a1", THROUGH)],
    ("what is lost is not stuck", DRAINED, held(2)),
    ("the drain failed", phase("resources_closed", unfinished=1), violated(2, "a2")),
    ("the run was cut off", CUT_OFF, unknown(2, "a2: cut off")),
)
CASES += cases(
    "no_phantom",
    [sent("a1 a2"), created("a3")],
    ("all that left was offered", saw("a1", "egress"), held(1)),
    ("nothing left", [], unknown(0)),
    ("not offered, or not even created", saw("a1 a3 a4", "egress", at=5), violated(3, "a3@5", "a4")),
)
CASES += cases(
    "no_ghost",
    [sent("a1"), sent("a2", "unknown"), saw("a1 a2", "egress")],
    ("nothing was refused", [], NOT_APPLICABLE),
    ("refused, and not seen", sent("a3", "refused"), held(1)),
    ("refused, and delivered", [sent("a3", "refused"), saw("a3", "egress")], violated(1, "a3")),
)
CASES += cases(
    "payload_intact",
    [sent("a1 a2"), saw("a1", THROUGH)],
    ("a phantom has nothing to compare with", saw("a9", "egress", fingerprint=8), held(1)),
    (
        "the second copy changed",
        saw("a1", "egress", at=5, fingerprint=8),
        violated(2, "a1@5: it left changed"),
    ),
    (
        "what it left as",
        [saw("a2", "egress", fingerprint=6), row("raw.contents", position=3, content="junk")],
        violated(2, "a2: it left as junk"),
    ),
)
CASES += cases(
    "no_repeat",
    [sent("a1 a2 a3"), saw("a1 a2", THROUGH)],
    ("a repeat that dedupe dropped", saw("a1", "ingress dedupe"), held(2)),
    (
        "each extra copy is a finding",
        [saw("a1", THROUGH, at=5), saw("a2", "egress"), saw("a1", "egress", at=6)],
        violated(5, "a1@5: copy 2", "a1@6: copy 3", "a2: copy 2"),
    ),
    (
        "a bypass in the outage",
        fault("dedupe_outage", saw("a1", BYPASSING)),
        excused(3, "a1: through a bypass"),
    ),
    (
        "one bypass excuses one copy",
        [fault("dedupe_outage", saw("a1", BYPASSING)), saw("a1", THROUGH)],
        violated(4, "a1: copy 3", excused=["a1: copy 2"]),
    ),
    (
        "two excuse two",
        fault("dedupe_outage", saw("a1 a1", BYPASSING)),
        excused(4, "a1: copy 2", "a1: copy 3"),
    ),
    (
        "another event's bypass",
        fault("dedupe_outage", saw("a2", "order/bypass"), saw("a1", THROUGH)),
        violated(3, "a1"),
    ),
    ("a bypass with no outage", saw("a1", BYPASSING), violated(3, "a1")),
    (
        "a copy that the transport never delivered",
        fault("dedupe_outage", saw("a1", "order/bypass egress")),
        violated(3, "a1"),
    ),
    (
        "a copy that ordering never received",
        fault("dedupe_outage", saw("a3", "ingress ingress order/bypass egress egress")),
        violated(4, "a3"),
    ),
)
CASES += cases(
    "no_repeat",
    [SERVICE, {"contract.duplicates": "after_faults"}, sent("a1 a2"), saw("a1 a2", "ingress publish egress")],
    ("a redelivery with one effect", saw("a1", "ingress/redelivery"), held(2)),
    (
        "a repeat with no cause of its own",
        [caused("a2", "resent"), saw("a1", "ingress/redelivery publish egress")],
        violated(3, "a1"),
    ),
    (
        "a redelivery and a resend excuse a copy each",
        [
            caused("a1", "redelivered"),
            saw("a1", "egress"),
            caused("a1", "resent"),
            saw("a1", "egress egress"),
        ],
        violated(5, "a1: copy 4", excused=["a1: copy 2", "a1: resent after fault 2 (reset)"]),
    ),
    ("a redelivery alone", [caused("a1", "redelivered"), saw("a1", "egress")], excused(3, "a1: redelivered")),
    (
        "the load sent it twice",
        [attempt("a1"), saw("a1", "egress")],
        excused(3, "a1: its input was sent again"),
    ),
    (
        "never",
        [{"contract.duplicates": "never"}, caused("a1", "resent"), saw("a1", "egress")],
        violated(3, "a1"),
    ),
)
CASES += cases(
    "node_order",
    [SERVICE, sent("a1 a2"), saw("a2 a1", "egress")],
    ("no order is promised", [], NOT_APPLICABLE),
    ("the contract asks for order", {"contract.ordered": True}, violated(2, "a1: it left after a2")),
)
CASES += cases(
    "node_order",
    [{"order.late_policy": "flag"}, WATERMARK, sent("a2 a3 b2", at=150)],
    ("nodes may interleave", saw("a2 a3 b2", "egress"), held(3)),
    ("only first copies count, and no phantom", saw("a9 a2 a3 a2", "egress"), held(2)),
    (
        "just above the watermark",
        [sent("a1", at=101), saw("a3 a1 a2", THROUGH, at=5)],
        violated(3, "a1@5: it left after a3", "a2: it left after a3"),
    ),
    ("tied", [sent("a1", at=100), saw("a2 a1", THROUGH)], excused(2, "a1: tied")),
    ("late", [sent("a1", at=99), saw("a2 a1", THROUGH)], excused(2, "a1: it was late")),
    ("no correction under flag", [LATE_INPUT, saw("a3 a2", "egress")], violated(2, "a2")),
    (
        "overtaken in a correction",
        [CORRECTING, LATE_INPUT, saw("a3", "egress"), saw("a2", THROUGH)],
        excused(2, "a2: in a correction"),
    ),
    (
        "both in the correction",
        [CORRECTING, LATE_INPUT, saw("a3 a2", "egress")],
        excused(2, "a2: in a correction"),
    ),
    ("the next input ends it", [CORRECTING, LATE_INPUT, saw("a3 a2", THROUGH)], violated(2, "a2")),
    (
        "before the late input",
        [CORRECTING, saw("a3", "egress"), LATE_INPUT, saw("a2", "egress")],
        violated(2, "a2"),
    ),
    (
        "overtaken outside the correction too",
        [
            CORRECTING,
            sent("a1", at=150),
            saw("a2", "egress"),
            LATE_INPUT,
            saw("a3", "egress"),
            saw("a1", THROUGH),
        ],
        violated(3, "a1"),
    ),
    (
        "an earlier event left outside the correction",
        [
            CORRECTING,
            sent("a1", at=150),
            saw("a1", "egress"),
            sent("a4", at=150),
            saw("a3", "egress"),
            LATE_INPUT,
            saw("a4", "egress"),
            saw("a2", THROUGH),
        ],
        violated(4, "a2: it left after a4"),
    ),
    (
        "the final drain is no correction",
        [CORRECTING, LATE_INPUT, phase("order_draining"), saw("a3 a2", "egress")],
        violated(2, "a2"),
    ),
    (
        "a correction just before the final drain",
        [
            CORRECTING,
            LATE_INPUT,
            phase("running"),
            saw("a3", "egress"),
            phase("order_draining"),
            saw("a2", "egress"),
        ],
        excused(2, "a2"),
    ),
)
LINKED = [{"order.late_policy": "flag"}, WATERMARK, sent("b2", at=150, parent="a1", dependency="a2")]
CASES += cases(
    "causal_order",
    [],
    ("no links", [{"order.late_policy": "flag"}, sent("a1"), saw("a1", "egress")], NOT_APPLICABLE),
    ("no order is promised", [sent("a1"), sent("b1", parent="a1"), saw("b1 a1", "egress")], NOT_APPLICABLE),
    ("causes first", [LINKED, sent("a1 a2", at=101), saw("a2 a1 b2", THROUGH)], held(2)),
    ("a cause that never left", [LINKED, sent("a1 a2", at=101), saw("a1 b2", THROUGH)], held(1)),
    ("an effect that never left", [LINKED, sent("a1 a2", at=101), saw("a1 a2", THROUGH)], unknown(0)),
    (
        "the effect first",
        [LINKED, sent("a1 a2", at=101), saw("b2", THROUGH), saw("a1 a2", THROUGH, at=5)],
        violated(2, "a1@5: it left after b2", "a2: it left after b2"),
    ),
    (
        "a late cause and a tied one",
        [LINKED, sent("a1", at=99), sent("a2", at=100), saw("b2 a1 a2", THROUGH)],
        excused(2, "a1: it was late", "a2: tied"),
    ),
    (
        "the effect left in a correction",
        [LINKED, CORRECTING, sent("a1", at=101), LATE_INPUT, saw("b2", "egress"), saw("a1", THROUGH)],
        excused(1, "a1: in a correction"),
    ),
    (
        "only the cause left in one",
        [LINKED, CORRECTING, sent("a1", at=101), saw("b2", "egress"), LATE_INPUT, saw("a1", "egress")],
        violated(1, "a1"),
    ),
)
