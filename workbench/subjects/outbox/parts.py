"""What an outbox adds to a service: the database, its two proxies, and the relays."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg

from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.infra.brokers.base import LOOPBACK, Broker, Place
from workbench.infra.pgwire import Commits, Reads
from workbench.infra.postgres import Database, Postgres
from workbench.infra.proxy import Link, Proxy
from workbench.scenario.event import SEQUENCE_DIGITS, Event, HybridClock
from workbench.scenario.outbox import DATABASE_VARIABLE, REFERENCE_PENDING, Outbox
from workbench.scenario.service import Service
from workbench.subjects.outbox.rows import RowSender, Versions, transaction
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.replicas import Fleet


@dataclass(frozen=True)
class Store:
    server: Postgres
    database: Database
    outbox: Outbox
    setup: list[str]

    @property
    def pending_query(self) -> str | None:
        return self.outbox.pending or (None if self.outbox.insert else REFERENCE_PENDING)

    def prepare(self, service: Service) -> None:
        """Make the tables, and try each statement in a transaction that is rolled back."""
        event = Event(
            "trial", "trial", 0, HybridClock(0, 0), None, (), {"amount": 1, "operation": "order.placed"}
        )
        insert, _ = transaction(self.outbox.insert, event, str(service.input.routing_key), Versions(), 1)
        key = "setup"
        try:
            with psycopg.connect(self.database.admin_url, autocommit=True) as connection:
                for script in self.setup:
                    connection.execute(script.encode())
            with psycopg.connect(self.database.admin_url) as connection:
                key = "insert"
                connection.execute(insert.encode())
                key = "pending"
                if self.pending_query and not _count(connection, self.pending_query):
                    raise InputError(
                        "outbox.pending must count the rows that are not yet published; it missed a new one"
                    )
                connection.rollback()
        except psycopg.Error as error:
            raise InputError(f"outbox.{key}: {error}") from None

    def pending_rows(self) -> int | None:
        """As the superuser, from whom no policy hides a row. None if the database is away."""
        try:
            with psycopg.connect(self.database.admin_url, connect_timeout=5) as connection:
                return _count(connection, str(self.pending_query))
        except psycopg.OperationalError:
            return None


def _count(connection: psycopg.Connection[Any], query: str) -> int:
    rows = connection.execute(query.encode()).fetchall()
    if len(rows) != 1 or not isinstance(rows[0][0], int):
        raise InputError("outbox.pending must give one number, as `select count(*) from ...` does")
    return rows[0][0]


class OutboxParts(Parts):
    sender: RowSender

    def __init__(
        self,
        rig: Rig,
        service: Service,
        definitions: dict[str, Any],
        broker: Broker,
        place: Place,
        store: Store,
    ) -> None:
        super().__init__(rig, service, definitions, broker, place)
        self.store, outbox, database, names = store, store.outbox, store.database, self.topology
        rig.secrets.add(database.password, database.admin_password)
        self.effects_url = database.admin_url
        self.database_turn = asyncio.Lock()
        # A relay's publish is a step in the event's life, where a producer's is the attempt itself.
        self.flow.input_addresses.clear()
        self.ledger.refusals_are_intended = True
        self.sender = RowSender(rig, self.ledger, outbox, database.admin_url, names.input_key)
        self.relays = Fleet(
            rig,
            broker.reaper,
            service.model_copy(update={"command": outbox.relay, "replicas": outbox.relays}),
            self.numbers,
            "relay",
        )
        self.fleets.append(self.relays)
        # Apart, so that a fault knows whose connection is whose.
        self.relay_proxy, self.consumer_proxy = (
            self._database_proxy(lambda _: None),
            self._database_proxy(self.ledger.committed),
        )
        self.dead_letter_exchange = outbox.dead_letter_exchange or f"{names.input_exchange}.dlx"
        names.also_bind(
            names.input_queue, names.input_exchange, f"{names.input_key}.*", service.input.exchange_type
        )
        names.also_bind(names.dead_letter_queue, self.dead_letter_exchange, "#", "topic")
        if any(fault.kind.startswith("version_") for fault in rig.scenario.faults):
            self.sender.versions.is_watched = True
            self.observer.keep_copies(names.tap(names.input_exchange), names.dead_letter_queue)

    @property
    def database_proxies(self) -> list[Proxy[Commits]]:
        return [self.relay_proxy, self.consumer_proxy]

    def other_links_of_consumers(self) -> list[Link[Any]]:
        return self.consumer_proxy.links

    def hand_out_credentials(self) -> None:
        super().hand_out_credentials()
        shared = self.fleet.environment | {
            "WORKBENCH_EXCHANGE": self.topology.input_exchange,
            "WORKBENCH_DEAD_LETTER_EXCHANGE": self.dead_letter_exchange,
            "WORKBENCH_LOCK_ID": str(self.store.outbox.lock_id),
        }
        names = list(filter(None, [DATABASE_VARIABLE, self.service.variables.database_url]))
        for fleet, proxy in ((self.relays, self.relay_proxy), (self.fleet, self.consumer_proxy)):
            fleet.environment = shared | dict.fromkeys(names, self.store.database.url(proxy.port))

    def _database_proxy(self, committed: Any) -> Proxy[Commits]:
        nodes = "|".join(map(re.escape, self.rig.scenario.nodes))
        ids = re.compile(rf"(?:{nodes})-\d{{{SEQUENCE_DIGITS}}}".encode())
        proxy = Proxy(
            partial(asyncio.open_connection, LOOPBACK, self.store.database.port),
            lambda: Commits(ids, committed),
            lambda _link: None,
            lambda work: self.rig.spawn(work, "the database's proxy"),
            Reads,
        )
        # A fault that a message sets off stops all traffic, so that it strikes exactly there.
        proxy.flowing = self.proxy.flowing
        return proxy
