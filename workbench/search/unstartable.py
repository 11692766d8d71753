"""A stand-in for a subject that could not be set up, so that its member of a suite is stored as any other run."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, PlannedPhase, Session, Subject
from workbench.engine.witness import Witness
from workbench.explore.launch import Plan
from workbench.infra.shared import Shared
from workbench.scenario.event import Event


def as_unstartable(plan: Plan, cause: str) -> Plan:
    """The same plan, whose run ends at once as `not_started`, with this cause."""
    return replace(plan, subject=_Subject(plan.subject, cause))


class _Subject:
    def __init__(self, intended: Subject, cause: str) -> None:
        self._intended, self._cause = intended, cause
        self.is_model, self.description = intended.is_model, intended.description

    def why_unsupported(self, fault_kind: str) -> str | None:
        return self._intended.why_unsupported(fault_kind)

    def settings(self) -> Mapping[str, object]:
        return self._intended.settings()

    def provisioned(self, shared: Shared) -> AbstractContextManager[None]:
        return nullcontext()

    def session(self, rig: Rig) -> Session:
        return _Session(rig, self._cause)


@dataclass
class _Session:
    """It is also each of its own injections. With no start, none is ever made."""

    rig: Rig
    cause: str
    lingers = False

    async def start(self) -> None:
        self.rig.fail("not_started", self.cause)

    def offer(self, event: Event, is_repeat: bool) -> None: ...

    def sends_in_flight(self) -> int:
        return 0

    def injection(self, witness: Witness) -> Injection:
        return self

    async def inject(self) -> None: ...

    async def heal(self) -> None: ...

    def pending(self) -> dict[str, int]:
        return {}

    def shutdown_phases(self) -> list[PlannedPhase]:
        return []
