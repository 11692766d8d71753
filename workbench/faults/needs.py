"""What a fault can need of a scenario. Each returns why the fault cannot run there, or None."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.scenario.model import Scenario
from workbench.scenario.service import Service

Need = Callable[[Scenario, Service], str | None]


class StepNeed(NamedTuple):
    """A kind of step of the subject's, without which a fault has nothing to touch."""

    step: str
    marks: tuple[str, ...]
    otherwise: str


def need(is_met: Callable[[Scenario, Service], object], otherwise: str) -> Need:
    return lambda scenario, service: None if is_met(scenario, service) else otherwise


A_SUBJECT = need(
    lambda _, service: service.command or service.producer, "it needs a service.command or a service.producer"
)
A_COMMAND = need(lambda _, service: service.command, "it needs a service.command")
AN_OUTBOX = need(lambda scenario, _: scenario.outbox, "it needs an [outbox]")
NO_OUTBOX = need(lambda scenario, _: not scenario.outbox, "the relay publishes the load, not the workbench")
NO_PRODUCER = need(lambda _, service: not service.producer, "the workbench cannot make your producer send it")
A_PUBLISH = StepNeed("publish", (), "nothing is published")
A_DEPENDENCY = need(lambda scenario, _: scenario.dependencies or scenario.outbox, "it needs a dependency")
MESSAGES_IN = need(lambda _, service: not service.input.url, "the inputs are HTTP requests, not messages")


def a_dependency(kind: str) -> Need:
    return need(
        lambda scenario, _: (
            (kind == "postgres" and scenario.outbox)
            or any(one.kind == kind for one in (scenario.dependencies or {}).values())
        ),
        f"it needs a dependency of the kind {kind}" + ", or an [outbox]" * (kind == "postgres"),
    )
