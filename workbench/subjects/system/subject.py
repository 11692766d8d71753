"""The recipe for a system."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.faults.base import SystemFault
from workbench.infra.shared import Shared
from workbench.parts.fleet import Fleet
from workbench.parts.ids import canary_id
from workbench.parts.part import Server
from workbench.parts.system import Parts, System
from workbench.scenario.faults import fault_kinds
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service, choose_broker
from workbench.subjects.system.arranging import arrange_service
from workbench.subjects.system.session import SystemSession


class SystemSubject:
    """A service, then its outbox if it has one, then whatever `rearrange` makes of those parts."""

    def __init__(
        self, scenario: Scenario, service: Service, rearrange: Callable[[Parts], None] = lambda parts: None
    ) -> None:
        if scenario.pipeline or scenario.adapter or scenario.stack or scenario.time_scale != 1:
            raise InputError(
                "a [service] runs as it is, in real time: leave out pipeline, adapter, stack and time_scale"
            )
        if os.name != "posix":
            raise InputError("running a service needs Linux or macOS; on Windows, use WSL")
        if choose_broker(scenario.broker, False).kind == "env" and (scenario.drill or scenario.outbox):
            raise InputError(
                "this changes the broker, so it runs only on one that the workbench starts, not env:NAME"
            )
        if not scenario.outbox and any(
            getattr(fault, "after", None) == "commit" for fault in scenario.faults
        ):
            raise InputError('after = "commit" needs an [outbox], whose database the workbench can watch')
        self._scenario, self._service, self._rearrange = scenario, service, rearrange
        self._parts = self._arrange()

    @property
    def is_model(self) -> bool:
        return any(part.is_model for part in self._parts.values())

    @property
    def description(self) -> str:
        running = [part.description for part in self._parts.values() if not isinstance(part, Server)]
        *first, last = [*filter(None, running)] or ["no service, only the broker,"]
        listed = f"{', '.join(first)}{',' * (len(first) > 1)} and {last}" if first else last
        return f"{listed} on {self._parts['broker'].description}"

    def why_unsupported(self, fault_kind: str) -> str | None:
        fault = fault_kinds()[fault_kind]
        if not issubclass(fault, SystemFault):
            return "it acts on an in-process pipeline, not on a [service]"
        drill = self._scenario.drill
        refusal = drill and drill.why_unsupported(fault_kind)
        return refusal or fault.why_unsupported(self._scenario, self._service)

    def settings(self) -> Mapping[str, object]:
        contract = self._scenario.contract
        return {
            "subject": "service",
            "canary": canary_id(self._scenario),
            "contract.duplicates": contract.duplicates,
            "contract.max_deliveries": contract.max_deliveries,
            "contract.ordered": contract.ordered or None,
            "service.grace_ms": self._service.grace_ms,
            **{name: value for part in self._parts.values() for name, value in part.settings().items()},
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._parts = self._arrange()  # Parts hold the state of one run.
        with ExitStack() as stack:
            # Processes come last, so that they are gone before their servers are.
            for part in sorted(self._parts.values(), key=lambda part: isinstance(part, Fleet)):
                stack.enter_context(part.provisioned(shared))
            yield

    def session(self, rig: Rig) -> SystemSession:
        return SystemSession(System(rig, self._parts), self._service, self.settings())

    def _arrange(self) -> Parts:
        parts = arrange_service(self._scenario, self._service)
        if self._scenario.outbox:
            from workbench.subjects.system.outbox.arranging import add_outbox

            add_outbox(parts, self._scenario, self._service, self._scenario.outbox)
        self._rearrange(parts)
        return parts
