"""libpq's variables are for the user's own server, and never reach the private one."""

import os
import subprocess
import sys

import psycopg
import pytest
from psycopg import pq

from workbench.servers.postgres.server import shared_postgres

# Each of these alone fails a connection to the private server, or a write on it.
FOR_ANOTHER_SERVER = {
    "PGSSLMODE": "require",
    "PGREQUIRESSL": "1",
    "PGSSLNEGOTIATION": "direct",
    "PGGSSENCMODE": "require",
    "PGCHANNELBINDING": "require",
    "PGREQUIREAUTH": "gss",
    "PGSERVICE": "production",
    "PGHOSTADDR": "no address",
    "PGTARGETSESSIONATTRS": "standby",
    "PGOPTIONS": "-c default_transaction_read_only=on",
    "PGTZ": "Nowhere/At_All",
    "PGDATESTYLE": "sundial",
    "PGGEQO": "perhaps",
}
WRITE = "import psycopg, sys; psycopg.connect(sys.argv[1]).execute('create table t ()')"


def test_they_are_hidden_from_this_process_and_its_children_while_a_database_is_in_use(shared, monkeypatch):
    known_to_libpq = [option.envvar.decode() for option in pq.Conninfo.get_defaults() if option.envvar]
    given = dict.fromkeys(known_to_libpq, "nonsense") | FOR_ANOTHER_SERVER
    for name, value in (given | {"PGMQ_QUEUE": "the application's"}).items():
        monkeypatch.setenv(name, value)
    server = shared_postgres(shared, None)
    server.start()
    with server.database() as database:
        assert (given.keys() & os.environ.keys(), "PGMQ_QUEUE" in os.environ) == (set(), True)
        subprocess.run([sys.executable, "-c", WRITE, database.url()], check=True)
    assert given.items() <= os.environ.items()


def test_any_other_connection_honours_them(shared, monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "require")
    with shared_postgres(shared, None).database() as database:
        url = database.url()
    with pytest.raises(psycopg.OperationalError, match="SSL was required"):
        psycopg.connect(url)
