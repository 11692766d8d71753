"""The commits that the wire reports, against what a real PostgreSQL has kept."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import pairwise
from random import Random

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from servers.tapping import ShortIds, tapped

from workbench.infra.ports import LOOPBACK
from workbench.servers.postgres.part import DatabasePart
from workbench.servers.postgres.wire import PostgresWire

SETUP = """
    create table done (id text unique deferrable initially deferred);
    create table inbox (id text primary key);
    create function apply(one text) returns void language sql as 'insert into done values (one)';
    create function has(one text) returns boolean stable language sql
        as 'select exists (select from done where id = one)';
    create procedure put(one text) language sql as 'insert into done values (one)';
"""
INSERT = "insert into done values (%s)"


def a_transaction(db):
    with db.transaction():
        db.execute(INSERT, ["e1"])
        db.execute("insert into done values ('e2')")


def a_rollback(db):
    db.execute("begin; insert into done values ('e1'); rollback")
    db.execute(INSERT, ["e2"])


def a_batch(db):
    db.cursor().executemany(INSERT, [["e1"], ["e2"], ["e3"]])
    db.execute("insert into done select unnest(%s::text[])", [["e4", "e5"]])


def a_prepared_statement(db):
    for name in ("e1", "e2", "e3"):
        db.execute(INSERT, [name], prepare=True)


def a_copy(db):
    with db.cursor().copy("copy done from stdin") as copy:
        copy.write("e1\ne2\n")


def functions(db):
    db.execute("select apply(%s)", ["e1"])
    db.execute("call put(%s)", ["e2"])
    db.execute(
        "with added (id) as (insert into done values (%s) returning id) select count(*) from added", ["e3"]
    )


def only_reads(db):
    db.execute("select has(%s), count(*), coalesce(max(id), '') from done where id in (%s)", ["e1", "e2"])
    db.execute("select 'insert' from done where id = %s for update", ["e3"])
    db.execute("update done set id = id where id = %s", ["e4"])


def a_commit_that_fails(db):
    with suppress(psycopg.errors.UniqueViolation):
        db.execute("begin; insert into done values ('e1'), ('e1')")
        db.execute("commit")
    with suppress(psycopg.errors.UniqueViolation):
        db.execute("insert into done values ('e2'), ('e2')")
    db.execute(INSERT, ["e3"])


def a_commit_that_cannot_be_serialized(db):
    with psycopg.connect(db.info.dsn, password=db.info.password, autocommit=True) as other:
        for one in (db, other):
            one.execute("begin isolation level serializable; select count(*) from done")
        db.execute(INSERT, ["e1"])
        other.execute(INSERT, ["e2"])
        other.execute("commit")
        with pytest.raises(psycopg.errors.SerializationFailure):
            db.execute("commit")


def an_error_in_a_transaction(db):
    db.execute("begin; insert into done values ('e1')")
    with suppress(psycopg.errors.DivisionByZero):
        db.execute("select 1 / 0")
    db.execute("commit")


def a_savepoint(db):
    with db.transaction():
        db.execute(INSERT, ["e1"])
        with suppress(psycopg.errors.DivisionByZero), db.transaction():
            db.execute("select 1 / 0")


def an_error_in_a_pipeline(db):
    with suppress(psycopg.errors.UniqueViolation):
        db.cursor().executemany("insert into inbox values (%s)", [["e1"], ["e1"], ["e2"]])
    db.execute(INSERT, ["e3"])


WORK = {
    a_transaction: "e1 e2",
    a_rollback: "e2",
    a_batch: "e1 e2 e3 e4 e5",
    a_prepared_statement: "e1 e2 e3",
    a_copy: "e1 e2",
    functions: "e1 e2 e3",
    only_reads: "",
    a_commit_that_fails: "e3",
    a_commit_that_cannot_be_serialized: "e2",
    an_error_in_a_transaction: "",
    a_savepoint: "e1",
    an_error_in_a_pipeline: "e3",
}


@pytest.fixture(scope="module")
def part(shared):
    part = DatabasePart("database", None, [SETUP], "setup", [])
    with part.provisioned(shared):
        yield part


def new_wire(part):
    return PostgresWire(ShortIds().find, part.read_only_names)


def perform(part, work, wire):
    with psycopg.connect(part.database.admin_url, autocommit=True) as admin:
        admin.execute("truncate done, inbox")
        with (
            tapped(partial(asyncio.open_connection, LOOPBACK, part.database.port), wire) as (port, steps),
            psycopg.connect(part.database.url(port), autocommit=True) as db,
        ):
            work(db)
        return steps, [name for (name,) in admin.execute("select id from done order by id")]


@pytest.mark.parametrize("work", WORK)
def test_a_commit_is_a_step_of_just_the_events_that_were_kept(part, work):
    steps, kept = perform(part, work, partial(new_wire, part))
    assert sorted(step.event_id for step in steps if step.kind == "commit") == kept == WORK[work].split()


def test_a_statement_is_kept_without_its_values(part):
    steps, _ = perform(
        part, lambda db: db.execute("select 'it''s e1', 42, $x$secret$x$ -- why"), partial(new_wire, part)
    )
    assert [(step.event_id, step.detail) for step in steps if step.kind == "statement"] == [
        ("e1", "select ?, ?, ?")
    ]


def test_steps_are_the_same_wherever_the_stream_is_split(part):
    heard = []

    class Recording(PostgresWire):
        def frames(self, direction, data):
            heard.append((direction, data))
            return super().frames(direction, data)

    def work(db):
        for one in (a_batch, a_commit_that_fails, only_reads, an_error_in_a_pipeline):
            one(db)
            db.execute("delete from done")

    whole, _ = perform(part, work, lambda: Recording(ShortIds().find, part.read_only_names))

    @settings(max_examples=30)
    @given(st.integers())
    def split_anywhere(seed):
        wire, frames, random = new_wire(part), [], Random(seed)
        for direction, stream in heard:
            for start, end in pairwise([0, *sorted(random.choices(range(len(stream)), k=3)), len(stream)]):
                frames += wire.frames(direction, stream[start:end])
        steps = [step for frame in frames for step in frame.steps]
        assert steps == [step for step in whole if step.kind not in ("connect", "disconnect")]
        assert sum(len(frame.data) for frame in frames) == sum(len(stream) for _, stream in heard)

    split_anywhere()
