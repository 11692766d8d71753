"""`explain` of a system, on evidence that was written by hand."""

from types import SimpleNamespace

import pytest
from judge.cases.evidence import fault, id_of, ready_to_judge, sent
from judge.cases.story import STOPPED, SYSTEM, replica, told

from workbench.evidence.database import dicts
from workbench.explore.explain import explain


def life_of(*evidence):
    with ready_to_judge([SYSTEM, sent("a1"), evidence]) as connection:
        settings = dict(connection.execute("from settings").fetchall())
        run = SimpleNamespace(
            summary=SimpleNamespace(is_imported=False, settings=settings, format_version=2),
            sql=lambda query, *parameters: connection.execute(query, parameters),
            rows=lambda query, *parameters: dicts(connection, query, *parameters),
        )
        return [(step.point, step.detail) for step in explain(run, id_of("a1")).steps[2:]]


def test_a_message_is_followed_across_services_and_through_its_fault():
    assert life_of(
        {"service.effects": "stated"},
        fault("refuse"),
        told(
            "a1", "expect=mail expect=row.paid deliver statement~INSERT/db commit~orders/db publish=shop~paid"
        ),
        fault(
            "reset",
            told("a1", "confirm~paid! disconnect"),
            end=9,
            target="broker",
            aim="before confirm",
            aimed_at=id_of("a1"),
        ),
        told(
            "a1",
            "deliver:input,redelivered/2 ack/2 disconnect/2 deliver:=paid/other request~POST response:#503",
        ),
        told("a2", "deliver"),
        told("a1", "effect=mail reject/other found:resting,dead=dead"),
        STOPPED,
        fault("refuse", start=900, end=901),
    ) == [
        ("ingress", "delivered to the service from in"),
        ("statement", "the service ran on db: INSERT"),
        ("commit", "the service committed on db: orders"),
        ("publish", "published by the service to shop/paid"),
        ("fault", "fault 2 (reset) struck broker, before confirm of this message"),
        ("lost", "lost on the way: its publish was confirmed to the service"),
        ("disconnect", "the link of the service to broker closed, with no answer"),
        ("ingress", "delivered to the service from in (redelivery, after fault 2 (reset))"),
        ("ack", "acknowledged by the service"),
        ("deliver", "delivered to the other service from paid"),
        ("request", "the service called hook: POST"),
        ("response", "hook answered the service: 503"),
        ("effect", "its effect was seen: mail"),
        ("reject", "rejected by the other service"),
        ("dead_letter", "found in dead (a dead letter)"),
        ("place", "at the end: parked in dead; it never caused `row paid`"),
    ]


@pytest.mark.parametrize(
    ("words", "place"),
    [
        ("deliver effect", "held by the service without an ack, from in"),
        ("found:waiting=in", "still waiting in in"),
        ("found:delayed=retry", "still waiting out the delay of retry"),
        ("destroy", "destroyed by a fault"),
        ("deliver ack", "nobody had it any more"),
        ("effect", "done"),
    ],
)
def test_it_ends_with_its_place(words, place):
    assert life_of(told("a1", words), STOPPED)[-1] == ("place", f"at the end: {place}")


def test_an_outbox_keeps_its_own_words():
    assert life_of({"outbox.relays": 1}, replica(is_relay=True), told("a1", "publish=rows confirm effect"))[
        :3
    ] == [
        ("publish", "published by a relay to rows"),
        ("confirm", "confirmed to the relay"),
        ("egress", "its effect was found in the ledger"),
    ]
