"""The recipe for a system."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache

from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.faults.base import SystemFault
from workbench.infra.shared import Shared
from workbench.parts.expectations import Briefing
from workbench.parts.fleet import Fleet, fixed_port
from workbench.parts.ids import Ids
from workbench.parts.part import Server
from workbench.parts.placeholders import with_addresses
from workbench.parts.samples import Samples
from workbench.parts.system import Parts, System
from workbench.scenario.faults import fault_kinds
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled
from workbench.scenario.service import MAX_DELIVERIES, RECOVER_WITHIN_MS, Service, choose_broker
from workbench.subjects.system.arranging import arrange
from workbench.subjects.system.session import SystemSession


class SystemSubject:
    """Services and their dependencies, or an outbox, and then whatever `rearrange` makes of those parts."""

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
        self._scenario, self._service, self._rearrange = scenario, service, rearrange
        self.briefing = Briefing()
        self.samples = Samples(filled(service, scenario))
        self._parts = self._arrange()
        for fault in scenario.faults:
            if isinstance(fault, SystemFault) and not self.why_unsupported(fault.kind):
                fault.check_against(self._parts, service)

    @property
    def needs_a_lesson(self) -> bool:
        """Whether clean runs must come first."""
        has_state = any(getattr(one, "state", ()) for one in (self._scenario.dependencies or {}).values())
        return bool(self._service.effects or has_state) and not (
            self.briefing.lesson or self.briefing.clean_run
        )

    @property
    def is_model(self) -> bool:
        return any(part.is_model for part in self._parts.values())

    @property
    def description(self) -> str:
        running = [part.description for part in self._parts.values() if not isinstance(part, Server)]
        *first, last = [*filter(None, running)] or ["no service, only the broker,"]
        listed = f"{', '.join(first)}{',' * (len(first) > 1)} and {last}" if first else last
        servers = [self._parts[name].description for name in ("broker", *(self._scenario.dependencies or ()))]
        return f"{listed} on {', with '.join(servers[:2])}{''.join(f' and {one}' for one in servers[2:])}"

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
            "canary": Ids(self._scenario).canaries[0],
            "contract.duplicates": contract.duplicates
            or ("never" if self._service.output.sql else "after_faults"),
            "contract.repeated_rows": contract.duplicates or "never",
            "contract.crashes": contract.crashes,
            "contract.recover_within_is_stated": bool(contract.recover_within_ms),
            "contract.recover_within_ms": contract.recover_within_ms or RECOVER_WITHIN_MS,
            "contract.max_deliveries": contract.max_deliveries or MAX_DELIVERIES,
            "contract.ordered": contract.ordered or None,
            "service.grace_ms": self._service.grace_ms,
            **{name: value for part in self._parts.values() for name, value in part.settings().items()},
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._parts, self._shared = self._arrange(), shared  # Parts hold the state of one run.
        with ExitStack() as stack:
            # Processes come last, so that they are gone before their servers are.
            for part in sorted(self._parts.values(), key=lambda part: isinstance(part, Fleet)):
                stack.enter_context(part.provisioned(shared))
            yield

    def session(self, rig: Rig) -> SystemSession:
        ids = Ids(self._scenario, not self._service.has_one_output, self.samples.has_numbers)
        self.samples.bind(
            ids, cache(lambda text: with_addresses(text, self._address_for_inputs, self._service.name))
        )
        return SystemSession(
            System(rig, self._parts, ids, self.samples, self.briefing), self._service, self.settings()
        )

    def _address_for_inputs(self, name: str) -> Mapping[str, str]:
        part = self._parts.get(name)
        if isinstance(part, Server):
            return part.address(fixed_port(self._shared, name, 0, name).port)
        return part.address() if isinstance(part, Fleet) else {}

    def _arrange(self) -> Parts:
        parts = arrange(self._scenario, self._service, self.samples, self.briefing)
        if self._scenario.outbox:
            from workbench.subjects.system.outbox.arranging import add_outbox

            add_outbox(parts, self._scenario, self._service, self._scenario.outbox)
        self._rearrange(parts)
        return parts
