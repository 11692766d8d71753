"""A user's own service, in any language, on a real RabbitMQ behind the fault proxy."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from workbench.engine.rig import Rig
from workbench.engine.subject import Shared
from workbench.errors import InputError
from workbench.infra.rabbitmq import Account, BrokerError, LocalNode
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service, broker_version
from workbench.subjects.service.faults import INJECTIONS
from workbench.subjects.service.session import ServiceSession


class ServiceSubject:
    is_model = False

    def __init__(self, scenario: Scenario, service: Service) -> None:
        if scenario.pipeline or scenario.adapter or scenario.time_scale != 1:
            raise InputError(
                "a [service] runs as it is, in real time: leave out pipeline, adapter and time_scale"
            )
        if os.name != "posix":
            raise InputError("running a service needs Linux or macOS; on Windows, use WSL")
        self._scenario = scenario
        self._service = service
        self._command = [sys.executable if word == "{python}" else word for word in service.command]
        program, folder = self._command[0], Path(service.folder)
        if not folder.is_dir():
            raise InputError(f"service.folder: there is no folder {folder}")
        if not shutil.which(folder / program if os.sep in program else program):
            raise InputError(f"service.command: there is no program {program!r} that can be run")
        self._version = broker_version(scenario.broker)
        self._place: tuple[LocalNode, Account] | None = None

    @property
    def description(self) -> str:
        version = self._place[0].version if self._place else self._version
        return f"{self._service.replicas} x `{' '.join(self._service.command)}` on RabbitMQ {version}"

    def why_unsupported(self, fault_kind: str) -> str | None:
        return None if fault_kind in INJECTIONS else "it acts on an in-process pipeline, not on a [service]"

    def terms(self) -> Mapping[str, object]:
        contract = self._scenario.contract
        return {
            "subject": "service",
            "contract.duplicates": contract.duplicates,
            "contract.max_deliveries": contract.max_deliveries,
            "service.grace_ms": self._service.grace_ms,
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        node: LocalNode = shared.get(("rabbitmq", self._version), lambda: closing(LocalNode(self._version)))
        self._session: ServiceSession | None = None
        try:
            with node.account() as account:
                self._place = node, account
                try:
                    yield
                finally:
                    if self._session:  # Its thread may have been given up on.
                        self._session.kill_replicas()
        except BrokerError as error:
            raise InputError(str(error)) from None

    def session(self, rig: Rig) -> ServiceSession:
        assert self._place, "a session needs the subject to be provisioned"
        self._session = ServiceSession(rig, self._service, self._command, *self._place)
        return self._session
