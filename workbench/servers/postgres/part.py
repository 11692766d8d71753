"""PostgreSQL as a part of a system."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import psycopg

from workbench.errors import InputError
from workbench.infra.ports import LOOPBACK
from workbench.infra.shared import Shared
from workbench.parts.part import Server
from workbench.servers.postgres.server import Postgres, shared_postgres
from workbench.servers.postgres.wire import PostgresWire

# What may stand before a bracket and write nothing.
_READ_ONLY_NAMES = """
    select lower(proname) from pg_proc where provolatile <> 'v' or pronamespace = 'pg_catalog'::regnamespace
    union select typname from pg_type
    union select word from pg_get_keywords()
"""


class DatabasePart(Server):
    """A fresh database on a private server."""

    reply = "commit"

    def __init__(
        self, name: str, version: str | None, setup: Sequence[str], setup_key: str, variables: Sequence[str]
    ) -> None:
        """The set-up is SQL, which the superuser runs. Each of the variables gets the database's URL."""
        super().__init__(name)
        self._version, self._setup, self._setup_key, self._variables = version, setup, setup_key, variables
        self._server: Postgres | None = None

    @property
    def description(self) -> str:
        return self._server.description if self._server else "PostgreSQL"

    @property
    def server(self) -> Postgres:
        assert self._server
        return self._server

    def settings(self) -> Mapping[str, object]:
        return {f"part.{self.name}": "postgres"}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._server = shared_postgres(shared, self._version)
        with self._server.database() as self.database:
            try:
                with psycopg.connect(self.database.admin_url, autocommit=True) as connection:
                    for script in self._setup:
                        connection.execute(script.encode())
            except psycopg.Error as error:
                raise InputError(f"{self._setup_key}: {error}") from None
            self._learn_read_only_names()
            yield

    def _learn_read_only_names(self) -> None:
        with psycopg.connect(self.database.admin_url) as connection:
            self.read_only_names = {name for (name,) in connection.execute(_READ_ONLY_NAMES)}

    async def start(self) -> None:
        self.system.rig.secrets.add(self.database.password, self.database.admin_password)

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(LOOPBACK, self.database.port)

    def wire(self) -> PostgresWire:
        return PostgresWire(self.system.ids.find, self.read_only_names)

    def address(self, port: int) -> dict[str, str]:
        return self.database.address(port)

    def variables(self, port: int, client: str) -> dict[str, str]:
        return dict.fromkeys(self._variables, self.database.url(port))
