"""What clean runs can teach wrongly, and what they must own up to."""

import pytest
from services.workers import within, worker
from support import write
from systems.handlers import expected, fails, not_checked, passes, run_handler

import workbench as wb
from workbench.search.steps.trials import sites_of

HOOK = {"dependencies": {"hook": {"kind": "http"}}, "env": {"HOOK": "{hook.url}"}}
CALL = """
import urllib.request
def call(path, body=None):
    return urllib.request.urlopen(os.environ["HOOK"] + path, None if body is None else json.dumps(body).encode()).read()
"""


def test_a_token_on_first_use_and_a_number_in_a_path_are_no_disagreement(shared):
    code = """
if not vars(handle).setdefault("has_token", False):
    handle.has_token = call("/oauth/token", {})
call(f"/invoices/{os.getpid() + order['n']}/send", order)
"""
    run = passes(run_handler(shared, CALL + code, [{"kind": "service_kill", "after": "ack"}], **HOOK))
    assert list(expected(run)) == ["call hook POST /invoices/*/send"]


def test_an_application_that_takes_every_input_for_a_repeat_is_refused(shared):
    code = """
if order["number"] not in vars(handle):
    vars(handle)[order["number"]] = send("paid", order)
"""
    with pytest.raises(wb.InputError, match=r"only the first message caused `message events/paid`.*input.id"):
        run_handler(shared, code, input={"template": '{"id": "$id", "number": "A-77"}'})


def test_a_log_is_asked_only_of_a_first_delivery(shared):
    code = """
from pathlib import Path
had = Path(order["id"]).exists()
Path(order["id"]).touch()
print("already have" if had else "saved", order["id"])
"""
    run = passes(run_handler(shared, code, [{"kind": "service_kill", "before": "ack"}]))
    assert (list(expected(run)), "delivered again" in not_checked(run)) == (["line service: saved $id"], True)


def test_word_of_an_error_is_no_parked_message(shared):
    code = """
try: call("/paid", order)
except OSError: send("log.error", {"failed": order["id"]})
"""
    template = '{"id": "$id", "customer": "some shop", "items": ["a lamp", "two chairs"]}'
    run = run_handler(
        shared, CALL + code, [{"kind": "http_error"}], input={"template": template}, within="3s", **HOOK
    )
    assert "never caused `call hook POST /paid`" in fails(run, "no_loss")


def test_a_date_that_the_input_brings_is_compared(shared):
    code = 'send("due", {"id": order["id"], "due": "1970-01-01" if again else order["due"]})'
    given = {"template": '{"id": "$id", "due": "2031-03-01"}'}
    run = run_handler(shared, code, [{"kind": "reset", "before": "publish"}], input=given)
    assert '"2031-03-01" in a clean run' in fails(run, "effects_match")


def test_a_call_with_no_id_is_searched_and_its_retry_has_a_cause(shared):
    faults = [{"kind": "lose_reply", "on": "hook POST /count"}]
    code = """
call("/prices")
try: call("/count", {})
except OSError: call("/count", {})
"""
    run = passes(run_handler(shared, CALL + code, faults, **HOOK))
    assert {"hook GET /prices", "hook POST /count"} <= {
        site.label for site in sites_of(run) if site.is_anonymous
    }
    assert (run.counts["duplicated"], "one at a time" in not_checked(run)) == (1, True)


def test_a_table_that_names_no_input_is_listed_as_not_checked(shared):
    database = {
        "db": {"kind": "postgres", "setup": write("schema.sql", "create table till as select 0 as total")}
    }
    code = """
import psycopg
with psycopg.connect(os.environ["DB"]) as db: db.execute("update till set total = total + 1")
"""
    run = passes(run_handler(shared, code, dependencies=database, env={"DB": "{db.url}"}))
    assert "what is written to db.till" in not_checked(run)


def test_neither_a_reply_nor_a_query_leaves_its_secret(shared):
    hook = {"hook": {"kind": "http", "replies": {"body": {"access_token": "k8Rr2VnZ4qLw9Tt"}}}}
    code = """
assert json.loads(call("/token"))["access_token"] == "k8Rr" + "2VnZ4qLw9Tt"
urllib.request.urlopen(os.environ["HOOK"] + f"/paid?id={order['id']}&sig=Zq81" + "mW4xB7cN2pLd", b"")
"""
    run = passes(run_handler(shared, CALL + code, dependencies=hook, env=HOOK["env"]))
    stored = b"".join(path.read_bytes() for path in run.folder.iterdir()) + str(run.rows("from run")).encode()
    assert (b"2VnZ4qLw9Tt" in stored, b"mW4xB7cN2pLd" in stored) == (False, False)


def test_poison_may_be_delivered_as_often_as_the_applications_own_limit_allows(run_service):
    arguments = {
        "x-queue-type": "quorum",
        "x-delivery-limit": 12,
        "x-dead-letter-exchange": "",
        "x-dead-letter-routing-key": "dead",
    }
    prepare = f"channel.queue_declare(INPUT, durable=True, arguments={arguments})"
    prepare += "; channel.queue_declare('dead', durable=True)"
    work = """if not body.startswith(b"{"): return channel.basic_reject(method.delivery_tag) or 1
    done(name)"""
    run = run_service([{"kind": "poison"}], worker(work, prepare=prepare), messages=2, **within("5s"))
    assert (run.verdict, run.counts["dead_lettered"]) == ("pass", 1), str(run)
