"""What an outbox adds to a service: a database, rows in place of messages, and relays."""

from importlib.resources import files
from pathlib import Path

from workbench.errors import InputError
from workbench.parts.commands import program
from workbench.parts.effects import QueryEffects
from workbench.parts.fleet import Fleet
from workbench.parts.system import Parts
from workbench.scenario.files import read_text
from workbench.scenario.model import Scenario
from workbench.scenario.outbox import DATABASE_VARIABLE, Outbox
from workbench.scenario.references import filled
from workbench.scenario.service import Service
from workbench.servers.postgres.part import DatabasePart
from workbench.servers.rabbitmq.part import BrokerPart
from workbench.servers.rabbitmq.topology import Route
from workbench.subjects.system.outbox.faults import VersionFault
from workbench.subjects.system.outbox.rows import Rows


def add_outbox(parts: Parts, scenario: Scenario, stored_service: Service, stored: Outbox) -> None:
    service, outbox = filled(stored_service, scenario), filled(stored, scenario)
    if service.producer or not service.command or service.output.database != DATABASE_VARIABLE:
        raise InputError(
            "an [outbox] needs a consumer whose effects service.output.sql finds in the run's database"
        )
    broker, consumers = parts.one(BrokerPart, "broker"), parts.one(Fleet, "service")
    relay = program(service, "outbox.relay", outbox.relay, stored.relay)
    # The reference's tables are made wherever one of its programs, or its statement, needs them.
    is_the_users = outbox.insert and not (relay.is_reference or consumers.is_model)
    setup = [] if is_the_users else [files("workbench.programs").joinpath("schema.sql").read_text()]
    setup += [read_text(Path(service.folder, outbox.setup))] if outbox.setup else []
    variables = [*filter(None, [DATABASE_VARIABLE, service.variables.database_url])]

    del parts["load"], parts["service"]  # They start after the database.
    database = parts.add(DatabasePart("database", outbox.postgres, setup, "outbox.setup", variables))
    query, stored_query = str(service.output.sql), str(stored_service.output.sql)
    parts.add(QueryEffects(service.folder, query, stored_query, lambda: database.database.admin_url))
    rows = parts.add(Rows(database, outbox, broker.names.input_key))
    relays = parts.add(Fleet("relay", "relay", relay, outbox.relays, [broker.name, database.name]))
    parts.add(consumers).servers.append(database.name)

    names = broker.names
    dead_letter_exchange = outbox.dead_letter_exchange or f"{names.input_exchange}.dlx"
    broker.topology.routes += [
        Route(names.input_queue, names.input_exchange, f"{names.input_key}.*", service.input.exchange_type),
        Route(names.dead_letter_queue, dead_letter_exchange, "#", "topic"),
    ]
    for fleet in (relays, consumers):
        fleet.variables |= {
            "WORKBENCH_EXCHANGE": names.input_exchange,
            "WORKBENCH_DEAD_LETTER_EXCHANGE": dead_letter_exchange,
            "WORKBENCH_LOCK_ID": str(outbox.lock_id),
        }
    if any(isinstance(fault, VersionFault) for fault in scenario.faults):
        rows.versions.is_watched = True
        broker.copied |= {broker.topology.tap(names.input_exchange), names.dead_letter_queue}
