"""What the runner asks of a system under test."""

from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from workbench.engine.rig import Rig
from workbench.engine.witness import Witness
from workbench.infra.shared import Shared
from workbench.scenario.event import Event


async def _nothing() -> None:
    """The work of a phase that only marks a barrier."""


@dataclass(frozen=True)
class PlannedPhase:
    """One phase of shutdown. `unfinished` counts the work that this phase has to finish."""

    name: str
    work: Callable[[], Coroutine[Any, Any, None]] = _nothing
    unfinished: Callable[[], int] = lambda: 0


class Injection(Protocol):
    """One window of one fault. It tells its witness what it sees."""

    async def inject(self) -> None: ...

    async def heal(self) -> None: ...


class Session(Protocol):
    """A subject, live for one run. Making one runs none of the user's code; `start` does."""

    @property
    def lingers(self) -> bool:
        """Whether its code can still call back after shutdown, so that the watch must go on a little."""

    async def start(self) -> None: ...

    def offer(self, event: Event, is_repeat: bool) -> None:
        """Record an attempt and begin to send it, without waiting for the outcome."""

    def sends_in_flight(self) -> int:
        """The sends that have no outcome yet."""

    def injection(self, witness: Witness) -> Injection: ...

    def pending(self) -> dict[str, int]:
        """The work that waits in each part of the subject."""

    def shutdown_phases(self) -> list[PlannedPhase]:
        """The phases between the end of ingress and the end of evidence."""


class Subject(Protocol):
    """A recipe for the system under test. Making one is its preflight."""

    @property
    def is_model(self) -> bool: ...

    @property
    def description(self) -> str: ...

    def why_unsupported(self, fault_kind: str) -> str | None: ...

    def settings(self) -> Mapping[str, object]:
        """What checks hold this subject to."""

    def provisioned(self, shared: Shared) -> AbstractContextManager[None]:
        """Holds what a session needs from outside, such as a broker, and cleans up however the session ends."""

    def session(self, rig: Rig) -> Session: ...
