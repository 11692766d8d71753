"""No check holds on what it did not examine."""

import json

import workbench as wb

UNKNOWN_RULE = {"$.a": {"match": "uuid"}}


def held(result):
    return {name: check.examined for name, check in result.checks.items() if check.status == "held"}


def test_a_message_that_the_engine_cannot_read_was_not_compared(make):
    deep = json.loads("[" * 200 + "]" * 200)
    assert "mismatch" not in held(make.verify(make.pact(make.message({})), make.lines({"a": deep})))


def test_an_unusable_interaction_met_no_message(make):
    result = make.verify(make.pact(make.message({"a": 1}, UNKNOWN_RULE)), make.lines({"a": 1}))
    assert held(result).keys() == {"unread", "uncovered"}


def test_an_event_with_an_unusable_interaction_was_not_compared(make):
    plain, odd = make.message({"a": 1}), make.message({"a": 1}, UNKNOWN_RULE)
    result = wb.diff_contracts(make.pact(plain, name="a.json"), make.pact(plain, odd, name="b.json"))
    assert (result.verdict, held(result)) == ("invalid_run", {})
