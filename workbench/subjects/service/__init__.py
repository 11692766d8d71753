"""A user's own service or producer, in any language, on a real RabbitMQ behind the fault proxy."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.contracts.pacts import read_pact
from workbench.contracts.verifying import require_usable
from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.infra.brokers import shared_broker
from workbench.infra.brokers.base import Broker, BrokerError, Place
from workbench.infra.shared import Shared
from workbench.scenario.faults import FAULT_KINDS, ServiceFault
from workbench.scenario.files import read_json
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled
from workbench.scenario.service import REFERENCE, Service, choose_broker
from workbench.scenario.validation import choose
from workbench.subjects.service.effects import database_url
from workbench.subjects.service.faults import injections_of
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.session import ServiceSession

_PROGRAMS = ("worker", "relay", "inbox")


def describe_command(command: Sequence[str]) -> str:
    if command[0] == REFERENCE:
        return f"the reference {' '.join(command[1:])} (model)"
    return f"`{' '.join(command).replace('{python}', 'python')}`"


class ServiceSubject:
    _injections = ServiceSession.injections

    def __init__(self, scenario: Scenario, service: Service) -> None:
        if scenario.pipeline or scenario.adapter or scenario.stack or scenario.time_scale != 1:
            raise InputError(
                "a [service] runs as it is, in real time: leave out pipeline, adapter, stack and time_scale"
            )
        if os.name != "posix":
            raise InputError("running a service needs Linux or macOS; on Windows, use WSL")
        self._scenario, self._service = scenario, service
        self._choice = choose_broker(
            scenario.broker, any(fault.needs_a_cluster for fault in injections_of(scenario))
        )
        if self._choice.kind == "env" and (scenario.drill or scenario.outbox):
            raise InputError(
                "this changes the broker, so it runs only on one that the workbench starts, not env:NAME"
            )
        for fault in scenario.faults:
            if getattr(fault, "after", None) == "commit" and not scenario.outbox:
                raise InputError('after = "commit" needs an [outbox], whose database the workbench can watch')
        if self._choice.kind == "env" and service.names_its_topology:
            raise InputError(
                "on your own broker a run works only in names that it creates; name no queue or exchange"
            )
        self._python = self._find(service.python or sys.executable, "service.python")
        self._command = self._resolve(filled(service, scenario).command, "service.command")
        self.is_model = service.command[:1] == (REFERENCE,)
        self._definitions = self._read_definitions()
        if service.is_captured and not (service.command or service.producer):
            raise InputError("service.pacts and service.capture need a service.command or a service.producer")
        self._pacts = [read_pact(Path(service.folder, name)) for name in dict.fromkeys(service.pacts)]
        require_usable(self._pacts)
        if not scenario.outbox:
            database_url(service)
        self._whereabouts: tuple[Broker, Place] | None = None
        self._session: ServiceSession | None = None

    @property
    def description(self) -> str:
        service = self._service
        parts = [f"the producer `{service.producer}`"] if service.producer else []
        parts += [f"{service.replicas} x {describe_command(service.command)}"] if service.command else []
        broker = self._whereabouts[0].description if self._whereabouts else "RabbitMQ"
        return f"{' and '.join(parts) or 'no service, only the broker,'} on {broker}"

    def why_unsupported(self, fault_kind: str) -> str | None:
        service, fault = self._service, self._injections.get(fault_kind)
        if not fault:
            if issubclass(FAULT_KINDS[fault_kind], ServiceFault):
                return (
                    "it belongs to the migration drill" if fault_kind == "migrate" else "it needs an [outbox]"
                )
            return "it acts on an in-process pipeline, not on a [service]"
        if fault.needs_the_sender and self._scenario.outbox:
            return "the relay publishes the load, not the workbench"
        if fault.needs_a_command and not service.command:
            return "it needs a service.command"
        if not (service.command or service.producer or fault.needs_no_subject):
            return "it needs a service.command or a service.producer"
        if reason := fault.why_unsupported(self._scenario, service):
            return reason
        if fault.controls_the_broker and self._choice.kind == "env":
            return "it would touch other traffic on your broker"
        if fault.needs_a_cluster and self._choice.kind == "docker":
            return "it needs the three nodes of `--broker local`"
        return None

    def terms(self) -> Mapping[str, object]:
        contract, service = self._scenario.contract, self._service
        return {
            "subject": "service",
            "contract.duplicates": contract.duplicates,
            "contract.max_deliveries": contract.max_deliveries,
            "contract.ordered": contract.ordered or None,
            "contract.publish_within_ms": contract.publish_within_ms if service.producer else None,
            "service.capture": service.is_captured or None,
            "service.pacts": ", ".join(service.pacts) or None,
            "service.grace_ms": service.grace_ms,
            "service.effect": "file" if service.output.file else "sql" if service.output.sql else "message",
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        try:
            broker = shared_broker(shared, self._choice)
            with broker.place(self._service.input.queue_type) as place:
                self._whereabouts = broker, place
                try:
                    yield
                finally:
                    if self._session:  # Its thread may have been given up on.
                        self._session.kill_replicas()
        except BrokerError as error:
            raise InputError(str(error)) from None

    def session(self, rig: Rig) -> ServiceSession:
        resolved = {"command": tuple(self._command), "python": self._python}
        service = filled(self._service, self._scenario).model_copy(update=resolved)
        self._session = self._make_session(rig, service)
        self._session.pacts = self._pacts
        return self._session

    def _make_session(self, rig: Rig, service: Service) -> ServiceSession:
        assert self._whereabouts, "a session needs the subject to be provisioned"
        return ServiceSession(Parts(rig, service, self._definitions, *self._whereabouts))

    def _resolve(self, command: Sequence[str], key: str) -> tuple[str, ...]:
        if command and command[0] == REFERENCE:
            program = choose("reference program", "".join(command[1:2]), _PROGRAMS)
            return (sys.executable, "-P", "-m", f"workbench.programs.{program}", *command[2:])
        words = tuple(self._python if word == "{python}" else word for word in command)
        if words:
            self._find(words[0], key)
        return words

    def _find(self, program: str, key: str) -> str:
        folder = Path(self._service.folder)
        if not folder.is_dir():
            raise InputError(f"service.folder: there is no folder {folder}")
        if not (found := shutil.which(folder / program if os.sep in program else program)):
            raise InputError(f"{key}: there is no program {program!r} that can be run")
        return os.fspath(found)

    def _read_definitions(self) -> dict[str, Any]:
        """Only the topology. Users and their password hashes stay in the file."""
        if not self._service.definitions:
            return {}
        given = read_json(path := Path(self._service.folder, self._service.definitions))
        sections = {name: given.get(name, []) for name in ("exchanges", "queues", "bindings", "policies")}
        for name, entries in sections.items():
            if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
                raise InputError(f"{path}: `{name}` must be a list of objects")
        return sections
