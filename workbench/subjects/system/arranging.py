"""Which parts a scenario's `[service]` stands for."""

from pathlib import Path

import workbench.parts
from workbench.parts.commands import program
from workbench.parts.effects import FileEffects, QueryEffects, database_url
from workbench.parts.fleet import Fleet
from workbench.parts.producer import Producer
from workbench.parts.system import Parts
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled
from workbench.scenario.service import Service
from workbench.servers.rabbitmq.capture import Capture
from workbench.servers.rabbitmq.load import Publisher
from workbench.servers.rabbitmq.part import BrokerPart

_PRODUCER_HOST = ("{python}", str(Path(workbench.parts.__file__).with_name("producer_host.py")))


def arrange_service(scenario: Scenario, stored: Service) -> Parts:
    parts, service = Parts(), filled(stored, scenario)
    broker, output = parts.add(BrokerPart("broker", scenario, service)), service.output
    if service.is_captured:
        parts.add(Capture(service))
    if output.file:
        parts.add(FileEffects(service.folder, output.file, output.id))
    elif output.sql and not scenario.outbox:
        url = database_url(str(output.database))
        parts.add(QueryEffects(service.folder, output.sql, str(stored.output.sql), lambda: url))
    if service.producer:
        host = program(service, "service.python", _PRODUCER_HOST, _PRODUCER_HOST)
        fleet = parts.add(Fleet("producer", "producer", host, 0, [broker.name]))
        parts.add(Producer(fleet, service.producer, scenario.contract.publish_within_ms))
    else:
        parts.add(Publisher(broker, service.input))
    if service.command:
        own = program(service, "service.command", service.command, stored.command)
        parts.add(Fleet("service", "service", own, service.replicas, [broker.name]))
    return parts
