"""Effects, the final state and crashes, against docs/checks.md."""

import json

from judge.cases.case import NOT_APPLICABLE, cases, excused, held, violated
from judge.cases.evidence import attempt, fault, phase, row, sent
from judge.cases.story import DRAINED, STOPPED, SYSTEM, replica, told


def expectation(effect, times=1, **more):
    return row("expectations", effect=effect, times=times, **more)


def content(fingerprint, **fields):
    return row("raw.effect_contents", fingerprint=fingerprint, content=json.dumps(fields))


def caused(*lives):
    return [[sent(f"a{n}"), told(f"a{n}", words)] for n, words in enumerate(lives, 1)], STOPPED


KINDS = [expectation("x"), expectation("y"), expectation("row t")]
UNLIKE = "the content is not that of a clean run"
ROW_TWICE = "expect=row.t deliver cut deliver/2 ack/2 effect=row.t effect=row.t"
CASES = cases(
    "effects_match",
    [SYSTEM, {"service.effects": "learned", "contract.repeated_rows": "never"}],
    (
        "each way to differ",
        [
            KINDS,
            content(1, a=1, b=2, c=3, d=4, e=5, same=0),
            content(2, a=9, c=8, d=7, e=6, same=0),
            content(3, **{"a/b~": "x" * 90 + "1"}),
            content(4, **{"a/b~": "x" * 90 + "2"}),
            content(5, **{"a/b~": "other"}),
            caused(
                "expect=x effect=x effect=y@50",
                "expect=x#1 effect=x#2",
                "expect=x#3 effect=x#4",
                "expect=x#1 effect=x#99",
                "expect=x#1 expect=x#2 effect=x#1 effect=x#1",
                "expect=x#1 expect=x#3 effect=x#1 effect=x#5",
                "expect=row.t#1 ack effect=row.t#2",
                "expect=row.t#1 expect=x ack effect=row.t#99",
                "expect=x#1 expect=y effect=x#99 dead_letter",
            ),
        ],
        violated(
            12,
            "a1@50: it caused `y`, which it should not",
            "a2: in `x`, a is 9, and 1 in a clean run; b is missing, and 2 in a clean run;"
            " c is 8, and 3 in a clean run$",
            f"a3: {UNLIKE}",
            f"a4: {UNLIKE}",
            "a5: one came again in place of another",
            'a6: a/b~ is "other", and "' + "x" * 79 + " in a clean run",
            "a7: in `row t`, a is 9",
            "a8",
            "a9",
        ),
    ),
    (
        "what may differ",
        [
            KINDS,
            expectation("never", times=0),
            caused(
                "expect=x#1 expect=x#2 effect=x#1 effect=x#1 effect=x#2",
                "expect=x effect=x effect=unheard_of",
                "poison effect=x",
                "expect=row.t#1 expect=x effect=row.t#2 dead_letter",
                "expect=x#1 expect=x#2 expect=y effect=x#1 effect=x#1 dead_letter",
                "expect=x#1 expect=x#2 effect=x#1",
            ),
            sent("b1", "unknown"),
            told("b1", "expect=row.t#1 ack effect=row.t#2"),
            told("b2", "effect=x"),
        ],
        held(10),
    ),
    (
        "one that is wrong is the only finding, even beside a right one",
        [
            KINDS,
            content(1, a=1),
            content(2, a=2),
            caused("expect=x#1 effect=x#1 effect=x#2", "expect=x#1 expect=x#3 effect=x#2 effect=x#1"),
        ],
        violated(4, "a1: a is 2, and 1 in a clean run", f"a2: {UNLIKE}"),
    ),
    ("nothing is expected", caused("effect=x"), NOT_APPLICABLE),
    (
        "a row twice, even after a fault",
        [KINDS, fault("reset"), caused(ROW_TWICE)],
        violated(2, "a1: it caused `row t` 2 times, where 1 is right"),
    ),
    (
        "unless the contract permits one for each cause",
        [
            {"contract.repeated_rows": "after_faults"},
            KINDS,
            fault("reset"),
            caused(
                f"{ROW_TWICE} effect=row.t",
                "expect=row.t effect=row.t effect=row.t",
                "expect=row.t#1 effect=row.t#2",
            ),
            sent("a4"),
            attempt("a4"),
            told("a4", "expect=x#1 expect=row.t effect=x#1 effect=x#2 effect=row.t effect=row.t"),
        ],
        violated(
            10, "a1: 3 times", "a2: 2 times", "a3", "a4: in `x`", excused=["a1: 2 times", "a4: permits"]
        ),
    ),
)


def state(matches):
    return row("states", query="select 1", result="3" * 300, expected="2" * 300, matches=matches)


CASES += cases(
    "state_matches",
    [SYSTEM, state(None)],
    ("nothing to compare with", [], NOT_APPLICABLE),
    ("the same", state(True), held(1)),
    (
        "another",
        [state(True), state(False)],
        violated(2, f": `select 1` gives {'3' * 200}, and {'2' * 200} in a clean run"),
    ),
)


def exited(at, status=1, **more):
    return replica(at, ended_ms=at, exit_status=status, **more)


TRACEBACK = "Traceback:\n  raise Error(x)\nKeyError: 'a'\nValueError: bad\n  in error_handler\nbye\n"
STRUCK = fault("reset", start=100, end=200, settled_ms=300)
CASES += cases(
    "no_crash",
    [
        SYSTEM,
        {"contract.crashes": "after_faults", "contract.recover_within_ms": 50},
        phase("running", end=5),
        DRAINED,
    ],
    (
        "with no fault",
        [
            exited(1, output_tail=TRACEBACK),
            exited(2, -1, part="billing", output_tail="starting\n bye \n"),
            exited(3, 0, part="new relay"),
            exited(1000, 2, output_tail="panic: oh\nexit"),
            fault("reset", settled_ms=900, witnessed=False),
        ],
        violated(
            4,
            "@1: the service exited with status 1: ValueError: bad",
            "@2: billing exited on signal 1: bye",
            "@3: the new relay exited with status 0",
            "@1000: status 2: panic: oh",
        ),
    ),
    (
        "exits that are no crash",
        [
            exited(0),
            exited(5, sigterm_ms=4),
            exited(6, killed_by_fault=True),
            exited(7, is_producer=True),
            exited(8, None),
            exited(1001),
        ],
        held(5),
    ),
    ("only a producer", exited(7, is_producer=True), NOT_APPLICABLE),
    (
        "until a fault has settled",
        [STRUCK, exited(99), exited(100), exited(300, started_ms=300), exited(301)],
        violated(4, "@99", "@301", excused=["@100: after fault 1 (reset)", "@300"]),
    ),
    (
        "or the time to recover has passed, if it lived through the fault",
        [
            [fault("refuse", settled_ms=240), fault("reset", start=100, end=200, settled_ms=210)],
            [exited(150), exited(250), exited(249, started_ms=211), exited(251)],
        ],
        violated(4, "@249", "@251", excused=["@150: fault 2", "@250"]),
    ),
    ("after a fault", [STRUCK, exited(150)], excused(1, "@150")),
    ("never", [{"contract.crashes": "never"}, STRUCK, exited(150)], violated(1, "@150")),
)
CASES += cases(
    "no_loss",
    [SYSTEM, {"service.effects": "learned"}],
    (
        "a line that is logged before the work does not make a rejected input done",
        caused(
            "expect=line.x deliver effect=line.x reject dead_letter",
            "expect=x deliver effect=x reject dead_letter",
        ),
        excused(2, "a1: parked"),
    ),
    (
        "a log is asked only of a first delivery",
        caused(
            "expect:first_delivery=line.x deliver cut disconnect deliver:input,redelivered/2 ack/2",
            "expect:first_delivery=line.x deliver/3 ack/3",
            "expect=line.x deliver:input,redelivered/3 ack/3",
        ),
        violated(3, "a2: never caused", "a3: never caused"),
    ),
)
