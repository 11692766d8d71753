"""What a report says beside its checks: the diagnoses, the gaps and the excerpt of the log."""

from judge.cases.case import ReportCase
from judge.cases.effects import exited, expectation
from judge.cases.evidence import fault, phase, row, run, sent, took
from judge.cases.story import DRAINED, STOPPED, SYSTEM, clock, replica, told

RECORDED = [SYSTEM, {"service.effect": "message"}, run(format_version=2, time_scale=1)]


def lives(*each):
    return [[sent(f"a{n}"), told(f"a{n}", words, n)] for n, words in enumerate(each, 1)]


def diagnosed(title, evidence, *expected):
    return ReportCase("servers/rabbitmq/diagnoses.sql", title, [RECORDED, evidence], list(expected))


def after(kind, before, during, later, *more):
    """A fault from 100 to 200 ms, which leaves a backlog."""
    struck = fault(kind, clock(100), told("a1", during), start=100, end=200)
    return [
        told("a1", before),
        struck,
        clock(200),
        told("a1", later),
        phase("service_draining", end=9000, unfinished=1),
        more,
    ]


LOST = "the lost message was"
TRANSIENT = "deliver publish:output,confirms,transient confirm ack"
CONSUMING = "open#60 consume"
NEVER = "after the {} fault, the service never connected again"
CASES = [
    diagnosed(
        "how each was lost",
        [
            lives(
                "poison deliver ack",
                "deliver! ack~automatic!",
                "deliver reject",
                "deliver ack",
                "deliver ack publish confirm",
                "deliver publish nack ack",
                "deliver publish return confirm ack",
                "deliver publish:output ack",
                "deliver publish ack confirm",
                "deliver publish:transaction confirm! ack",
                TRANSIENT,
                "deliver publish confirm ack publish confirm",
                "deliver publish disconnect",
                "deliver publish effect ack",
            ),
            fault("broker_kill"),
            STOPPED,
        ],
        "2 lost messages were acknowledged before their output was confirmed",
        "2 lost messages were acknowledged before their output was published",
        f"{LOST} acknowledged though its output came back as unroutable",
        f"{LOST} acknowledged though the broker nacked its output",
        f"{LOST} consumed with automatic acknowledgement, so the broker forgot it on sending it",
        f"{LOST} poison and was acknowledged and dropped; rejecting it would have dead-lettered it",
        f"{LOST} published as transient, and was gone after the broker restarted",
        f"{LOST} published without confirms",
        f"{LOST} rejected, and no queue took it as dead letters",
    ),
    diagnosed(
        "no broker restarted, and the poison was not acknowledged",
        [
            lives(TRANSIENT, "poison deliver reject"),
            fault("reset"),
            fault("broker_restart", witnessed=False),
            STOPPED,
        ],
    ),
    diagnosed(
        "only the last hop lost it",
        [lives("deliver publish:output deliver:=next/other ack publish/other ack/other"), STOPPED],
        f"{LOST} acknowledged before its output was confirmed",
    ),
    diagnosed(
        "a restart",
        [lives(TRANSIENT, "deliver ack"), {"service.effect": "any"}, fault("broker_restart"), STOPPED],
        f"{LOST} published as transient, and was gone after the broker restarted",
    ),
    diagnosed(
        "waiting for a confirm",
        [lives("deliver publish", "deliver publish confirm", "deliver", "deliver publish:output"), STOPPED],
        "1 of the messages that were never acknowledged were waiting for a publisher confirm",
    ),
    diagnosed(
        "two are waiting for one",
        [lives("deliver publish", "deliver publish"), STOPPED],
        "2 of the messages that were never acknowledged were waiting for a publisher confirm",
    ),
    diagnosed(
        "one repeat, with no fault",
        [lives("deliver effect requeue deliver effect ack"), STOPPED],
        "1 repeats came after the service itself had requeued a message that it had done",
    ),
    diagnosed(
        "an automatic ack that got through",
        [lives("deliver ack~automatic", "deliver ack~automatic"), STOPPED],
        "2 lost messages were consumed with automatic acknowledgement, so the broker forgot them on sending them",
    ),
    *(
        diagnosed(
            f"the broker's error, in a run {how}",
            [told(None, "error~NOT_FOUND"), evidence],
            "the broker closed a connection or channel with: NOT_FOUND",
        )
        for how, evidence in {
            "with a loss": [lives("statement"), STOPPED],
            "with a repeat": [lives("effect effect"), STOPPED],
            "with a message that is stuck": [lives("found:delayed=retry"), STOPPED],
            "with one that is done and still waiting": [
                lives("deliver effect requeue found:waiting=in"),
                STOPPED,
            ],
            "that did not recover": fault("reset"),
        }.items()
    ),
    diagnosed(
        "only the first fault that was witnessed",
        [
            fault("refuse", witnessed=False),
            after("half_open", "open consume", "cut~silenced", "open/2"),
            fault("reset", start=100, end=300),
        ],
        "after the half_open fault, the service reconnected but never consumed again",
    ),
    diagnosed(
        "a relay that misses its one row",
        [{"outbox.relays": 1}, lives("statement"), STOPPED],
        "the relay published none of 1 committed rows; a filter or row-level security may hide them from it",
    ),
    diagnosed(
        "its own requeue",
        [
            lives(
                "deliver effect requeue deliver requeue deliver effect ack",
                "deliver requeue deliver effect ack",
            ),
            sent("b1 b2"),
            told("b1", "deliver effect effect ack"),
            fault(
                "reset",
                told("b2", "deliver effect error~CONNECTION_FORCED requeue deliver effect ack"),
                end=900,
            ),
            STOPPED,
        ],
        "1 repeats came after the service itself had requeued a message that it had done",
    ),
    diagnosed(
        "never connected again",
        after("reset", CONSUMING, "cut disconnect", "connect/2"),
        NEVER.format("reset"),
    ),
    diagnosed(
        "never logged in again",
        after("reset", CONSUMING, "cut disconnect", "connect/2 login/2 error~ACCESS_REFUSED/2"),
        "after the reset fault, the service never logged in again: its logins were refused",
        "the broker closed a connection or channel with: ACCESS_REFUSED",
    ),
    diagnosed(
        "inputs that no consumer got",
        [
            lives(
                "publish:input",
                "publish:input",
                "publish:input,confirms nack",
                "publish:input,confirms return confirm",
            ),
            STOPPED,
        ],
        "2 lost inputs were published without confirms",
        "the lost input was nacked by the broker",
        "the lost input was returned as unroutable",
    ),
    diagnosed(
        "never consumed again",
        after("reset", f"{CONSUMING} deliver", "cut disconnect", "open/2"),
        "after the reset fault, the service reconnected but never consumed again",
    ),
    diagnosed(
        "it consumes, and was sent nothing", after("reset", CONSUMING, "disconnect", "open/2 consume/2")
    ),
    diagnosed(
        "acknowledged nothing",
        after("reset", f"{CONSUMING} deliver ack", "disconnect", "deliver/2 ack/2! cancelled/2"),
        "after the reset fault, the service consumed again but acknowledged nothing",
    ),
    *(
        diagnosed(f"it did {kind}", after("reset", f"{CONSUMING} deliver", "disconnect", f"{kind} deliver/2"))
        for kind in ("ack", "reject", "requeue")
    ),
    diagnosed("its consumer kept its link", after("reset", f"{CONSUMING} open/2", "disconnect/2", "")),
    diagnosed("it never consumed at all", after("half_open", "open", "cut~silenced", "")),
    diagnosed(
        "no heartbeat",
        after("half_open", "open consume", "cut~silenced", ""),
        NEVER.format("half_open"),
        "heartbeats are off, so a silent link is never noticed",
    ),
    diagnosed(
        "its heartbeat had not run out",
        after("half_open", f"{CONSUMING} open#1/2", "cut~silenced", ""),
        "the heartbeat is 60 s, so a silent link can go unnoticed for 180 s, which is longer than `recover_within`",
    ),
    diagnosed("it had", after("half_open", "open#1 consume", "cut~silenced", ""), NEVER.format("half_open")),
    diagnosed(
        "cancelled",
        after("queue_delete", f"{CONSUMING} open/2", "cancelled disconnect", "", fault("reset", end=300)),
        "the broker cancelled the consumer, and the service did not consume again",
    ),
    diagnosed(
        "what the broker closed",
        [
            lives("error~NOT_FOUND found:waiting", "error~NOT_FOUND effect", "effect"),
            told(None, "open"),
            took(None, "error", detail="channel 7 timed out"),
            STOPPED,
        ],
        "the broker closed 2 connections or channels with: NOT_FOUND",
        "the broker closed a connection or channel because work outlasted its ack time-out (consumer-timeout):"
        " channel timed out",
    ),
    diagnosed(
        "which says nothing of a run that passed",
        [lives("error~NOT_FOUND effect"), replica(is_producer=True, ended_ms=0), fault("reset"), STOPPED],
    ),
    diagnosed(
        "a producer that ended",
        [
            replica(is_producer=True, ended_ms=4, exit_status=3),
            replica(ended_ms=4),
            phase("service_draining", start=5),
        ],
        "the producer had ended before the load did, with status 3",
    ),
    diagnosed(
        "a crash",
        [exited(5), exited(6), told(None, "error~NOT_FOUND"), DRAINED],
        "the broker closed a connection or channel with: NOT_FOUND",
        "the service exited with status 1",
    ),
    diagnosed(
        "a relay that sees no rows",
        [{"outbox.relays": 1}, lives("found:waiting", "statement"), sent("b1", "refused"), STOPPED],
        "the relay published none of 2 committed rows; a filter or row-level security may hide them from it",
    ),
    diagnosed(
        "and one that does",
        [{"outbox.relays": 1}, replica(part="service1", is_relay=True), lives("publish"), STOPPED],
    ),
]


def gaps(title, evidence, *expected):
    return ReportCase("judge/gaps.sql", title, [RECORDED, evidence], list(expected))


BODIES = "the bodies of the service's outputs"
SILENCE = "how soon a silent link is noticed: the network ended the silence, which would have gone unnoticed"
ENDED = "cut~silenced cut~reset"
CASES += [
    gaps(
        "one output, and a silence that the network ended",
        [
            lives(
                f"open#5 {ENDED}", f"open#60 {ENDED} deliver#900", "open#90 cut~silenced", "open#90 cut~reset"
            ),
            told("a1", "request statement/db effect=x cut~silenced/db cut~reset/db"),
        ],
        'calls to hook, and other effects than the one output: set effects = "learned" to check them',
        f"{SILENCE} for up to 180 s",
        BODIES,
    ),
    gaps(
        "learned effects",
        [
            {"service.effects": "learned"},
            expectation("x", varying=["at", "by"]),
            expectation("y", varying=[]),
            expectation("z", varying=["at"]),
            lives(f"request effect=x effect=other effect=other publish=exchange {ENDED}", f"open#5 {ENDED}"),
        ],
        "fields that differ between clean runs or count retries, in `x`: at, by",
        "fields that differ between clean runs or count retries, in `z`: at",
        f"{SILENCE} for ever, as heartbeats are off",
        "the traffic `other`: no expectation covers it",
    ),
    gaps(
        "stated effects",
        [{"service.effects": "stated"}, lives("effect=other")],
        BODIES,
        "the traffic `other`: no expectation covers it",
    ),
    gaps("pacts", {"service.pacts": "a.json"}),
    gaps(
        "a model on the virtual clock",
        [{"subject": "pipeline"}, run(is_model=True, time_scale=None)],
        "real time, sockets and threads: the run used the virtual clock",
        "your real system, wherever the reference model stood in for it",
    ),
]


def excerpt(title, evidence, times, expected, found_at=500):
    """Each line says its own time, unless it is given as a pair."""
    pairs = [one if isinstance(one, tuple) else (one, str(one)) for one in times]
    lines = [row("log_lines", replica=1, at_ms=at, line=line) for at, line in pairs]
    return ReportCase(
        "judge/excerpt.sql",
        title,
        [SYSTEM, replica(), evidence, lines],
        list(map(str, expected)),
        (found_at,),
    )


FRAMES = [(500, f"  frame {n}") for n in range(20)]
CASES += [
    excerpt(
        "from the finding, and not the shutdown",
        [phase("running"), phase("service_stopping", start=600), replica(2), fault("reset", witnessed=False)],
        [497, 498, 499, 500, 599, 600],
        [498, 499, 500, 599],
    ),
    excerpt("fifteen lines", [], range(495, 600), range(498, 515)),
    excerpt(
        "from the fault that led to it",
        [fault("reset", start=at, witnessed=at < 400 or at > 500) for at in (100, 300, 400, 501)],
        [1, 101, 102, 299, 300, 301, 302, 400],
        [102, 299, 300, 301, 302, 400],
    ),
    excerpt(
        "or the first, if all came later",
        [fault("reset", start=600), fault("reset", start=700)],
        [597, 598, 599, 600],
        [598, 599, 600],
    ),
    excerpt(
        "from just before a crash that no fault explains",
        [exited(400, part="other"), exited(900), fault("reset", start=450, settled_ms=0), DRAINED],
        [97, 98, 99, 100],
        ["service: 98", "service: 99", "service: 100"],
    ),
    excerpt(
        "a crash after a fault is shown from the fault",
        [exited(460), fault("reset", start=450, settled_ms=500), DRAINED],
        [447, 448, 449, 450],
        [448, 449, 450],
    ),
    excerpt(
        "the end of a long traceback",
        [],
        [(500, "Traceback"), *FRAMES, (500, "KeyError"), (500, "  a"), (500, "  b")],
        ["Traceback", "  frame 18", "  frame 19", "KeyError", "  a", "  b"],
    ),
    excerpt("one more is long", [], FRAMES[:16], ["  frame 14", "  frame 15"]),
    excerpt(
        "a fault in the finding's instant",
        [fault("reset", start=100), fault("reset", start=500)],
        range(497, 501),
        range(498, 501),
    ),
    excerpt("all of a short one", [], FRAMES[:15], [line for _, line in FRAMES[:15]]),
]
