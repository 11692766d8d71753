"""An application's own database."""

from pathlib import Path

import pytest
from support import column, write
from systems.handlers import expected, fails, not_checked, passes, run_handler

from workbench.errors import InputError

SCHEMA = """
create table charges (serial serial, id text, n integer, at timestamptz default now());
create table payment_attempts (id text);
create table till (total integer);
insert into till values (0);
"""
# By protocol, how a connection is opened. A client that fills in the values itself sends simple queries.
OPTIONS = {
    "simple": "cursor_factory=psycopg.ClientCursor",
    "extended": "prepare_threshold=None",
    "prepared": "prepare_threshold=0",
    "pipelined": "prepare_threshold=None",
}
CHARGE = """
import contextlib, psycopg
global db
if 'db' not in globals() or db.closed:
    db = psycopg.connect(os.environ['DB'], autocommit=True, {options})
try:
    with {around}, db.transaction():
        db.execute('update till set total = total + %(n)s::integer where {unless}', order)
        db.execute('insert into charges (id, n) select %(id)s::text, %(n)s::integer where {unless}', order)
except {swallowed}:
    pass
"""
ONCE = "not exists (select from charges where id = %(id)s)"
STATEMENT = {"kind": "database_error", "on": "db insert*"}
COMMIT = {"kind": "database_error", "on": "db COMMIT"}


def run_charges(
    shared, faults=(), protocol="extended", unless=ONCE, swallowed="()", db=None, more="", **keys
):
    write("schema.sql", SCHEMA)
    around = "db.pipeline()" if protocol == "pipelined" else "contextlib.nullcontext()"
    code = CHARGE.format(options=OPTIONS[protocol], around=around, unless=unless, swallowed=swallowed) + more
    db = {"kind": "postgres", "setup": "schema.sql", "state": "select total from till", **(db or {})}
    return run_handler(shared, code, faults, {"db": db}, {"DB": "{db.url}"}, **keys)


def errors(run):
    return column(run, "select left(detail, 5) from steps where step = 'error' order by position")


@pytest.mark.long
@pytest.mark.parametrize("protocol", OPTIONS)
def test_a_failed_statement_and_a_failed_commit_leave_the_connection_usable(shared, protocol):
    run = passes(run_charges(shared, [STATEMENT, COMMIT, {"kind": "database_error"}], protocol))
    assert errors(run) == ["40001"] * 3
    assert column(run, "select count(*) from raw.links where server = 'db'") == [1]
    assert (run.folder / "service-1.log").read_text().count("errors.SerializationFailure") >= 3
    assert column(run, "select result from states") == ["[[36]]"]


@pytest.mark.long
@pytest.mark.parametrize(("protocol", "fault"), [("simple", STATEMENT), ("extended", COMMIT)])
def test_a_swallowed_error_loses_the_row(shared, protocol, fault):
    run = run_charges(shared, [fault], protocol, swallowed="psycopg.Error", within="3s")
    assert "row db.charges" in fails(run, "no_loss", "state_matches")


@pytest.mark.long
def test_a_careful_service_survives_the_network_and_a_restart(shared):
    faults = [
        {"kind": "lose_reply"},
        {"kind": "reset", "target": "db", "after": "statement"},
        {"kind": "latency", "target": "db", "delay": "20ms", "for": "500ms", "before": "statement"},
        {"kind": "database_restart", "target": "db", "for": "100ms", "after": "statement"},
    ]
    run = passes(run_charges(shared, faults, within="30s"))
    assert expected(run) == {"row db.charges": {"at": "(time)", "id": "$id", "n": 1}}
    assert "serial" in not_checked(run)


@pytest.mark.long
def test_a_commit_whose_reply_is_lost_shows_a_double_charge(shared):
    run = run_charges(shared, [{"kind": "lose_reply"}], unless="%(id)s::text is not null", within="3s")
    found = fails(run, "effects_match", "state_matches")
    assert "`row db.charges` 2 times" in found and "gives [[11]], and [[10]] in a clean run" in found


@pytest.mark.long
def test_a_second_canary_does_not_make_clean_runs_disagree_on_the_state(shared):
    more = """if not os.path.exists('rejected'):
    open('rejected', 'x').close()
    channel.basic_reject(delivery.delivery_tag, requeue=False)
    channel.connection.close()
    raise pika.exceptions.AMQPError
"""
    assert passes(run_charges(shared, more=more)).checks["state_matches"].status == "held"


ATTEMPT = "db.execute('insert into payment_attempts values (%(id)s)', order)"


def test_a_table_of_attempts_is_listed_as_not_checked(shared):
    run = passes(run_charges(shared, more=ATTEMPT))
    assert list(expected(run)) == ["row db.charges"] and "row db.payment_attempts" in not_checked(run)


def test_a_command_sets_it_up_and_stated_rows_are_counted(shared):
    script = "import os, psycopg; psycopg.connect(os.environ['DB'], autocommit=True).execute(open('schema.sql').read())"
    db = {"setup": ["{python}", "-c", script], "state": []}
    run = passes(
        run_charges(shared, db=db, more=ATTEMPT, expect=["row db.charges", "row db.payment_attempts"])
    )
    assert run.checks["effects_match"].examined == 4


@pytest.mark.parametrize(
    ("db", "message"),
    [
        ({"setup": "wrong.sql"}, r"dependencies.db.setup: syntax error"),
        ({"setup": "absent.sql"}, r"absent.sql"),
        ({"setup": ["no-such-tool"]}, r"dependencies.db.setup: there is no program"),
        ({"setup": ["sh", "-c", "echo no head at $DB; exit 3"]}, r"(?s)status 3.*no head at postgres"),
        ({"setup": ["sh", "{dv.url}"]}, r"\{dv.url\}"),
        ({"state": "select totl from till"}, r'dependencies.db.state: column "totl"'),
        ({"state": "delete from till"}, r"dependencies.db.state: .*read-only"),
        ({"state": "set work_mem = 100"}, r"dependencies.db.state: "),
        ({"state": "select random()"}, r"two clean runs disagree on `select random\(\)`"),
    ],
)
def test_a_bad_setting_gives_one_message(shared, db, message):
    write("wrong.sql", "create tabel x ()")
    with pytest.raises(InputError, match=message):
        run_charges(shared, db=db)
    assert "random" in message or not list(Path("runs").glob("*/"))
