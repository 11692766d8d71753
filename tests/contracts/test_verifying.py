import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from in_process import cli
from support import EXAMPLES, write

import workbench as wb

TYPE, INTEGER = {"match": "type"}, {"match": "integer"}
DIGITS = {"match": "regex", "regex": r"\d+"}
CONTAINS = {"match": "arrayContains", "variants": [{"index": 0, "rules": {"$": {"matchers": [DIGITS]}}}]}


def places(result):
    return [(found.kind, found.path) for found in result.findings]


@pytest.mark.parametrize("form", ["message", "stand_in"])
@pytest.mark.parametrize(
    ("example", "rules", "good", "bad", "path"),
    [
        ({"a": 1}, {}, {"a": 1, "extra": 2}, {"a": "1"}, "$.a"),
        ({"a": {"b": 1, "c": 2}}, {"$": TYPE}, {"a": {"b": 5, "c": 6}}, {"a": {"b": 1}}, "$.a.c"),
        ({"a": None}, {}, {"a": None}, {"a": 0}, "$.a"),
        ({"a": [1, 2]}, {}, {"a": [1, 2]}, {"a": [1, 2, 3]}, "$.a"),
        ({"a": "1"}, {"$.a": DIGITS}, {"a": "42"}, {"a": "x42"}, "$.a"),
        ({"a": 1}, {"$.a": INTEGER}, {"a": 7}, {"a": 7.5}, "$.a"),
        ({"a": [1]}, {"$.a": TYPE | {"min": 1}}, {"a": [3, 4]}, {"a": []}, "$.a"),
        ([{"n": 1}], {"$": TYPE}, [{"n": 2}, {"n": 3}], [{"n": 2}, {"n": "3"}], "$[1].n"),
        (["1"], {"$": CONTAINS}, ["x", "22"], ["x"], "$"),
        ({"a": "2026-01-31"}, {"$.a": {"match": "date"}}, {"a": "1999-12-01"}, {"a": "soon"}, "$.a"),
        ({"a": 1}, {}, {"a": 1}, '{"a": 1}', "$"),
        ({"a": 1}, {}, {"a": 1}, None, "$"),
        ({"a": 1}, {}, {"a": 1}, "", "$"),
        ({}, {}, {"a": 1}, [], "$"),
        (
            {"a": 1},
            {"$": {"match": "eachValue", "rules": [INTEGER]}},
            {"a": 2, "b": 3},
            {"a": 2, "b": "3"},
            "$.b",
        ),
    ],
)
def test_rules_take_the_good_message_and_place_the_bad_one(make, form, example, rules, good, bad, path):
    pact = make.pact(getattr(make, form)(example, rules))
    assert make.verify(pact, make.lines(good)).verdict == "pass"
    result = make.verify(pact, make.lines(good, bad))
    assert (result.verdict, places(result)) == ("fail_contract", [("mismatch", path)])
    assert "line 2" in result.findings[0].message


def test_a_mismatch_says_what_was_expected_and_found_and_counts_its_like(make):
    result = make.verify(make.pact(make.message({"n": 4})), make.lines(*({"n": n} for n in range(4, 13))))
    assert result.findings[0].message == (
        "k, line 2: at $.n expected 4, found 5; also line 3, line 4, line 5, line 6 and 3 more."
        " Breaks 'an event' in pact.json"
    )


@pytest.mark.parametrize("version", ["V3", "V4"])
def test_a_pact_that_pact_python_wrote(make, version, monkeypatch):
    monkeypatch.setenv("PACT_DO_NOT_TRACK", "true")
    from pact import Pact, match

    pact = Pact("ledger", "billing").with_specification(version)
    body = {"id": match.uuid(), "lines": match.each_like({"n": match.int(1)}, min=1), "note": match.str("x")}
    message = pact.upon_receiving("a charge", "Async").with_body(body, "application/json")
    message.with_metadata({"routingKey": "k", "tenant": "acme"})
    pact.write_file(".")
    good = {"id": "9b2c6f0e-1111-4222-8333-444455556666", "lines": [{"n": 2}, {"n": 3}], "note": "y"}
    assert make.verify("ledger-billing.json", make.lines(good, headers={"tenant": "acme"})).passed
    result = make.verify("ledger-billing.json", make.lines(good | {"id": "7", "lines": [{"n": "2"}]}))
    assert {path for _, path in places(result)} == {"$.id", "$.lines[0].n", "header tenant"}


@pytest.mark.parametrize("name", ["version", "x-schema.version", "x version"])
def test_headers_follow_their_rules(make, name):
    pact = make.pact(make.message({}, headers={name: "1"}, header_rules={name: DIGITS}))
    assert make.verify(pact, make.lines({}, headers={name: "22", "more": 1})).passed
    assert places(make.verify(pact, make.lines({}, headers={name: "new"}))) == [
        ("mismatch", f"header {name}")
    ]


def test_a_declared_content_type_must_agree(make):
    pact = make.pact(make.message({}))
    assert make.verify(
        pact, make.lines({}, headers={"content-type": "application/json; charset=utf-8"})
    ).passed
    assert not make.verify(pact, make.lines({}, headers={"content-type": "text/xml"})).passed


@pytest.mark.parametrize(
    ("contents", "good", "bad"),
    [
        ({"contentType": "text/plain", "content": "ping"}, "ping", "pong"),
        ({"contentType": "text/plain", "content": "ping"}, "ping", ""),
        ({"contentType": "application/xml", "content": "<a/>"}, "<a/>", "<b/>"),
        ({"contentType": "application/json", "content": "ping"}, "ping", "pong"),
        ({"contentType": "application/json", "content": ""}, None, {"a": 1}),
        (
            {
                "contentType": "application/json",
                "encoded": "base64",
                "content": base64.b64encode(b"[1]").decode(),
            },
            [1],
            [2],
        ),
    ],
)
def test_other_bodies(make, contents, good, bad):
    pact = make.pact(make.message(None) | {"contents": contents})
    assert [make.verify(pact, make.lines(body)).verdict for body in (good, bad)] == ["pass", "fail_contract"]


def test_an_interaction_with_no_traffic_does_not_pass_and_other_traffic_is_listed(make):
    pact = make.pact(make.message({}), make.message({}, key="quiet"))
    result = make.verify(pact, make.lines({}) + make.lines(1, 2, key="stray"))
    assert (result.exit_status, places(result)) == (3, [("unverified", "quiet"), ("uncovered", "stray")])
    assert make.verify(pact, []).verdict == "invalid_run"
    assert make.verify(make.pact(make.message({})), make.lines({}) + make.lines(1, key="stray")).passed


def test_with_no_routing_key_the_description_stands_for_it(make):
    pact = make.pact(make.message({}, key=None, description="order.placed"))
    assert make.verify(pact, make.lines({}, key="order.placed")).passed
    assert "has no routing_key" in make.verify(pact, make.lines({})).findings[0].message


def test_interactions_of_one_pact_are_alternatives_and_each_needs_a_message(make):
    paid, void = make.message({"state": "paid"}), make.message({"state": "void"})
    pact, both = make.pact(paid, void), make.lines({"state": "paid"}, {"state": "void"})
    assert make.verify(pact, both).passed
    assert places(make.verify(pact, both[:1])) == [("unverified", "k")]
    assert make.verify(pact, both + make.lines({"state": "lost"})).verdict == "fail_contract"
    assert make.verify([pact, make.pact(paid, name="other.json")], both).verdict == "fail_contract"


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        ({"$.a": {"match": "uuid"}}, "not one that the engine can apply"),
        ({"$.a": {"match": "statusCode", "status": "success"}}, "not one that the engine can apply"),
        ({"$.a": {}}, "not one that the engine can apply"),
        ({"$.a": {"match": "regex", "regex": "("}}, "cannot read the pattern"),
        ({"$.a": {"match": "regex"}}, "needs text in `regex`"),
        ({"$.a": {"match": "date", "format": "bbb{"}}, "cannot read the pattern"),
        ({"$.list": TYPE | {"min": "two"}}, "whole numbers"),
        ({"$.a": TYPE | {"min": 5}}, "only to an array"),
        ({"$.none": TYPE | {"min": 1}}, "on an empty example"),
        ({"$.typo": INTEGER}, "reaches nothing"),
        ({"$.a[": TYPE}, "not a JSON path"),
        ({"$.list": {"match": "eachValue", "rules": [{"match": "uuid"}]}}, "not one that"),
        ({"$.list": {"match": "arrayContains", "variants": [{"index": 3}]}}, "not in the example"),
    ],
)
def test_a_rule_that_cannot_be_applied_is_never_a_pass(make, rules, why):
    body = {"a": "1", "list": ["1"], "none": []}
    result = make.verify(make.pact(make.message(body, rules)), make.lines(body))
    assert (result.verdict, places(result)) == ("invalid_run", [("unusable", "k")])
    assert why in result.findings[0].message


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"type": "Synchronous/Messages"}, "not a message that is published"),
        ({"type": "Synchronous/HTTP", "request": {"method": "GET", "path": "/orders"}}, "GET /orders is not"),
        ({"matchingRules": {"$.body.a": TYPE}}, "would ignore its rules"),
        ({"contents": {"a": 1}}, "must be an object with `content`"),
        (
            {"metadata": {"h": [1]}, "matchingRules": {"metadata": {"h": {"matchers": [TYPE]}}}},
            "not one value",
        ),
        ({"pluginConfiguration": {"protobuf": {}}}, "plugin"),
    ],
)
def test_what_is_not_a_readable_message_is_never_a_pass(make, change, why):
    result = make.verify(make.pact(make.message({}), make.message({}) | change), make.lines({}))
    assert (result.verdict, why in result.findings[0].message) == ("invalid_run", True)


def test_a_message_too_deep_for_the_engine_is_not_a_pass(make):
    deep = json.loads("[" * 200 + "]" * 200)
    result = make.verify(make.pact(make.message({})), make.lines({}, {"a": deep}))
    assert (result.verdict, places(result)) == ("invalid_run", [("unread", "sent.jsonl")])


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("pact.json", "{", "not valid JSON"),
        ("pact.json", '{"interactions": []}', "has no interactions"),
        ("pact.json", '{"interactions": [1]}', "lists of objects"),
        ("pact.json", '{"interactions": [{}]}', "no `consumer.name`"),
        ("pact.json", '{"a": NaN}', "holds NaN"),
        ("pact.json", '{"a": ' + "[" * 101 + "]" * 101 + "}", "limit of 100 levels"),
        (
            "pact.json",
            '{"messages": [{}], "metadata": {"pactSpecification": {"version": "2.0"}}}',
            "version 2",
        ),
        ("sent.jsonl", '\n{"body": 1}', r"sent.jsonl:2: .*`routing_key`"),
        ("sent.jsonl", '{"routing_key": "k"}', "`body`"),
        ("sent.jsonl", '{"routing_key": "k", "body": ' + "[" * 5_000_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused_by_name(make, name, text, why):
    make.pact(make.message({}))
    write("sent.jsonl", "")
    write(name, text)
    with pytest.raises(wb.InputError, match=why):
        wb.verify_contracts("pact.json", messages="sent.jsonl")


def test_it_needs_one_source_and_a_pact(make):
    pact = make.pact(make.message({}))
    for sources in ({}, {"run": "latest", "messages": "sent.jsonl"}):
        with pytest.raises(wb.InputError, match="give either"):
            wb.verify_contracts(pact, **sources)
    with pytest.raises(wb.InputError, match="at least one pact"):
        make.verify([], [])


def test_the_users_text_stays_text(make):
    result = make.verify(make.pact(make.message({"a": 1}, description="<b>\x1b")), make.lines({"a": "<img>"}))
    html = result._repr_mimebundle_()["text/html"]
    assert ("<img>" in html, "<b>" in html, "&lt;img&gt;" in html) == (False, False, True)
    assert "\x1b" not in str(result) + result.junit()


def test_the_command():
    folder = EXAMPLES / "contracts"
    verify = ["contracts", "verify", folder / "ledger-billing.json", "--messages"]
    assert cli(*verify, folder / "messages.jsonl").returncode == 0
    done = cli(*verify, folder / "broken.jsonl", "--json", "--junit", "out.xml")
    found = {(one["kind"], one["path"]) for one in json.loads(done.stdout)["findings"]}
    assert (done.returncode, "<failure" in Path("out.xml").read_text()) == (1, True)
    assert found == {
        *(("mismatch", "$.cents"), ("mismatch", "$.currency")),
        *(("unverified", "order.refunded"), ("uncovered", "order.shipped")),
    }


def in_a_new_process(code):
    folder = EXAMPLES / "contracts"
    call = f"wb.verify_contracts({str(folder / 'ledger-billing.json')!r}, messages={str(folder / 'messages.jsonl')!r})"
    source = f"import os, sys, psutil, workbench as wb\n{code.replace('VERIFY', call)}"
    environment = os.environ | {"PACT_DO_NOT_TRACK": "false"}
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, env=environment)


def test_the_engine_neither_tracks_nor_listens():
    done = in_a_new_process(
        "VERIFY; print(os.environ['PACT_DO_NOT_TRACK'], psutil.Process().net_connections())"
    )
    assert done.stdout == "true []\n"


def test_without_the_extra_it_says_what_to_install():
    done = in_a_new_process("sys.modules['pact_ffi'] = None; VERIFY")
    assert "InputError: contracts need pact-python: pip install 'fault-workbench[contracts]'" in done.stderr
