"""The base of every fault of a system."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import model_validator

from workbench.errors import InputError
from workbench.faults.needs import A_SUBJECT, Need, StepNeed
from workbench.scenario.faults import Fault
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.scenario.validation import Count, Length, one_of

if TYPE_CHECKING:
    from workbench.faults.strike import Strike

# A fault's traits are stored with the run. Checks ask for them, and never for its kind.
DISCONNECTS = "disconnects"  # The subject has to connect again.
SILENCES = "silences"  # Links go dead with no word to either side.
DISTURBS_PUBLISHING = (
    "disturbs_publishing"  # A publisher may be left unsure of what it has sent, and send it again.
)
KILLS_A_NODE = "kills_a_node"


class SystemFault(Fault):
    """Its keys and its behaviour. Giving `kind` a default is all that it takes to be found.

    With `after` or `before`, it waits from `at` for the nth message to take that step.
    """

    # The part that it is done to.
    target: ClassVar[str]
    # What `apply` counts, in the plural.
    touches: ClassVar[str]
    traits: ClassVar[frozenset[str]] = frozenset()
    needs: ClassVar[tuple[Need, ...]] = (A_SUBJECT,)
    # A suite leaves it out if the clean run has no such step.
    needs_step: ClassVar[StepNeed | None] = None
    # Whether it waits for the other such faults of its target to end.
    takes_turns: ClassVar[bool] = False
    # Whether `suite --all` and random fault plans may choose it, knowing only the scenario.
    in_full_suite: ClassVar[bool] = True
    in_random_plans: ClassVar[bool] = True

    after: (
        Annotated[str, one_of("step", ("deliver", "commit", "effect", "ack", "publish", "confirm"))] | None
    ) = None
    before: Annotated[str, one_of("step", ("deliver", "ack", "publish", "confirm"))] | None = None
    nth: Count = 1

    @abstractmethod
    async def apply(self, strike: "Strike") -> int:
        """Bring it about, await `strike.lasts()` if it has a length, and undo it.

        Returns how much of the subject's own traffic or processes it touched. With none, it was not witnessed.
        """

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
