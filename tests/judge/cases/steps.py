"""The sightings that evidence/interpret.sql makes of a system's steps, against docs/runs.md."""

from judge.cases.case import ViewCase
from judge.cases.evidence import SERVICE, fault, row, saw, took
from judge.cases.views import FOREIGN

OUTBOX = [
    {"outbox.relays": 1},
    row("replicas", replica=1, part="relay", is_relay=True),
    row("replicas", replica=2, part="service", is_relay=False),
    row("raw.links", link=1, client="relay", server="broker"),
    row("raw.links", link=2, client="service", server="broker"),
]
RESET = fault("reset")


def sightings(title, evidence, expected):
    """Each in order, as a point or `point/route`."""
    place = "point || if(route = 'normal', '', '/' || route)"
    query = f"select row_number() over (order by position), {place} from sightings"
    return ViewCase("sightings", title, [SERVICE, evidence], query, list(enumerate(expected.split(), 1)))


def publish(serial, how="confirms", name="a1", **more):
    return took(name, "publish", "output", how, serial=serial, **more)


def confirm(serial, name="a1", **more):
    return took(name, "confirm", "output", serial=serial, **more)


def story(words, name="a1"):
    """The observer reads an output afresh, or `again` with the mark of a redelivery."""
    steps = {
        "publish": took(name, "publish", "output"),
        "lost": took(name, "publish", "output", lost=True),
        "confirm": confirm(0, name),
        "read": took(name, "effect", link=None),
        "again": took(name, "effect", "redelivered", link=None),
    }
    return [steps[word] for word in words.split()]


def copies(words, count, before=()):
    query = "select copies from fates where event_id like 'a-%1'"
    title = f"{words}{', after another event' * bool(before)}"
    return ViewCase("sightings", title, [SERVICE, before, story(words)], query, [(count,)])


CASES = [
    sightings(
        "an input",
        [took("a1", "deliver requeue", "input"), took("a1", "deliver reject ack", "input", "redelivered")],
        "ingress reject/requeue ingress/redelivery reject ack",
    ),
    sightings("an output", took("a1", "publish confirm", "output"), "publish confirm"),
    sightings(
        "what the workbench does and finds",
        took("a1", "poison destroy dead_letter effect", link=None),
        "poisoned destroyed dead_letter egress",
    ),
    sightings("a second hop", took("a1", "publish confirm deliver ack reject requeue"), ""),
    sightings("a publish to the input", took("a1", "publish confirm", "input"), ""),
    sightings("other kinds", took("a1", "statement commit nack return release", "input", "output"), ""),
    sightings("lost frames", took("a1", "deliver publish confirm ack", "input", "output", lost=True), ""),
    sightings("no event", took(None, "deliver publish", "input", "output"), ""),
    sightings("the canary", [took("b999", "deliver", "input"), story("publish read", "b999")], ""),
    sightings("those of an earlier interpretation", [saw("a1", "egress"), story("publish")], "publish"),
    sightings(
        "in an outbox, the relay's publishes",
        [OUTBOX, took("a1", "publish confirm", "input"), took("a1", "confirm publish", "output", link=2)],
        "publish confirm",
    ),
    ViewCase(
        "sightings",
        "each keeps its step's position, event and time",
        [
            SERVICE,
            took(None, "connect"),
            took("a1", "deliver", "input", at=1500),
            took("made-up", "effect"),
            FOREIGN,
        ],
        "select position, event_key < 0, at_ms from sightings",
        [(1, False, 1500), (2, True, 0)],
    ),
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
    copies("publish read lost again", 1),
    copies("publish confirm read again", 1),
    copies("publish read again", 1, before=story("publish publish read", "a2")),
    copies("publish read publish again", 2, before=story("publish read again again", "a2")),
    copies("again", 1, before=story("read", "a2")),
    sightings("never confirmed", [publish(1), RESET, publish(2)], "publish publish/resend"),
    sightings("never committed", [publish(1, "transaction"), RESET, publish(2)], "publish publish/resend"),
    sightings("no confirm was asked for", [publish(1, "transient"), RESET, publish(2)], "publish publish"),
    sightings("already confirmed", [publish(1), confirm(1), RESET, publish(2)], "publish confirm publish"),
    sightings(
        "confirmed too late", [publish(1), RESET, publish(2), confirm(1)], "publish publish/resend confirm"
    ),
    sightings(
        "its confirm was lost",
        [publish(1), confirm(1, lost=True), RESET, publish(2)],
        "publish publish/resend",
    ),
    sightings(
        "it was nacked",
        [publish(1), took("a1", "nack", serial=1), RESET, publish(2)],
        "publish publish/resend",
    ),
    sightings(
        "another publish was confirmed",
        [publish(1), confirm(2, "a2"), confirm(1, "a2", link=2), RESET, publish(3)],
        "publish confirm confirm publish/resend",
    ),
    sightings("the first never got through", [publish(1, lost=True), RESET, publish(2)], "publish"),
    sightings("another event's publish", [publish(1, name="a2"), RESET, publish(2)], "publish publish"),
    sightings("the first publish is no resend", [RESET, publish(1)], "publish"),
    sightings("with no fault", [publish(1), publish(2)], "publish publish"),
    sightings("just before the first fault", [publish(1), publish(2), RESET], "publish publish"),
    sightings("between two faults", [publish(1), RESET, publish(2), RESET], "publish publish/resend"),
]
