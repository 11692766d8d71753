"""The forms in which other Pact libraries write what they mean."""

import pytest

TYPE = {"match": "type"}


def verdicts(make, interaction, *bodies, headers=None, version="4.0"):
    pact = make.pact(interaction, version=version)
    return [make.verify(pact, make.lines(body, headers=headers)).verdict for body in bodies]


@pytest.mark.parametrize(
    "metadata",
    [
        {"x-routing-key": "k"},
        {"rabbitmq_routing_key": "k"},
        {"messaging.rabbitmq.destination.routing_key": "k"},
        {"routingKey": "k", "amqp_receivedRoutingKey": "k"},
        {"routingKey": "k", "topic": "k"},
        {"routingKey": '"k"', "tenant": '"a"', "contentType": "application/json"},
        {"routingKey": "k", "etag": '"1"'},
        {"topic": "k", "x-dead-letter-routing-key": "dead"},
    ],
)
def test_the_routing_key_is_found(make, metadata):
    message = make.message({"a": 1}) | {"metadata": metadata}
    headers = {"tenant": "a", "etag": '"1"', "x-dead-letter-routing-key": "dead"}
    assert verdicts(make, message, {"a": 1}, {"a": 2}, headers=headers) == ["pass", "fail_contract"]


def test_a_topic_that_is_not_the_routing_key_is_a_header(make):
    assert verdicts(make, make.message({}, headers={"topic": "other"}), {}) == ["fail_contract"]


def test_an_empty_reply_does_not_stand_for_the_event(make):
    stand_in = make.stand_in({})
    stand_in["request"]["body"] = {"contentType": "application/json", "content": {"a": 1}}
    assert verdicts(make, stand_in, {"a": 1}, {"b": 2}) == ["pass", "fail_contract"]


def test_a_body_given_as_json_text_is_the_document(make):
    message = make.message('{"a": 1}', {"$.a": TYPE})
    assert verdicts(make, message, {"a": 2}, {"a": "2"}) == ["pass", "fail_contract"]
    assert verdicts(make, make.message("[draft]"), "[draft]") == ["pass"]


def test_a_rule_for_the_members_of_items_that_have_none(make):
    message = make.message({"a": ["x"]}, {"$.a": TYPE | {"min": 1}, "$.a[*].*": TYPE})
    assert verdicts(make, message, {"a": ["y", "z"]}, {"a": [1]}) == ["pass", "fail_contract"]
    assert verdicts(make, make.message({"a": ["x"]}, {"$.b[*].*": TYPE}), {"a": ["x"]}) == ["invalid_run"]


def test_a_long_pattern_that_does_not_parse_is_not_blamed_on_the_message(make):
    message = make.message({"a": "x"}, {"$.a": {"match": "regex", "regex": "(" + "x|" * 200}})
    [found] = make.verify(make.pact(message), make.lines({"a": "x"})).findings
    assert found.kind == "unusable"
