"""Relays and versions, against docs/outbox.md."""

import json

from judge.cases.case import NOT_APPLICABLE, cases, excused, held, unknown, violated
from judge.cases.evidence import SERVICE, fault, gauge, id_of, row, saw, sent

OUTBOX = [SERVICE, {"outbox.relays": 1, "outbox.routing_key": "key"}]


def versioned(name, version, also=None, stated=None):
    payload = json.dumps({"version": stated or version, "amount": 5})
    return row("versioned_rows", event_id=id_of(name), version=version, also_version=also, payload=payload)


def published(at):
    return saw("a1", "publish", at=at)


def message(routing_key, body="{}", headers="{}", at=0, is_dead_letter=False):
    columns = {"routing_key": routing_key, "headers": headers, "body": body, "is_dead_letter": is_dead_letter}
    return row("messages", event_id=id_of("a1"), at_ms=at, **columns)


HARMLESS = ["service_kill", "service_freeze", "child_kill", "rolling_deploy"]
HARMLESS += ["database_latency", "neighbour_relay", "version_change", "version_mismatch"]
FIRST, AGAIN = published(100), published(300)
CASES = cases(
    "published_once",
    OUTBOX,
    ("once each", saw("a1 a2", "publish ingress"), held(2)),
    ("again, with no fault", [FIRST, AGAIN], violated(2, "a1@300: again after 200 ms")),
    (
        "a kill came between",
        [FIRST, fault("relay_kill", end=200), AGAIN],
        excused(2, "a1: fault 1 (relay_kill) came between"),
    ),
    (
        "the first of two is named",
        [FIRST, fault("reset", end=200), fault("relay_kill", end=200), AGAIN],
        excused(2, "a1: fault 1"),
    ),
    ("a fault that never ended", [fault("partition", FIRST, AGAIN, end=None)], excused(2, "a1")),
    ("it began after the second", [FIRST, AGAIN, fault("relay_kill", start=300, end=300)], violated(2, "a1")),
    ("still recovering at the first", [fault("reset", end=60, recovery=40), FIRST, AGAIN], excused(2, "a1")),
    ("over before the first", [fault("reset", end=60, recovery=39), FIRST, AGAIN], violated(2, "a1")),
    ("not witnessed", [FIRST, fault("relay_kill", end=200, witnessed=False), AGAIN], violated(2, "a1")),
    (
        "faults that leave the mark alone",
        [FIRST, [fault(kind, end=200) for kind in HARMLESS], AGAIN],
        violated(2, "a1"),
    ),
    ("one version, twice", [versioned("a1", 2), FIRST, AGAIN], violated(2, "a1")),
    ("two versions, twice", [versioned("a1", 2, also=1), FIRST, AGAIN], held(2)),
    (
        "two versions, three times",
        [versioned("a1", 2, also=1), FIRST, AGAIN, published(600)],
        violated(3, "a1@600: after 500 ms"),
    ),
)

# The neighbour holds its lock from 1 s to 8 s. Rows count from a second after it took it until two before the end.
HELD = [fault("neighbour_relay", start=1000, end=8000), gauge("neighbour holds", 1000)]
ROW = sent("a1", at=2000)
STARVED, UNSEEN = violated(1, "a1: no row was published"), unknown(2, "@1000: was not seen to try")
CASES += cases(
    "not_starved",
    OUTBOX,
    ("no neighbour", [fault("neighbour_relay", witnessed=False), fault("reset")], NOT_APPLICABLE),
    (
        "the neighbour's polls got the lock",
        [fault("neighbour_relay"), gauge("neighbour refused", 5, 0)],
        held(1),
    ),
    (
        "one poll met the relay's lock",
        [fault("neighbour_relay"), gauge("neighbour refused", 5, 1)],
        violated(1, "@5: found its lock taken"),
    ),
    (
        "which rows waited",
        [
            HELD,
            gauge("relay blocked", 8000),
            sent("a2", at=1999),
            ROW,
            sent("a3", at=6000),
            sent("a4", at=6001),
            sent("a5", "refused", at=3000),
        ],
        violated(2, "a1", "a3"),
    ),
    (
        "each neighbour is judged by its own hold",
        [
            HELD,
            fault("reset", end=20_000),
            fault("neighbour_relay", end=500),
            fault("neighbour_relay", start=9000, end=20_000),
            ROW,
            published(2000),
        ],
        held(1),
    ),
    ("it published at the end", [HELD, ROW, gauge("relay blocked", 3000), published(7800)], held(1)),
    (
        "only at the edges",
        [
            HELD,
            ROW,
            gauge("relay blocked", 1000),
            published(1999),
            published(7801),
            saw("a1", "ack", at=3000),
        ],
        STARVED,
    ),
    (
        "blocked only outside the hold",
        [HELD, ROW, gauge("relay blocked", 999), gauge("relay blocked", 8001)],
        UNSEEN,
    ),
    ("it tried after the row", [HELD, ROW, gauge("relay tried", 1500), gauge("relay tried", 2201)], STARVED),
    ("it tried as the row came", [HELD, ROW, gauge("relay tried", 2200), gauge("pending", 3000)], UNSEEN),
    ("it tried with a second to go", [HELD, ROW, gauge("relay tried", 7000)], STARVED),
    ("it tried too late to publish", [HELD, ROW, gauge("relay tried", 7001)], UNSEEN),
    (
        "one starved row is enough",
        [HELD, ROW, sent("a2", at=5000), gauge("relay tried", 3000)],
        violated(2, "a1"),
    ),
)

CHANGE = fault("version_change")
BOTH = [CHANGE, versioned("a1", 2, also=1)]
CASES += cases(
    "version_routing",
    OUTBOX,
    ("no change", [fault("version_change", witnessed=False), fault("reset")], NOT_APPLICABLE),
    (
        "both keys",
        [
            BOTH,
            versioned("a2", 2),
            message("key.v2"),
            message("key"),
            message("key"),
            message("dead", is_dead_letter=True),
        ],
        held(1),
    ),
    ("version 1 has the plain key", [CHANGE, versioned("a1", 1), message("key")], held(1)),
    (
        "a resend may differ",
        [CHANGE, versioned("a1", 3), message("key.v3"), message("key.v3", "[]", '{"try": 2}')],
        held(1),
    ),
    ("one key of two", [BOTH, message("key.v2")], violated(1, "a1: it went to key.v2, not key and key.v2")),
    (
        "the old key afterwards",
        [CHANGE, versioned("a1", 2), message("key", at=5), message("key.v2", at=6)],
        violated(1, "a1@5: it went to key and key.v2, not key.v2"),
    ),
    (
        "other bytes",
        [BOTH, message("key"), message("key.v2", body="{ }")],
        violated(1, "a1: different bodies"),
    ),
    (
        "other headers",
        [BOTH, message("key"), message("key.v2", headers='{"v": 2}')],
        violated(1, "a1: different headers"),
    ),
    ("a mismatch has its own check", [CHANGE, versioned("a1", 1, stated=2), message("key")], unknown(0)),
)

PAYLOAD = {"version": 3, "amount": 5}
ENVELOPE = {
    "original_routing_key": "key.v2",
    "expected_version": 2,
    "actual_version": 3,
    "reason": "no",
    "payload": PAYLOAD,
}
HEADERS = {
    "x-original-routing-key": "key.v2",
    "expectedVersion": "2",
    "X-Actual-Version": 3,
    "x-reason": "no",
}
HEADERS |= {"original_payload": json.dumps(PAYLOAD)}
LACKS_ALL = violated(
    1, "a1: lacks the original key, the expected version, the actual version, a reason, the payload"
)
MISMATCH = [fault("version_mismatch"), sent("a1 a2"), versioned("a1", 2, stated=3), versioned("a2", 2)]


def dead_letter(body, headers=None):
    return message("dead", json.dumps(body), json.dumps(headers or {}), is_dead_letter=True)


CASES += cases(
    "mismatch_dead_lettered",
    OUTBOX,
    ("no mismatch", [fault("version_mismatch", witnessed=False), fault("reset")], NOT_APPLICABLE),
    ("evidence in the body", [MISMATCH, dead_letter(ENVELOPE)], held(1)),
    (
        "in the headers of any body",
        [MISMATCH, message("dead", r"\xFF", json.dumps(HEADERS), is_dead_letter=True)],
        held(1),
    ),
    (
        "version 1 has the plain key",
        [
            fault("version_mismatch"),
            sent("a1"),
            versioned("a1", 1, stated=3),
            dead_letter(ENVELOPE | {"original_routing_key": "key", "expected_version": 1}),
        ],
        held(1),
    ),
    (
        "a row that was rolled back",
        [fault("version_mismatch"), sent("a1", "refused"), versioned("a1", 2, stated=3)],
        unknown(0),
    ),
    (
        "published as well",
        [MISMATCH, dead_letter(ENVELOPE), message("key.v2")],
        violated(1, "a1: the normal exchange"),
    ),
    ("never set aside", MISMATCH, violated(1, "a1: never reached the dead-letter exchange")),
    ("no evidence", [MISMATCH, message("dead", "not JSON", is_dead_letter=True)], LACKS_ALL),
    (
        "under other names",
        [MISMATCH, dead_letter({f"my_{name}": said for name, said in ENVELOPE.items()})],
        LACKS_ALL,
    ),
    (
        "with other values",
        [
            MISMATCH,
            dead_letter(
                {
                    "original_routing_key": "key",
                    "expected_version": 3,
                    "actual_version": 2,
                    "reason": "",
                    "payload": {"version": 3},
                }
            ),
        ],
        LACKS_ALL,
    ),
    (
        "a payload that is not JSON",
        [MISMATCH, dead_letter(ENVELOPE | {"payload": "gone"})],
        violated(1, "a1: lacks the payload"),
    ),
)
