"""What an input must cause: learned from clean runs, or stated."""

from pathlib import Path

import pytest
from support import column
from systems.handlers import expected, fails, not_checked, passes, run_handler

from workbench.errors import InputError
from workbench.parts.contents import compared

CUT = [{"kind": "reset", "before": "publish"}]
SHAPES = {
    "rpc": (
        "send(properties.reply_to, {'sum': order['n'] + 1}, '', correlation_id=properties.correlation_id)",
        {"properties": {"reply_to": "replies", "correlation_id": "$id"}},
        {"message replies"},
    ),
    "fan-out": (
        "[send(key, order) for key in ('bill', 'ship')]",
        {},
        {"message events/bill", "message events/ship"},
    ),
    "filter": ("order['n'] % 2 or send('even', order)", {}, {"message events/even"}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_service_passes(shared, shape):
    code, given, effects = SHAPES[shape]
    assert expected(passes(run_handler(shared, code, CUT, input=given))).keys() == effects


@pytest.mark.long
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_fails_when_one_effect_goes_missing(shared, shape):
    code, given, _ = SHAPES[shape]
    forgetful = "send('bill', order) if again else " + code if shape == "fan-out" else f"again or ({code})"
    run = run_handler(shared, forgetful, CUT, input=given, within="3s")
    found = fails(run, "no_loss")
    assert ("events/ship" in found) == (shape == "fan-out") and "events/bill" not in found


def test_a_body_that_is_another_inputs_fails_and_what_varies_does_not(shared):
    code = """
        from random import random
        send('paid', {'id': order['id'], 'n': order['n'] + again, 'at': time.time(), 'luck': random()})
    """
    run = run_handler(shared, code, CUT)
    assert "n is 2, and 1 in a clean run" in fails(run, "effects_match")
    assert "luck" in not_checked(run)


def test_ignored_fields_and_effects_are_not_compared(shared):
    code = "send('paid', {**order, 'second': again}); again and send('audit', order)"
    run = passes(run_handler(shared, code, CUT, ignore=["second", "message events/aud*"]))
    assert expected(run) == {"message events/paid": {"id": "$id", "n": 1}}
    assert "audit" not in not_checked(run)


STATED = [
    {"effect": "message events/big", "when": {"n": [2, 3]}, "count": 2},
    {"effect": "message events/refund*", "count": 0},
]
AS_STATED = "order['n'] in (2, 3) and [send('big', order) for _ in 'ab']; send('other', order)"


def test_stated_effects_hold_and_other_traffic_is_listed(shared):
    run = passes(run_handler(shared, AS_STATED, expect=STATED))
    assert "`message events/other`" in not_checked(run)


@pytest.mark.parametrize("key", ["big", "refund.made"])
def test_an_effect_that_is_stated_not_to_happen_fails(shared, key):
    run = run_handler(shared, f"{AS_STATED}; order['n'] == 1 and send('{key}', order)", expect=STATED)
    assert "which it should not" in fails(run, "effects_match")


def test_a_stated_effect_outranks_a_clean_run_that_lacks_it(shared):
    code = "order['n'] == 2 or send('paid', order)"
    run = run_handler(shared, code, expect="message events/paid", effects="learned", within="2s")
    assert "message events/paid" in fails(run, "no_loss")


def test_a_stated_effect_outranks_ignore(shared):
    code = "send('paid', order); send('other', order)"
    run = run_handler(shared, code, expect="message events/paid", ignore="message *", start_within="10s")
    assert "other" not in not_checked(passes(run))


LOGS = "print(time.strftime('%F %T'), 'mailed', order['id'], 'in', time.process_time(), 'ms')"


def test_a_log_line_is_the_effect_when_nothing_else_is(shared):
    run = passes(run_handler(shared, LOGS, [{"kind": "reset", "before": "ack"}]))
    assert list(expected(run)) == ["line service: (time) mailed $id in N ms"]


@pytest.mark.long
@pytest.mark.parametrize("keys", [{}, {"expect": "line service: *mailed*"}], ids=["learned", "stated"])
def test_a_line_that_goes_missing_is_a_loss(shared, keys):
    faults = [{"kind": "reset", "before": "deliver"}]
    run = run_handler(shared, f"again or {LOGS}", faults, within="3s", **keys)
    assert "mailed" in fails(run, "no_loss")


def test_with_no_effect_the_ack_is_all_and_the_report_says_so(shared):
    run = passes(run_handler(shared, "pass", [{"kind": "reset", "before": "ack"}]))
    assert (expected(run), run.counts["delivered"]) == ({}, 4)
    assert "but its ack" in not_checked(run)


@pytest.mark.long
def test_an_effect_with_no_id_belongs_to_the_input_in_flight(shared):
    code = "send('counted', {'n': order['n']})"
    faults = [CUT[0] | {"on": "broker events counted"}]
    assert expected(passes(run_handler(shared, code, faults))) == {"message events/counted": {"n": 1}}
    assert "events/counted" in fails(run_handler(shared, f"again or {code}", faults, within="3s"), "no_loss")


def test_an_id_that_the_application_makes_is_followed(shared):
    code = """
        invoice = str(uuid.uuid4())
        send('opened', {**order, 'invoice': invoice})
        send('closed', {'invoice': invoice.replace('-', '').upper()})
    """
    run = passes(run_handler(shared, code, CUT))
    closed = "select distinct event_id from steps where step = 'effect' and address like '%closed'"
    assert {*column(run, closed)} >= {*column(run, "select event_id from fates")}
    assert expected(run)["message events/closed"] == {"invoice": "*"}


def test_clean_runs_that_disagree_ask_for_a_stated_effect(shared):
    code = """
        send('paid', order)
        if order['n'] == 2 and not os.path.exists('welcomed'):
            open('welcomed', 'x').close()
            send('welcome', order)
    """
    with pytest.raises(InputError, match=r"disagree: input 2 caused `message events/welcome`.*expect = "):
        run_handler(shared, code)


def test_secrets_in_effects_are_not_stored(shared):
    code = """
        key = os.environ['API_KEY']
        print('using', key, 'for', order['id'])
        send('paid.' + key, order)
        send('reset.token=swordfish99', order)
        send('noted', {**order, 'password': 'hunter2' * 2, 'note': key, 'second': again and key})
        send('long', {'a': 'x' * 1_975, 'b': key, 'id': order['id']})
    """
    run = run_handler(shared, code, CUT, env={"API_KEY": "zq-Vault-Wk-Rightly-Hidden"})
    fails(run, "effects_match")
    assert "message events/reset.token=***" in str(run) and "swordfish99" not in str(run)
    stored = str(column(run, "select content from raw.effect_contents")) + str(run)
    stored += str(run.sql("from steps").fetchall() + run.sql("from expectations").fetchall())
    stored += "".join(path.read_text("latin-1") for path in Path("runs").rglob("*") if path.is_file())
    assert "events/paid" in stored
    assert [secret for secret in ("zq-Vault", "hunter2hunter2") if secret in stored] == []


def test_only_counts_of_retries_are_taken_for_bookkeeping():
    fields = dict.fromkeys(["attempts", "retryCount", "locked_by", "blocked", "entries", "unlocked"], 1)
    assert compared(fields, (), ()) == '{"blocked": 1, "entries": 1, "unlocked": 1}'
