"""What each drill proves, and its options. This imports nothing heavy, because `workbench --help` reads it."""

from typing import NamedTuple

from workbench.scenario.options import Option


class About(NamedTuple):
    proves: str
    # The key of each is where in the scenario it goes. One with no key is used by the drill's recipe.
    options: tuple[Option, ...] = ()


def _own(name: str, value: str, text: str) -> Option:
    return Option(name, value, f"drill.{name}", text)


_WHERE = (
    _own("vhost", "NAME", "The virtual host. [that of the URL]"),
    _own(
        "management",
        "URL",
        "The management API, where the variable holds an AMQP URL. [port 15672 of its host]",
    ),
)
_LAG = _own("lag", "TIME", "How far the management API may lag; the watch goes on this much longer. [10s]")

DRILLS = {
    "drain-gate": About(
        "The queues are empty, their consumers have settled, and both stay so through a quiet period.",
        (
            _own("queues", "REGEX", "The queues to watch."),
            _own("quiet", "TIME", "How long they must stay quiet. [15s]"),
            _own("within", "TIME", "How long they may take to become quiet. [20s]"),
            _own("consumers", "N", "How many consumers each must have. [any steady number]"),
            _own("every", "TIME", "From one sample to the next. [1s]"),
            _LAG,
            *_WHERE,
        ),
    ),
    "topology": About(
        "The declared topology matches a broker with history, can be declared there, and loses no dead letter.",
        (
            _own(
                "declared",
                "PATH,...",
                "definitions.json, rabbitmq.com/v1beta1 manifests, or folders of them.",
            ),
            _own("history", "PATH,...", "The same, loaded into a private broker, in place of a live one."),
            _own("names", "REGEX", "Of what is not declared, only these names count as drift. [all]"),
            _own(
                "user",
                "NAME",
                "Whose permissions must allow the declarations. [the only user that is declared]",
            ),
            *_WHERE,
        ),
    ),
    "credential-rotation": About(
        "With a forced new handshake, nothing is lost and refused logins end within the deadline.",
        (
            Option("deadline", "TIME", "contract.recover_within", "By when refusals must end. [10s]"),
            Option("side", "SIDE", "", "Where the secret changes: both, broker or service. [both]"),
        ),
    ),
    "migration": About(
        "Moving to a quorum queue or to another broker, under load, loses nothing and ends with the drain gate.",
        (
            _own("to", "WHERE", "quorum, from a classic queue, or broker. [quorum]"),
            _own("retire", "WHEN", "When the old consumers stop: when_drained or at_once. [when_drained]"),
            _own("quiet", "TIME", "How long the old queue must then stay quiet. [3s]"),
            _LAG,
        ),
    ),
    "dead-letter": About(
        "Under a backlog, a full dead-letter queue, a memory alarm and a leader change, no rejected message is lost.",
        (
            Option(
                "strategy",
                "NAME",
                "service.input.dead_letter_strategy",
                "at-least-once or at-most-once. [at-least-once]",
            ),
            Option(
                "overflow",
                "NAME",
                "",
                "What the full queue does: reject-publish or drop-head. [reject-publish]",
            ),
        ),
    ),
    "rolling-deploy": About(
        "Replicas with prefetch 1, replaced one by one, give one effect for each event.",
        (Option("replicas", "N", "service.replicas", "[3]"),),
    ),
    "reconnect": About(
        "The service follows its stated back-off in one chain, resets it, leaks nothing, and stops when told to.",
        (
            _own("base", "TIME", "The stated first delay, which then doubles. [1s]"),
            _own("cap", "TIME", "The stated longest delay. [4s]"),
            _own("jitter", "TIME", "The most that is added to a delay at random. [200ms]"),
            _own("attempts", "N", "The stated limit of attempts. The outage is made to outlast it."),
        ),
    ),
    "outbox": About(
        "Each committed row takes effect once and no rolled-back row does, through kills, lost confirms and a restart."
    ),
    "outbox-relays": About(
        "Two relays exclude each other, even with a slow database.",
        (Option("relays", "N", "outbox.relays", "[2]"),),
    ),
    "outbox-lock": About(
        "Another service's relay, with its own lock id, does not starve this one.",
        (Option("neighbour_lock_id", "N", "", "The advisory lock that the other service takes. [900002]"),),
    ),
    "outbox-versions": About(
        "During a version change both keys get the same message, then only the new one; a mismatch is dead-lettered."
    ),
}
