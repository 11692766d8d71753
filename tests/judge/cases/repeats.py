"""Which repeated deliveries and sends a fault brought about."""

from judge.cases.evidence import fault, sent
from judge.cases.story import Stories, replica, told

CAUSES = "select event_key, cause from raw.repeat_causes order by position"
NUMBERS = "select event_key, fault::text from raw.repeat_causes order by position"
ROUTES = "select event_key, route::text from raw.sightings order by position"


def struck(target, *more):
    """The fault lasts from 100 to 200 ms, and has settled by 300."""

    def stage(_, before, during, after, calm):
        work = [sent("b1"), told("b1", "deliver@200 effect ack@300")]
        return [before, fault("reset", during, start=100, end=200, target=target), work, after, calm, more]

    return stage


def twice(_, before, first, second):
    faults = [fault("reset", first, start=100, end=150), fault("reset", second, start=200, end=250)]
    return [before, faults, fault("reset", witnessed=False, end=900)]


CASES = [
    Stories(
        "repeat_causes",
        "deliveries",
        struck(
            "broker",
            replica(part="service1", ended_ms=100),
            replica(part="new service2", sigterm_ms=300),
            replica(part="service3", sigterm_ms=99, ended_ms=301),
        ),
        CAUSES,
        [
            ("killed", "deliver | | deliver/2", "redelivered"),
            ("replaced", "deliver/new | | | deliver/2", "redelivered"),
            ("ended outside the fault", "deliver | | | deliver/2@400", ""),
            ("its link was cut", "deliver | cut | deliver/2 ack/2 deliver/2", "redelivered"),
            ("as the fault began", "deliver@100 | cut@100 | deliver/2", "redelivered"),
            ("as it settled", "deliver | | cut@300 | deliver/2@300", "redelivered"),
            ("before it", "deliver cut@99 | | deliver/2", ""),
            ("after it had settled", "deliver | | | cut deliver/2", ""),
            (
                "nothing happened to it",
                "deliver | statement/db publish confirm request response | deliver",
                "",
            ),
            ("another service's trouble", "deliver | cut/other | deliver", ""),
            ("another service's delivery", "deliver | cut/other | deliver/other", ""),
            ("another queue's", "deliver | cut | deliver=next/2", ""),
            ("the first never got through", "| cut deliver! | deliver/2 cut/2", ""),
            ("the workbench's own reader", "deliver/none | cut/none | deliver/none", ""),
            ("its ack was lost", "deliver | ack! | deliver/2", "redelivered"),
            ("the broker closed its channel", "deliver | error | deliver", "redelivered"),
            ("released", "deliver | release | deliver", "redelivered"),
            ("cancelled", "deliver | cancelled | deliver", "redelivered"),
            ("its output was nacked", "deliver | publish nack requeue | deliver", "redelivered"),
            ("or returned", "deliver | return requeue | deliver", "redelivered"),
            ("a call failed", "deliver | request response: reject | deliver", "redelivered"),
            ("it had requeued already", "deliver requeue | cut | deliver/2", ""),
            ("its requeue was lost", "deliver | requeue! cut | deliver/2", "redelivered"),
            ("it had requeued, and sent later", "deliver | requeue publish | deliver", ""),
            ("it gave up on a call", "deliver | request requeue | deliver", "redelivered"),
            ("a late confirm", "deliver publish@50 | | | confirm@1050 requeue deliver", "redelivered"),
            ("one in time", "deliver publish@50 | | | confirm@1049 requeue deliver", ""),
            ("late with no fault", "| | | deliver publish confirm@2000 requeue deliver", ""),
            ("it had given up before the fault", "deliver request requeue | | deliver", ""),
            ("an earlier delivery's call", "deliver request requeue deliver | requeue | deliver", ""),
            ("HTTP links come and go", "deliver | disconnect~server/hook | connect/hook deliver", ""),
            (
                "it closed a link to the fault's target",
                "deliver | disconnect~client/2 | deliver",
                "redelivered",
            ),
            ("it closed a link to its database", "deliver | disconnect~client/db | deliver", ""),
            ("its database closed one", "deliver | disconnect~server/db | deliver", "redelivered"),
            ("it only connected", "deliver | connect/db | deliver", ""),
            ("it was turned away", "deliver | connect/db! | deliver", "redelivered"),
            (
                "a pool finds a dead connection, once",
                "| cut/db@100 disconnect/db@200 | | deliver connect/db! connect/2 deliver"
                " connect/db2 deliver connect/db3 deliver",
                "redelivered",
            ),
            ("a pool that lost none in the fault", "cut/db | | cut/db2 | deliver connect/db3 deliver", ""),
            (
                "a pool that lost one at once",
                "| cut/db@100 | | connect/db! deliver connect/db2 deliver",
                "redelivered",
            ),
            ("a pool that only met an error", "| error/db | | deliver connect/db2 deliver", ""),
            ("another service's send", "deliver | publish/other | deliver", ""),
            (
                "a send that was answered before the fault",
                "deliver publish=x requeue deliver publish=y confirm | requeue | deliver",
                "",
            ),
            (
                "a pool that had one closed",
                "| disconnect/db@200 | | deliver connect/db2 deliver",
                "redelivered",
            ),
        ],
    ),
    Stories(
        "repeat_causes",
        "sends",
        struck("db"),
        CAUSES,
        [
            ("never confirmed", "publish | | publish", "resent"),
            ("never committed", "publish:transaction | | publish", "resent"),
            ("never answered", "request | | request", "resent"),
            ("no confirm was asked for", "publish:output | | publish", ""),
            ("but its link was cut", "publish:output | cut | publish/2", "resent"),
            ("confirmed in time", "publish | confirm | publish", ""),
            ("answered in time", "request | response | request", ""),
            ("confirmed, and then its link was cut", "publish confirm | cut | publish/2", "resent"),
            ("confirmed too late", "publish | publish/2 | confirm", "resent"),
            ("as the fault began", "publish | publish/2@100 confirm@100", "resent"),
            ("as it ended", "| publish@200 | publish/2 confirm", "resent"),
            ("its confirm was lost", "publish | confirm! | publish", "resent"),
            ("even before the fault", "publish confirm! | | publish", "resent"),
            ("a statement is no send", "statement/db | cut | statement/db", ""),
            (
                "each redelivery is the one cause",
                "deliver | cut deliver/2 publish/2 cut/2 | deliver/3 publish/3",
                "redelivered redelivered",
            ),
            ("twice at once, after the fault", "| | publish publish/2 confirm confirm/2", ""),
            ("twice before it", "publish publish/2 | | confirm", ""),
            ("unconfirmed as it settled", "| | publish@300 | publish", "resent"),
            ("after that", "| | | publish publish", ""),
            ("one of two was never confirmed", "publish=x | publish=y confirm | publish=x", "resent"),
            ("a later one was never confirmed", "publish | confirm publish confirm publish=y", ""),
            ("what was nacked made no copy", "publish | nack | publish", ""),
            ("nor a call that failed", "request | response: | request", ""),
            ("a call that was answered, and made again", "request response | cut | request", "resent"),
            ("the first never got through", "| publish! | publish cut", ""),
            ("another exchange or key", "publish=x publish~k | cut | publish=y publish~l", ""),
            ("a redelivery is the one cause", "deliver publish | cut | deliver/2 publish/2", "redelivered"),
            (
                "and a resend after it another",
                "deliver | cut deliver/2 publish/2 | publish/2",
                "redelivered resent",
            ),
            (
                "a retry from another queue",
                "deliver publish confirm | error/db | deliver=retry publish",
                "resent",
            ),
            (
                "it closed the link that it had sent on",
                "publish:output | disconnect~client | publish/2",
                "resent",
            ),
            ("it closed another", "publish:output | disconnect~client/2 | publish", ""),
            ("it closed another's channel", "publish:output | release/2 | publish", ""),
        ],
    ),
    Stories(
        "repeat_causes",
        "the latest fault that was witnessed",
        twice,
        NUMBERS,
        [
            ("the first", "deliver | cut deliver/2", "1"),
            ("the second", "deliver | | cut deliver/2", "2"),
            ("both", "deliver publish | cut/2 | cut deliver/2", "2"),
            ("a send", "| | request request", "2"),
            ("trouble, and then a send", "deliver | cut | publish/2 deliver/2", "2"),
            ("one that was not witnessed", "| | publish@260 publish/2 confirm", ""),
        ],
    ),
    Stories(
        "repeat_causes",
        "a resend is a route",
        lambda _, before, after: [before, fault("reset"), after],
        ROUTES,
        [("unconfirmed", "publish | publish", "normal resend")],
    ),
    Stories(
        "repeat_causes",
        "a redelivery is not",
        lambda _, before, after: [before, fault("reset"), after],
        "select event_key, cause || ' ' || route from raw.repeat_causes join raw.sightings using (event_key, position)",
        [("cut", "deliver | cut deliver/2", "redelivered normal")],
    ),
    Stories(
        "repeat_causes",
        "another event's send",
        lambda _, before, after: [before, fault("reset"), told("b1", "publish", 1), after],
        CAUSES,
        [("unconfirmed", "deliver | deliver", "")],
    ),
    Stories(
        "repeat_causes",
        "a call alone",
        lambda _, before, after: [before, fault("reset"), after],
        CAUSES,
        [("unanswered", "request | request", "resent")],
    ),
    Stories(
        "repeat_causes", "with no fault", lambda _, steps: steps, CAUSES, [("cut", "deliver cut deliver", "")]
    ),
]
