import json

import pytest
from in_process import cli
from support import EXAMPLES

import workbench as wb

TYPE = {"match": "type"}
EVENTS = [f"trading.deal.step{number}" for number in range(8)]


def test_a_provider_pact_that_is_a_second_consumer_pact_has_drifted_and_verifies_nothing(make):
    """Both sides mock their own shapes, with other descriptions, and one has dropped an event."""

    def side(name, keys, example):
        shapes = (make.stand_in({"id": example}, {"$.id": TYPE}, key, f"{key} {name}") for key in keys)
        return make.pact(*shapes, name=f"{name}/pact.json")

    consumer = side("consumed", [*EVENTS, "trading.purchase.created"], "deal-1")
    provider = side("provided", EVENTS, "deal-2")
    result = wb.diff_contracts(consumer, provider)
    assert result.verdict == "fail_contract"
    assert [(found.kind, found.path) for found in result.findings] == [
        ("one_sided", "trading.purchase.created")
    ]
    assert len(make.verify(provider, []).of_kind("unverified")) == 8
    really_sent = [line for key in EVENTS for line in make.lines({"id": 7}, key=key)]
    assert len(make.verify(provider, really_sent).of_kind("mismatch")) == 8


def test_a_pact_whose_spec_never_ran_is_refused(make):
    with pytest.raises(wb.InputError, match=r"there is no file pacts/finance-ui\.json"):
        make.verify("pacts/finance-ui.json", make.lines({}))


@pytest.mark.parametrize(
    ("a", "b", "paths"),
    [
        (({"n": 1, "l": [1]}, {"$": TYPE}), ({"l": [2, 3], "n": 2.5}, {"$.n": TYPE, "$.l": TYPE}), []),
        (({"n": 1}, {"$": TYPE}), ({"n": "1"}, {"$": TYPE}), ["$.n"]),
        (({"n": 1}, {}), ({"n": 2}, {}), ["$.n"]),
        (({"n": 1}, {}), ({"n": 1}, {"$.n": TYPE}), ["$.n"]),
        (({"n": 1, "o": {"p": 1}}, {}), ({"n": 1}, {}), ["$.o"]),
        (({"o": {"p": 1}}, {}), ({"o": [1]}, {}), ["$.o"]),
        (([1], {"$": TYPE | {"min": 1}}), ([1], {"$": TYPE | {"min": 2}}), ["$"]),
        (([1], {"$": TYPE | {"min": 0}}), ([1], {"$": TYPE}), []),
        (([{"n": 1}], {"$": TYPE}), ([{"m": 1}], {"$": TYPE}), ["$[*].n", "$[*].m"]),
        ((["1"], {"$[*]": {"regex": "\\d"}}), (["1"], {"$[*]": {"regex": "\\w"}}), ["$[0]"]),
        ((["1"], {"$": TYPE, "$[*]": {"regex": "\\d"}}), (["1"], {"$": TYPE}), ["$[*]"]),
        (([1, "a"], {"$": TYPE}), ([1, 2], {"$": TYPE}), ["$[1]"]),
    ],
)
def test_shapes(make, a, b, paths):
    result = wb.diff_contracts(make.pact(make.message(*a), name="a.json"), make.pact(make.stand_in(*b)))
    assert (result.passed, [found.path for found in result.findings]) == (not paths, paths)


def test_headers_and_variants_count(make):
    one = make.message({"state": "paid"})
    a = make.pact(one, name="a.json")
    assert wb.diff_contracts(a, make.pact(one, one)).passed
    assert not wb.diff_contracts(a, make.pact(one, make.message({"state": "void"}))).passed
    [found] = wb.diff_contracts(a, make.pact(make.message({"state": "paid"}, headers={"v": 2}))).findings
    assert found.message == "k: at header v A has nothing, and B has a number (exactly 2)"


def test_with_no_routing_keys_interactions_pair_by_shape(make):
    a = make.pact(make.message({"n": 1}, key=None, description="consumed"), name="a.json")
    assert wb.diff_contracts(a, make.pact(make.message({"n": 1}, key=None, description="sent"))).passed
    assert not wb.diff_contracts(a, make.pact(make.message({"m": 1}, key=None, description="sent"))).passed


def test_what_cannot_be_compared_does_not_pass(make):
    odd = make.pact(make.message({"n": 1}, {"$.n": {"match": "uuid"}}))
    assert wb.diff_contracts(odd, odd).verdict == "invalid_run"
    with pytest.raises(wb.InputError, match="one consumer and one provider"):
        wb.diff_contracts(odd, make.pact(make.message({}), name="b.json", consumer="other"))


def test_the_command():
    folder = EXAMPLES / "contracts"
    done = cli("contracts", "diff", folder / "ledger-billing.json", folder / "drifted.json", "--json")
    paths = {found["path"] for found in json.loads(done.stdout)["findings"]}
    assert (done.returncode, paths) == (1, {"order.refunded", "$.cents", "$.currency"})
