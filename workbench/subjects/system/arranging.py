"""Which parts a scenario's services and dependencies stand for."""

from pathlib import Path

import workbench.parts
from workbench.parts.commands import program
from workbench.parts.effects import FileEffects, QueryEffects, database_url
from workbench.parts.expectations import Briefing
from workbench.parts.fleet import Fleet
from workbench.parts.part import Server
from workbench.parts.placeholders import parts_named
from workbench.parts.producer import Producer
from workbench.parts.samples import Samples
from workbench.parts.system import Parts
from workbench.parts.watcher import Watcher
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled
from workbench.scenario.service import Service, key_of
from workbench.servers.http.load import Requester
from workbench.servers.rabbitmq.capture import Capture
from workbench.servers.rabbitmq.load import Publisher
from workbench.servers.rabbitmq.part import BrokerPart

_PRODUCER_HOST = ("{python}", str(Path(workbench.parts.__file__).with_name("producer_host.py")))


def arrange(scenario: Scenario, stored: Service, samples: Samples, briefing: Briefing) -> Parts:
    parts, service = Parts(), filled(stored, scenario)
    broker, output = parts.add(BrokerPart("broker", scenario, service)), service.output
    for name, dependency in (scenario.dependencies or {}).items():
        parts.add(filled(dependency, scenario).part(name, scenario))
    if not service.has_one_output:
        parts.add(Watcher(service, briefing))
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
        fleet.variables = dict(service.env)
        parts.add(Producer(fleet, service.producer, scenario.contract.publish_within_ms))
    else:
        parts.add(Requester(service.input) if service.input.url else Publisher(broker, service.input))
    for one in scenario.all_services.values():
        if one.command or one is not stored:
            parts.add(_fleet(one, scenario, [server.name for server in parts.of(Server)]))
    _give_ports(parts, service, samples)
    return parts


def _fleet(stored: Service, scenario: Scenario, servers: list[str]) -> Fleet:
    service, key = filled(stored, scenario), stored.key
    own = program(service, f"{key}.command", service.command, stored.command)
    fleet = Fleet(service.name, "service", own, service.replicas, servers)
    fleet.variables = dict(service.env)
    ports = [("broker", service.listen, f"{key}.listen")]
    for name, dependency in (scenario.dependencies or {}).items():
        ports.append((name, getattr(dependency, "listen", None), f"dependencies.{name}.listen"))
    fleet.fixed_ports = [(server, port, named_by) for server, port, named_by in ports if port]
    return fleet


def _give_ports(parts: Parts, service: Service, samples: Samples) -> None:
    """A service gets one if a placeholder asks for it. A server that an input names is at one for all services."""
    fleets = [fleet for fleet in parts.of(Fleet) if fleet.role == "service"]
    known = {server.name: server.fields for server in parts.of(Server)} | {
        fleet.name: Fleet.fields for fleet in fleets
    }
    in_inputs = parts_named(samples.texts, f"{service.key}.input", known, service.name)
    in_inputs |= parts_named(samples.real_texts, f"{service.key}.input.samples", known, service.name, ["url"])
    named = set(in_inputs)
    for fleet in fleets:
        key = key_of(fleet.name)
        named |= parts_named(fleet.program.command, f"{key}.command", known, fleet.name)
        for name, value in fleet.variables.items():
            named |= parts_named([value], f"{key}.env.{name}", known, fleet.name)
        fleet.fixed_ports += [(name, 0, name) for name in in_inputs if isinstance(parts[name], Server)]
    for fleet in fleets:
        if fleet.name in named:
            fleet.give_a_port()
