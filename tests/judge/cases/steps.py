"""The sightings that evidence/interpret/ makes of a system's steps, and its connections, against docs/runs.md."""

from judge.cases.case import ViewCase
from judge.cases.evidence import fault, id_of, row, saw, took
from judge.cases.story import SYSTEM, Stories, replica, told

POINTS = (
    "select event_key, point || if(route = 'normal', '', '/' || route) from raw.sightings order by position"
)
EGRESS = "select event_key, (at_us // 1000)::text from raw.sightings where point = 'egress' order by position"
COPIES = "select event_key, count(*)::text from raw.sightings where point = 'egress' group by all"
PARKED = "select event_key, 'parked' from raw.sightings where point = 'dead_letter'"
AGAIN = "effect:redelivered"


def plainly(_, steps):
    return steps


def with_effects(_, steps):
    return [{"service.effects": "learned"}, steps]


def copies(words, count):
    """The observer reads an output afresh, or `again` with the mark of a redelivery."""
    return words, words.replace("again", AGAIN).replace("read", "effect"), str(count)


def foreign(event_id):
    return [took("made-up", "effect", link=None), row("raw.foreign_ids", event_key=-2, event_id=event_id)]


def counted(title, evidence, count):
    return ViewCase("steps", title, [SYSTEM, evidence], "select count(*) from raw.sightings", [(count,)])


CANARY = [{"canary": "c"}, row("raw.foreign_ids", event_key=-2, event_id="c2")]
DONE = "deliver publish effect ack"
CASES = [
    Stories(
        "steps",
        "points",
        lambda _, steps: [
            saw("a1", "egress"),
            told(None, "deliver publish expect effect dead_letter"),
            steps,
        ],
        POINTS,
        [
            ("given back", "deliver requeue", "ingress reject/requeue"),
            ("again", "deliver:input,redelivered reject ack", "ingress/redelivery reject ack"),
            ("an output", "publish:output,redelivered confirm", "publish confirm"),
            ("the workbench's", "poison destroy dead_letter effect", "poisoned destroyed dead_letter egress"),
            ("a second hop", "publish: confirm deliver: ack reject requeue", ""),
            ("a publish to the input", "publish:input confirm", ""),
            ("other kinds", "statement:input,output nack:input,output release:input,output", ""),
            ("lost frames", "deliver! publish! confirm! ack!", ""),
            ("deleted in hand, and finished", "deliver destroy:held ack", "ingress ack"),
            ("deleted in hand", "deliver destroy:held ack!", "ingress destroyed"),
            ("deleted, after an earlier ack", "deliver ack destroy", "ingress ack destroyed"),
            ("a dead letter's handler", "deliver:dead ack", "dead_letter"),
            ("whose ack was lost", "deliver:dead ack!", ""),
        ],
    ),
    Stories(
        "steps",
        "completion with many effects",
        with_effects,
        EGRESS,
        [
            ("with the last", "expect=x expect=y effect=y effect=x ack", "4"),
            ("one is missing", "expect=x expect=y effect=x effect=x effect=z deliver ack", ""),
            ("one of two", "expect=x expect=x effect=x", ""),
            ("two of two", "expect=x expect=x effect=x effect=x", "4"),
            ("a round of both again", "expect=x expect=y effect=x effect=y effect=x effect=y", "4 5"),
            ("rounds of two", "expect=x expect=x" + " effect=x" * 5, "4 5 7"),
            ("rounds of three", "expect=x " * 3 + "effect=x " * 7, "6 7 10"),
            ("another effect is no round", "expect=x effect=x effect=z effect=z", "2"),
            ("read again", f"expect=x publish publish effect=x {AGAIN}=x", "4"),
            ("the second was cut off", f"expect=x expect=x effect=x {AGAIN}=x {AGAIN}=x", "4"),
            ("each kind is read by itself", f"expect=x expect=y effect=y {AGAIN}=x", "4"),
            ("filtered", "deliver ack! ack deliver ack", "3"),
            ("filtered, and never acknowledged", "deliver:input,ok reject response", ""),
            ("a dead letter is not filtered", "deliver:dead ack", ""),
            ("nor is poison", "poison deliver ack", ""),
            ("taken over HTTP", "response/none response/none response:/none request:ok/none", "2"),
            ("a row is done at the ack", "expect=row.t deliver ack effect=row.t effect=row.t", "3"),
            ("or with the other effects", "expect=row.t expect=x effect=x deliver ack effect=row.t", "3"),
            (
                "or, with no ack, when it is read",
                "expect=row.t expect=row.u deliver effect=row.t effect=row.u",
                "5",
            ),
            ("a row is missing", "expect=row.t expect=x deliver effect=x ack", ""),
        ],
    ),
    Stories(
        "steps",
        "the observer's own copies",
        plainly,
        COPIES,
        [
            copies("publish read again", 1),
            copies("publish again", 1),
            copies("again again", 1),
            copies("publish read again publish read", 2),
            copies("publish read publish again read", 2),
            copies("publish read publish again", 2),
            copies("publish read publish again again", 2),
            copies("publish read again publish again", 2),
            copies("publish publish publish again again again again", 3),
            copies("read again read", 2),
            copies("publish read again publish", 1),
            copies("publish read publish! again", 1),
            copies("publish read publish: again", 1),
            copies("publish confirm read again", 1),
            copies("deliver ack read", 1),
        ],
    ),
    Stories(
        "steps",
        "parkings",
        lambda _, before, after: [
            CANARY,
            before,
            fault("reset"),
            after,
            took("c", "found", "resting", address="audit"),
            fault("reset"),
        ],
        PARKED,
        [
            (
                "done, and parked as the fault began",
                f"{DONE} | found:resting=errors found:resting=errors found:resting=most",
                "parked parked",
            ),
            ("done, and copied", f"| {DONE} found:resting=audit found:resting=most", ""),
            ("by the broker", "| found:resting,dead=audit", "parked"),
            ("by the application", "| publish found:resting=errors", "parked"),
            ("the load's own copy", "| deliver found:resting=errors", ""),
            ("waiting", "| publish found:waiting,dead=errors", ""),
            ("where the canary also went", "| publish found:resting=audit", ""),
            ("done, before any fault", f"{DONE} found:resting=early | found:resting=early", ""),
            ("and so is not parked there", "| publish found:resting=early", ""),
            (
                "both done and parked, under a fault",
                f"| {DONE} found:resting=errors found:resting=most",
                "parked",
            ),
            ("one more, which is half", f"| {DONE} found:resting=errors found:resting=most", "parked"),
            ("most are copied there", f"| {DONE} found:resting=most", ""),
            ("and so it is not parked there", "| publish found:resting=most", ""),
            ("done after a redelivery", "deliver:redelivered publish effect found:resting=errors", "parked"),
            ("done after a rejection", "reject publish effect found:resting=errors", "parked"),
            ("done after a requeue", "requeue publish effect found:resting=errors", "parked"),
            ("poison that had an effect", "poison publish effect found:resting=errors", "parked"),
            ("a dead letter that was done", "publish=errors found:resting,dead=errors", "parked"),
        ],
    ),
    Stories(
        "steps",
        "with no fault, one copy makes a queue ordinary",
        plainly,
        PARKED,
        [
            ("done", f"{DONE} found:resting=audit found:resting,dead=errors", "parked"),
            ("done too", f"{DONE} publish=errors", ""),
            ("copied", "publish found:resting=audit", ""),
            ("parked", "publish found:resting=errors", "parked"),
        ],
    ),
    Stories(
        "steps",
        "in an outbox, the relay's publishes",
        lambda _, steps: [
            {"outbox.relays": 1},
            replica(part="service1", is_relay=True),
            replica(part="service2", is_relay=False),
            steps,
        ],
        POINTS,
        [("the relay", "publish:input confirm", "publish confirm"), ("the service", "publish confirm", "")],
    ),
    Stories(
        "steps",
        "a dead letter's handler",
        plainly,
        "select event_key, address from parkings",
        [("took it", "deliver:dead=dead ack", "dead"), ("its ack was lost", "deliver:dead=dead ack!", "")],
    ),
    counted("an id that nobody knows", foreign("made-up"), 1),
    counted("the canary", [{"canary": "c"}, foreign("c2")], 0),
    counted("what an earlier run left", foreign("input-0123ab-000000000001"), 0),
    counted(
        "to acknowledge a stranger is no effect",
        [{"service.effects": "stated"}, took("made-up", "ack"), took("a0", "ack")],
        1,
    ),
    ViewCase(
        "steps",
        "each keeps its step's position, event and time",
        [SYSTEM, told("a1", "connect deliver@1500")],
        f"select position, event_id = '{id_of('a1')}', at_ms from sightings",
        [(1, True, 1500)],
    ),
    ViewCase(
        "connections",
        "dials",
        [
            SYSTEM,
            [
                told(None, words, cast)
                for cast, words in enumerate(
                    [
                        "connect/db connect! cut!",
                        "connect login open prefetch#5 prefetch#7 consume",
                        "connect login open consume",
                        "connect login disconnect",
                        "connect login error~ACCESS_REFUSED error~other",
                        "connect login error~other disconnect",
                        "connect login open! cut disconnect",
                        "connect login! disconnect",
                        "connect login",
                    ]
                )
            ],
        ],
        "select dial, at_ms, outcome, prefetch, dial in (select connection from connections) from dials",
        [
            (1, 2, "turned_away", None, False),
            (2, 4, "opened", 7, True),
            (3, 10, "opened", 0, True),
            (4, 14, "login_refused", None, True),
            (5, 17, "login_refused", None, True),
            (6, 21, "unfinished", None, True),
            (7, 25, "unfinished", None, True),
            (8, 30, "unfinished", None, True),
            (9, 33, "unfinished", None, True),
        ],
    ),
    ViewCase(
        "connections",
        "how each was used",
        [
            SYSTEM,
            CANARY,
            told(
                "a1",
                "open#60 consume deliver#99 ack~automatic ack~automatic ack ack:~automatic deliver~automatic publish#5",
            ),
            told(
                "a1",
                "publish:transient#9 publish:transaction return cancelled error~first error~last disconnect",
            ),
            told("c", "publish"),
            told(None, "publish:transient"),
            told("a1", "connect/new consume:/new publish:/new publish#7/new! error~lost/new!"),
        ],
        "from connections",
        [
            (1, 1, 16, 60, True, 2, 4, 1, 1, 1, True, 9, True, "last", "service"),
            (2, 19, None, None, False, 0, 1, 1, 0, 0, False, 0, False, None, "new service"),
        ],
    ),
]
