"""The views that checks read, against docs/runs.md."""

from judge.cases.case import ViewCase
from judge.cases.evidence import DRAINED, attempt, created, key_of, phase, row, saw, sent

LATE_AFTER = {"order.late_after_ms": 100}
FOREIGN = row("raw.foreign_ids", event_key=key_of("made-up"), event_id="made-up")


def fates(title, evidence, columns, *expected):
    """The stored view and the one that a judgement works out must each give every row."""
    query = f"select event_id, {columns} from fates union all select event_id, {columns} from evidence.fates"
    return ViewCase("fates", title, evidence, query, [row for row in expected for _ in range(2)])


def missing(title, shutdown, never_arrived, arrived):
    evidence = [sent("a1 a2"), saw("a2", "ingress"), shutdown]
    return fates(title, evidence, "fate", ("a1", never_arrived), ("a2", arrived))


def late(policy, fate):
    evidence = [LATE_AFTER, {"order.late_policy": policy}, sent("a1", at=99), sent("a2", at=100)]
    evidence += [sent("b1", "unknown", at=99), sent("a3", at=200), saw("a3 a1 a2 b1", "order"), DRAINED]
    expected = [("a1", fate), ("a2", "lost"), ("a3", "lost"), ("b1", "unresolved")]
    return fates(f"late under {policy}", evidence, "fate", *expected)


ATTEMPTS = [
    [sent("a1", "refused"), attempt("a1")],
    [sent("a2", "refused"), attempt("a2", "unknown")],
    [sent("a3", "refused"), attempt("a3", None)],
    sent("a4", None),
    [sent("a5", "refused"), attempt("a5", "refused")],
    created("a6"),
]
RUNNING, STOPPED, CLOSED = DRAINED
UNDRAINED_TRANSPORT = [RUNNING, phase("transport_stopped", unfinished=1), CLOSED]

CASES = [
    fates(
        "seen at egress",
        [ATTEMPTS, FOREIGN, saw("a1 a2 a3 a4 a5 a6 a7 made-up", "egress"), DRAINED],
        "fate",
        *[("a1", "delivered"), ("a2", "recovered"), ("a3", "recovered"), ("a4", "recovered")],
        *[("a5", "ghost"), ("a6", "phantom"), ("a7", "phantom"), ("made-up", "phantom")],
    ),
    fates(
        "not seen at egress",
        [ATTEMPTS, saw("a1 a7", "ingress"), DRAINED],
        "fate",
        *[("a1", "lost"), ("a2", "unresolved"), ("a3", "unresolved"), ("a4", "unresolved")],
        *[("a5", "refused"), ("a6", "not_offered")],
    ),
    fates(
        "set aside",
        [
            sent("a1 a2 a3 a4"),
            saw("a1 a3", "poisoned ingress dead_letter"),
            saw("a2 a4", "ingress destroyed"),
            saw("a3 a4", "egress"),
        ],
        "fate, poisoned",
        *[("a1", "dead_lettered", True), ("a2", "destroyed", False)],
        *[("a3", "delivered", True), ("a4", "delivered", False)],
    ),
    late("drop", "dropped_late"),
    late("flag", "lost"),
    missing("no shutdown", [], "stuck", "stuck"),
    missing("a shutdown that stopped short", [RUNNING, STOPPED, phase("order_draining")], "stuck", "stuck"),
    missing(
        "work left over", [RUNNING, STOPPED, phase("order_draining", unfinished=1), CLOSED], "stuck", "stuck"
    ),
    missing(
        "a drain that timed out",
        [RUNNING, STOPPED, phase("order_draining", outcome="timed_out"), CLOSED],
        "stuck",
        "stuck",
    ),
    missing(
        "a transport that did not drain",
        UNDRAINED_TRANSPORT,
        "stuck",
        "lost",
    ),
    missing("a service that drained", [RUNNING, phase("service_draining"), CLOSED], "lost", "lost"),
    missing(
        "a service that did not", [RUNNING, phase("service_draining", unfinished=1), CLOSED], "stuck", "stuck"
    ),
    missing("a load that failed", [phase("running", outcome="failed"), CLOSED], "lost", "stuck"),
    fates(
        "counts and times",
        [
            [sent("a1", at=5), attempt("a1"), attempt("a1", "unknown"), created("b1")],
            [
                saw("a1", "ingress ingress ingress ingress dedupe order"),
                saw("a1", "egress", at=25),
                saw("a1", "egress", at=40),
            ],
        ],
        "node_id, attempts, confirmed, arrivals, order_inputs, copies, delivered_ms, latency_ms, late, tied, poisoned",
        ("a1", "a", 3, True, 4, 1, 2, 25, 20, False, False, False),
        ("b1", "b", 0, False, 0, 0, 0, None, None, False, False, False),
    ),
    fates(
        "an event is late or tied by its first entry to ordering",
        [
            [LATE_AFTER, sent("a1 a2", at=99), sent("a3 a4", at=100), sent("b1", at=200)],
            [saw("a2", "ingress"), saw("a1 a3 b1 a1 a2 a3 a4", "order")],
        ],
        "late, tied",
        *[
            ("a1", False, False),
            ("a2", True, False),
            ("a3", False, False),
            ("a4", False, True),
            ("b1", False, False),
        ],
    ),
    fates(
        "the first copy is the one that counts",
        [sent("a1"), saw("a1", "ingress egress egress")],
        "egress_position",
        ("a1", 1),
    ),
    fates(
        "poison that never arrived",
        [sent("a1"), saw("a1", "poisoned"), UNDRAINED_TRANSPORT],
        "fate",
        ("a1", "stuck"),
    ),
    ViewCase(
        "fates",
        "a piece of a large run",
        [sent("a1 b1 a2 b2"), saw("a1 b1 a2 b2", "egress")],
        f"select event_id, fate, created_ms from fates_between({key_of('b1')}, {key_of('a2')}, 'raw.behind')",
        [("a2", "delivered", 0), ("b1", "delivered", 0)],
    ),
    ViewCase(
        "order_inputs",
        "the watermark trails the highest time that entered before",
        [
            [
                LATE_AFTER,
                sent("a1", at=99),
                sent("a2", at=100),
                sent("a3", at=101),
                sent("b1", at=200),
                sent("b2", at=900),
            ],
            [saw("b2", "dedupe"), saw("b1 a1 a2 a3 b2 b9", "order", at=1000)],
        ],
        "select event_id, at_ms, watermark_ms, late, tied from order_inputs",
        [
            ("a1", 1000, 100, True, False),
            ("a2", 1000, 100, False, True),
            ("a3", 1000, 100, False, False),
            ("b1", 1000, None, False, False),
            ("b2", 1000, 100, False, False),
        ],
    ),
    ViewCase(
        "holds",
        "each arrival goes with its own release",
        [
            [saw("a1 a2", "ingress buffer/order_down", at=1), saw("a1", "buffer/all_down", at=2)],
            [saw("a1", "release/replay", at=3), saw("a1", "release/bypass", at=4)],
        ],
        "select event_id, buffered_ms, route, released_ms, release_route from holds",
        [
            ("a1", 1, "order_buffer_only", 3, "replay_through_dedupe"),
            ("a1", 2, "full_outage_buffer", 4, "dedupe_bypass_throttled"),
            ("a2", 1, "order_buffer_only", None, None),
        ],
    ),
    ViewCase(
        "attempts",
        "an attempt is unknown until it is settled",
        [sent("a1", at=5, took=2), sent("b1", None, at=6)],
        "select event_id, node_id, at_ms, outcome, settled_ms from attempts",
        [("a1", "a", 5, "confirmed", 7), ("b1", "b", 6, "unknown", None)],
    ),
    ViewCase(
        "events",
        "keys get their names",
        [created("b3", parent="a1", dependency="b2")],
        "select length(event_id), event_id, node_id, sequence, parent_id, dependency_id from events",
        [(len("b-000000000003"), "b3", "b", 3, "a1", "b2")],
    ),
    ViewCase(
        "sightings",
        "an id of any shape is kept",
        [FOREIGN, saw("b1 made-up", "egress", at=5)],
        "select event_id, node_id, at_ms from sightings",
        [("b1", "b", 5), ("made-up", None, 5)],
    ),
]
