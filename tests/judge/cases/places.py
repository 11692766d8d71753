"""Where each input was at the end, and what the checks make of that."""

from judge.cases.case import cases, excused, held, unknown, violated
from judge.cases.evidence import CUT_OFF, phase, row, sent
from judge.cases.story import COUNTED, DRAINED, STOPPED, STOPPING, SYSTEM, Stories, told

PLACES = """
    select event_key, concat_ws(' ', coalesce(place, 'nowhere'), queue, lacks::text,
        if(part like 'other%', 'by the other', null))
    from raw.places
"""
WAITING = "found:waiting=in"


def stopped(drain=DRAINED, count=COUNTED, *more):
    def stage(names, before, after):
        return [sent(names), before, drain, STOPPING, after, count, more]

    return stage


DONE_AND_WAITING = f"deliver effect ack! disconnect | {WAITING}"
CASES = [
    Stories(
        "places",
        "with one effect",
        stopped(DRAINED, COUNTED, told("b1", "effect"), row("raw.places", event_key=1024, place="stale")),
        PLACES,
        [
            ("a delivery in the instant of the stop", "| deliver", "let_go"),
            ("done, on a link that only closed", "deliver effect | disconnect", "held in"),
            ("a copy at rest is in no delay", "deliver found:resting=audit ack", "let_go"),
            ("done", "deliver effect ack", "done"),
            ("acknowledged and dropped", "deliver ack", "let_go"),
            ("a lost publish holds nothing", "deliver ack publish!", "let_go"),
            ("rejected and dropped", "deliver reject", "let_go"),
            ("never seen", "", "let_go"),
            ("waiting", f"| {WAITING} found:waiting=later", "waiting in"),
            ("held", f"deliver publish statement | disconnect {WAITING}", "held in"),
            ("held, with its effect", "deliver effect", "held in"),
            ("held at a later hop", "deliver deliver:=next/other", "held next by the other"),
            ("held twice over", "deliver deliver ack", "held in"),
            ("acknowledged on SIGTERM", "deliver effect | ack", "done"),
            ("requeued on SIGTERM", f"deliver effect | requeue {WAITING}", "held in"),
            ("released on SIGTERM", f"deliver effect | release {WAITING}", "held in"),
            ("requeued before", f"deliver requeue | {WAITING}", "waiting in"),
            ("released before", f"deliver release | {WAITING}", "waiting in"),
            ("its holder died", f"deliver cut disconnect | {WAITING}", "waiting in"),
            ("on a silent link", "cut deliver!", "held in"),
            ("done, and its ack was lost on a silent link", "deliver effect cut ack! | disconnect", "done"),
            ("its ack was lost, with no effect", "deliver cut ack!", "held in"),
            ("an automatic ack needs no frame", "cut deliver! ack~automatic!", "let_go"),
            ("the workbench's own reader", "deliver/none effect", "done"),
            ("done, and back only with the stop", DONE_AND_WAITING, "done"),
            ("done, and requeued for ever", f"deliver effect requeue | {WAITING}", "waiting in"),
            ("done, and released for ever", f"deliver effect release | {WAITING}", "waiting in"),
            ("done, requeued and acknowledged", f"deliver effect requeue deliver ack | {WAITING}", "done"),
            (
                "done, requeued and out of its delay",
                f"deliver effect requeue deliver reject | {WAITING}",
                "done",
            ),
            ("done, and still in the outbox", f"effect | {WAITING}", "done"),
            ("in a delay", "deliver reject | found:delayed=retry found:delayed=slower", "delayed retry"),
            ("in a delay, and waiting", f"| found:delayed=again {WAITING}", "waiting in"),
            ("done, and in a delay", "effect | found:delayed=retry", "done"),
            ("parked", "deliver reject dead_letter=dead dead_letter=later", "parked dead"),
            ("parked, and done later", "dead_letter=dead effect", "done"),
            ("destroyed", "deliver:input,waiting,delayed ack:waiting,delayed destroy", "destroyed"),
        ],
    ),
    Stories(
        "places",
        "with many effects",
        stopped(phase("service_draining", unfinished=1), COUNTED, {"service.effects": "stated"}),
        PLACES,
        [
            ("all", "expect=x expect=y effect=x effect=y", "done"),
            ("two are missing", "expect=z expect=y expect=x expect=x effect=x effect=y", "let_go [x, z]"),
            ("done, and in the backlog", f"expect=x effect=x | {WAITING}", "waiting in"),
        ],
    ),
    Stories(
        "places",
        "nothing is let go until the queues have been counted",
        stopped(DRAINED, phase("output_draining", outcome="timed_out", unfinished=1)),
        PLACES,
        [
            ("closed with the stop", "deliver | disconnect", "held in"),
            ("gone", "deliver ack", ""),
            ("done", DONE_AND_WAITING, "done"),
        ],
    ),
    Stories(
        "places",
        "the stop is that of the services",
        lambda names, before, after, last: [sent(names), DRAINED, before, STOPPING, after, COUNTED, last],
        PLACES,
        [("given back in its instant", "deliver | requeue", "held in")],
    ),
    Stories(
        "places",
        "nor in a run that was cut off",
        lambda names, steps: [sent(names), steps, COUNTED, CUT_OFF],
        PLACES,
        [("gone", "deliver ack", ""), ("held", "deliver", "held in")],
    ),
]
CASES += cases(
    "no_loss",
    [SYSTEM, sent("a1 a2")],
    (
        "one is lost while another waits",
        [told("a1", "deliver ack"), told("a2", WAITING), STOPPED],
        violated(2, "a1: no output came"),
    ),
    (
        "what it lacks",
        [{"service.effects": "stated"}, told("a1", "expect=x expect=y ack"), told("a2", "ack"), STOPPED],
        violated(2, "a1: it never caused `x` or `y`"),
    ),
    (
        "parked, as poison and not",
        [told("a1", "poison dead_letter=dead"), told("a2", "publish found:resting=errors"), STOPPED],
        excused(2, "a2: parked in errors; excused: parked, and can be sent again"),
    ),
    (
        "only poison may be dropped by a queue that keeps no dead letters",
        [
            told("a1", "poison deliver:input,no_dead_letters reject"),
            told("a2", "deliver:no_dead_letters reject"),
            STOPPED,
        ],
        violated(2, "a2", excused=["a1: keeps no dead letters"]),
    ),
    (
        "and by no other",
        [told("a1", "poison deliver ack:no_dead_letters"), told("a2", "effect"), STOPPED],
        violated(2, "a1: poison, and was dropped"),
    ),
)
UNFINISHED = [
    told("a1", "deliver"),
    told("a2", "deliver effect"),
    told("a3", WAITING),
    told("a4", "found:delayed=retry"),
]
CASES += cases(
    "nothing_stuck",
    [SYSTEM, sent("a1 a2 a3 a4")],
    (
        "each by its place",
        [UNFINISHED, STOPPED],
        violated(
            4,
            "a1: delivered from in, and never acknowledged$",
            "a2: never acknowledged, though it had its effect",
            "a3: still waiting in in",
            "a4: never got out of retry",
        ),
    ),
    ("cut off", [UNFINISHED, CUT_OFF], unknown(4, "a1", "a2", "a3", "a4")),
    ("the rest are lost", [told("a1", "deliver effect ack"), STOPPED], held(4)),
)
