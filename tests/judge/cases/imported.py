"""The checks of an imported run's counters, against docs/import.md."""

from judge.cases.case import NOT_APPLICABLE, cases, excused, held, unknown, violated
from judge.cases.evidence import fault, row

IMPORTED = {"subject": "imported"}
DROP = {"order.late_policy": "drop"}
DEDUPE_DOWN, ORDER_DOWN = fault("dedupe_outage"), fault("order_outage")


def counts(**values):
    return [row("counts", name=name, value=value) for name, value in values.items()]


CASES = cases(
    "counts_balance",
    IMPORTED,
    ("as many", counts(generated=1, copies_ordered=1), held(1)),
    (
        "one short",
        counts(generated=5, copies_ordered=4, late=1),
        violated(1, ": 1 generated event never left"),
    ),
    (
        "hidden by repeats",
        counts(generated=5, copies_ordered=5, repeats_noticed=2),
        violated(1, ": 2 generated events"),
    ),
    ("as many as came late", [DROP, counts(generated=5, copies_ordered=3, late=2)], excused(1, ": drop")),
    ("fewer than came late", [DROP, counts(generated=5, copies_ordered=3, late=3)], excused(1, "")),
    ("more than came late", [DROP, counts(generated=5, copies_ordered=3, late=1)], violated(1, "")),
    ("no final counts", counts(generated=5), unknown(1, ": no final counts")),
    ("no events", counts(generated=0, copies_ordered=0), unknown(1, ": no event")),
)


def two_extra(bypassed, sent):
    return counts(generated=5, copies_ordered=7, bypassed=bypassed, repeats_sent=sent)


CASES += cases(
    "no_counted_repeat",
    IMPORTED,
    ("as many", counts(generated=5, copies_ordered=5, repeats_noticed=0), held(1)),
    ("one more", counts(generated=5, copies_ordered=6, repeats_noticed=0), violated(1, ": 1 repeat reached")),
    (
        "noticed by ordering",
        counts(generated=5, copies_ordered=5, repeats_noticed=2),
        violated(1, ": 2 repeats"),
    ),
    ("as many as were sent and bypassed", [DEDUPE_DOWN, two_extra(2, 2)], excused(1, "")),
    ("more than bypassed", [DEDUPE_DOWN, two_extra(1, 2)], violated(1, "")),
    ("more than were sent", [DEDUPE_DOWN, two_extra(2, 1)], violated(1, "")),
    (
        "dedupe was not shown down",
        [fault("dedupe_outage", witnessed=False), ORDER_DOWN, two_extra(2, 2)],
        violated(1, ""),
    ),
    ("no count of the ordered", counts(generated=5), unknown(1, ": no final counts")),
    ("no count of the generated", counts(copies_ordered=5), unknown(1, ": no final counts")),
)


def monitor(**values):
    idle = {"bypassed": 0, "buffered": 0, "replayed": 0, "monitor_pending": 0}
    return [{"imported.monitor": "any"}, counts(**idle | values)]


RULES = 5
CASES += cases(
    "counted_routing",
    IMPORTED,
    ("no monitor", counts(buffered=0), NOT_APPLICABLE),
    ("no counters", monitor(buffered=None), NOT_APPLICABLE),
    ("healthy", monitor(), held(RULES)),
    (
        "a bypass while dedupe was down",
        [DEDUPE_DOWN, monitor(bypassed=1)],
        excused(RULES, ": 1 event bypassed dedupe"),
    ),
    ("none", [DEDUPE_DOWN, monitor()], violated(RULES, ": nothing bypassed")),
    ("a bypass with dedupe up", monitor(bypassed=1), violated(RULES, ": 1 event bypassed dedupe")),
    ("both were down", [DEDUPE_DOWN, ORDER_DOWN, monitor(buffered=1, replayed=1)], held(RULES)),
    (
        "a bypass while both were",
        [DEDUPE_DOWN, ORDER_DOWN, monitor(buffered=1, replayed=1, bypassed=1)],
        violated(RULES, ": bypassed"),
    ),
    (
        "an order outage was ignored",
        [ORDER_DOWN, monitor()],
        violated(RULES, ": nothing was buffered", ": nothing was replayed"),
    ),
    (
        "no count of replays",
        [ORDER_DOWN, monitor(buffered=1, replayed=None)],
        violated(RULES, ": nothing was replayed"),
    ),
    ("buffered with ordering up", monitor(buffered=1), violated(RULES, ": with ordering up")),
    ("not empty at the end", monitor(monitor_pending=1), violated(RULES, ": 1 pending row")),
)
CLOSED = {"imported.callback_boundary": "closed"}
CASES += cases(
    "recorded_shutdown",
    IMPORTED,
    ("no record", [], NOT_APPLICABLE),
    ("closed", CLOSED, held(1)),
    ("left open", {"imported.callback_boundary": "open"}, violated(1, ": callbacks was open")),
    ("raised", [CLOSED, {"imported.shutdown_errors": "boom"}], violated(1, ": shutdown raised boom")),
)
