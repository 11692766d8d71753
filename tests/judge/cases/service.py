"""What only a service is checked for, against docs/checks.md."""

from judge.cases.case import NOT_APPLICABLE, cases, held, unknown, violated
from judge.cases.evidence import SERVICE, created, fault, row, run, saw, sent

CASES = cases(
    "poison_contained",
    [SERVICE, {"contract.max_deliveries": 2}, sent("a1 a2"), saw("a2", "ingress ingress ingress")],
    ("no poison", [], NOT_APPLICABLE),
    ("at the limit", saw("a1", "poisoned ingress ingress"), held(1)),
    ("over it", saw("a1", "poisoned ingress ingress ingress"), violated(1, "a1: delivered 3 times")),
)
CASES += cases(
    "sigterm_obeyed",
    [
        SERVICE,
        {"service.grace_ms": 100},
        row("replicas", replica=1, needed_sigkill=False, killed_by_fault=True),
    ],
    ("none was sent SIGTERM", [], NOT_APPLICABLE),
    (
        "any exit status",
        row("replicas", replica=2, sigterm_ms=5, exit_status=1, needed_sigkill=False),
        held(1),
    ),
    (
        "SIGKILL",
        row("replicas", replica=2, sigterm_ms=5, needed_sigkill=True),
        violated(1, "@5: replica 2 needed SIGKILL"),
    ),
)
PRODUCER = {"contract.publish_within_ms": 100}
CASES += cases(
    "publish_in_time",
    SERVICE,
    ("no producer", sent("a1", took=900), NOT_APPLICABLE),
    (
        "returned or raised in time",
        [PRODUCER, sent("a1", at=5, took=100), sent("a2", "unknown", took=100)],
        held(2),
    ),
    ("too slow", [PRODUCER, sent("a1", at=5, took=101)], violated(1, "a1@5: 101 ms")),
    ("never seen to end", [PRODUCER, sent("a1", None)], unknown(1, "a1")),
)


def load(node, count, done, at, done_at=None):
    names = [f"{node}{number}" for number in range(1, count + 1)]
    return [[created(name, at) for name in names], saw(" ".join(names[:done]), "egress", at=done_at or at)]


# With the faults from 3 s to 6 s and a second to recover, exactly 3 s of load lie on either side.
FAULTS = [fault("reset", start=3000, end=4000), fault("reset", start=5000, end=6000)]
BEFORE, AFTER = load("a", 50, 50, at=2999), load("b", 50, 50, at=7000)
CASES += cases(
    "throughput_returns",
    [SERVICE, {"contract.recover_within_ms": 1000}],
    ("70%", [FAULTS, BEFORE, load("b", 50, 35, at=7000), fault("reset", end=9000, witnessed=False)], held(1)),
    ("done at the last moment", [FAULTS, BEFORE, load("b", 50, 35, at=7000, done_at=10_000)], held(1)),
    (
        "under 70%",
        [FAULTS, BEFORE, load("b", 59, 41, at=7000)],
        violated(1, "@7000: it did 41 of 59 events; before them, 50 of 50"),
    ),
    (
        "done after the load",
        [FAULTS, BEFORE, load("b", 50, 50, at=7000, done_at=10_001)],
        violated(1, ": 0 of 50"),
    ),
    (
        "70% of the share that it did before",
        [FAULTS, load("a", 50, 20, at=0), load("b", 50, 14, at=7000)],
        held(1),
    ),
    (
        "nothing was done before",
        [FAULTS, load("a", 50, 50, at=0, done_at=3000), load("b", 50, 0, at=7000)],
        held(1),
    ),
    (
        "too few events before",
        [FAULTS, load("a", 49, 49, at=0), created("a50", at=3000), AFTER],
        NOT_APPLICABLE,
    ),
    ("too few after", [FAULTS, BEFORE, load("b", 49, 49, at=7000), created("b50", at=6999)], NOT_APPLICABLE),
    (
        "too short before",
        [fault("reset", start=2999, end=6000), load("a", 50, 50, at=0), AFTER],
        NOT_APPLICABLE,
    ),
    ("too short after", [FAULTS, BEFORE, AFTER, run(duration_ms=9999)], NOT_APPLICABLE),
)


def pact(kind, severity):
    return row("pact_findings", kind=kind, severity=severity, message=f"it was {kind}")


CASES += cases(
    "pacts_honoured",
    [SERVICE, pact("uncovered", "note")],
    ("traffic that no pact covers proves nothing", [], unknown(0)),
    ("verified", pact("verified", "note"), held(1)),
    (
        "broken, and never met",
        [pact("broken", "violation"), pact("unmet", "doubt")],
        violated(2, ": it was broken", doubts=[": it was unmet"]),
    ),
)
