"""The base of every fault of a system."""

from abc import abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import model_validator

from workbench.errors import InputError, unknown
from workbench.faults.needs import A_SUBJECT, Need, StepNeed
from workbench.parts.fleet import Fleet
from workbench.parts.part import Part, Server
from workbench.parts.system import Parts
from workbench.scenario.faults import Fault
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.scenario.validation import Count, Length, choose, one_of
from workbench.wire.aims import Side

if TYPE_CHECKING:
    from workbench.faults.strike import Strike

# A fault's traits are stored with the run. Checks ask for them, and never for its kind.
DISCONNECTS = "disconnects"  # The subject has to connect again.
SILENCES = "silences"  # Links go dead with no word to either side.
DISTURBS_PUBLISHING = (
    "disturbs_publishing"  # A publisher may be left unsure of what it has sent, and send it again.
)
KILLS_A_NODE = "kills_a_node"


_STEPS = (
    "open",
    "declare",
    "consume",
    "deliver",
    "statement",
    "commit",
    "request",
    "response",
    "publish",
    "confirm",
    "ack",
)


class SystemFault(Fault):
    """Its keys and its behaviour. Giving `kind` a default is all that it takes to be found.

    With `after` or `before`, it waits from `at` for the nth such step.
    """

    # The part that it is done to, unless `target` names another of these types. Without one, the first such part.
    usual_target: ClassVar[str | None] = None
    target_types: ClassVar[tuple[type[Part], ...]] = ()
    # What `apply` counts, in the plural.
    touches: ClassVar[str]
    traits: ClassVar[frozenset[str]] = frozenset()
    needs: ClassVar[tuple[Need, ...]] = (A_SUBJECT,)
    # A suite leaves it out if the clean run has no such step.
    needs_step: ClassVar[StepNeed | None] = None
    # Whether it waits for the other such faults of its target to end.
    takes_turns: ClassVar[bool] = False
    # Whether it strikes the whole of its server, which no other run may then be using.
    needs_its_own_server: ClassVar[bool] = False
    # Whether `suite --all` and random fault plans may choose it, knowing only the scenario.
    in_full_suite: ClassVar[bool] = True
    in_random_plans: ClassVar[bool] = True

    target: str | None = None
    after: Annotated[str, one_of("step", (*_STEPS, "effect", "idle"))] | None = None
    before: Annotated[str, one_of("step", _STEPS)] | None = None
    nth: Count = 1
    # Only the steps of this service count, and only those with this label, where `*` stands for anything.
    by: str | None = None
    on: str | None = None
    # Only the steps of the input with this number count.
    input: Count | None = None

    @abstractmethod
    async def apply(self, strike: "Strike") -> int:
        """Bring it about, await `strike.lasts()` if it has a length, and undo it.

        Returns how much of the subject's own traffic or processes it touched. With none, it was not witnessed.
        """

    def armed(self, strike: "Strike") -> AbstractAsyncContextManager[None]:
        """Holds from when it begins to wait for its step until it has ended."""
        return nullcontext()

    def aim(self, target: Part) -> tuple[Side, str] | None:
        """A service has had its effect by the time that it acknowledges."""
        if self.after == "effect":
            return "before", "ack"
        return ("after", self.after) if self.after else ("before", self.before) if self.before else None

    def label(self, target: Part) -> str | None:
        """That of the steps which it is aimed at."""
        return self.on

    def part_in(self, parts: Parts, service: Service) -> Part:
        """Raises InputError if `target` names none that it can be done to."""
        usual = service.name if self.usual_target == "service" else self.usual_target
        fitting = [
            name for name, part in parts.items() if isinstance(part, self.target_types) or name == usual
        ]
        if self.target:
            return parts[choose(f"target of the {self.kind} fault", self.target, fitting)]
        return parts[usual if usual in fitting else fitting[0]]

    def check_against(self, parts: Parts, service: Service) -> None:
        self.part_in(parts, service)
        if self.by and self.by not in parts:
            raise unknown(
                f"service in the {self.kind} fault's `by`", self.by, [part.name for part in parts.of(Fleet)]
            )
        if (self.after or self.before) in ("commit", "statement") and not any(
            "postgres" in part.settings().values() for part in parts.of(Server)
        ):
            raise InputError(
                f"a fault aimed at a {self.after or self.before} needs an [outbox] or a postgres dependency"
            )

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        return next(filter(None, (need(scenario, service) for need in cls.needs)), None)

    def spans(self, duration_ms: int, steady_ms: int) -> list[tuple[int, int]]:
        start_ms = duration_ms * 3 // 10 if self.at_ms is None else self.at_ms
        return [(start_ms, start_ms + (self.for_ms or 1))]

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if self.after and self.before:
            raise InputError("give `after` or `before`, not both")
        return self


class Lasting(SystemFault):
    for_ms: Length = 3_000


class Momentary(SystemFault):
    @model_validator(mode="after")
    def _has_no_length(self) -> Self:
        if self.for_ms:
            raise InputError(f"{self.kind} happens at one moment, so it takes no `for`")
        return self
