"""The tables of evidence, and all that SQL makes of them. A stored run is always read with today's SQL."""

import hashlib
import re
from functools import cache
from pathlib import Path

from workbench.evidence.database import Connection, connect, literal, scripts
from workbench.evidence.records import Outcome, Point, Route
from workbench.scenario.event import NODE_SLOTS, OPERATIONS

ENUMS = {
    "point": [point.name for point in Point],
    "route": [route.name for route in Route],
    "outcome": [outcome.name for outcome in Outcome],
    "operation": list(OPERATIONS),
}
# A pipeline's can hold fifty million events, and nothing in them is worked out afterwards.
_LARGE_TABLES = ("raw.events", "raw.attempts", "raw.outcomes", "raw.sightings")
_APPLIES = re.compile(r"-- applies: (.+)")
_WORKING_TABLES = ("taken", "expected", "outputs", "egress", "parkings")
_TABLES = """
    select if(schema_name = 'raw', 'raw.', '') || table_name from duckdb_tables() where database_name = ?
"""


def create_tables(connection: Connection) -> None:
    for name, labels in ENUMS.items():
        connection.execute(f"create type {name} as enum ({', '.join(map(literal, labels))})")
    connection.execute(*scripts("evidence/tables.sql"))


def interpret(connection: Connection) -> None:
    """Add the views, and work out what follows from a system's steps. Call this once the tables are full."""
    nodes = connection.execute("select node_id from raw.nodes order by node_index").fetchall()
    listed = ", ".join(literal(node) for (node,) in nodes)
    connection.execute(
        f"create macro node_of(key) as ([{listed}]::text[])[if(key >= 0, key % {NODE_SLOTS} + 1, null)]"
    )
    connection.execute(*scripts("evidence/views.sql"))
    [(version, is_system)] = connection.execute(
        "select max(format_version), setting('subject') = 'service' from run"
    ).fetchall()
    if version == 1:
        connection.execute(*scripts("evidence/from_format_1.sql"))
    if is_system and version > 1:
        for text in _interpreters():
            if not (condition := _APPLIES.match(text)) or connection.execute(
                f"select {condition[1]}"
            ).fetchone() == (True,):
                connection.execute(text)
        connection.execute("; ".join(f"drop table temp.{name}" for name in _WORKING_TABLES))
    connection.execute(
        f"delete from raw.interpretation; insert into raw.interpretation values ('{_digest()}')"
    )


def is_current(connection: Connection) -> bool:
    """Whether today's SQL made this database."""
    tables = connection.execute(_TABLES, ["evidence"]).fetchall()
    return ("raw.interpretation",) in tables and connection.execute("from raw.interpretation").fetchall() == [
        (_digest(),)
    ]


def reinterpreted(path: Path) -> Connection:
    """What the file recorded, in today's tables and under today's views. The file itself never changes."""
    connection = connect()
    create_tables(connection)
    connection.execute(f"attach {literal(path.absolute())} as stored (type duckdb, read_only)")
    is_system = connection.execute(
        "from stored.settings where name = 'subject' and value = 'service'"
    ).fetchall()
    stored, known = (set(connection.execute(_TABLES, [name]).fetchall()) for name in ("stored", "evidence"))
    for (table,) in stored & known:
        if table in _LARGE_TABLES and not is_system:
            connection.execute(f"drop table {table}; create view {table} as from stored.{table}")
        else:
            connection.execute(f"insert into {table} by name from stored.{table}")
    interpret(connection)
    return connection


def _interpreters() -> list[str]:
    return scripts("evidence/interpret/*.sql", "servers/*/interpret.sql")


@cache
def _digest() -> str:
    return hashlib.sha256("".join([*scripts("evidence/*.sql"), *_interpreters()]).encode()).hexdigest()
