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
A_PUBLISHER = need(
    lambda scenario, service: (
        service.producer or scenario.outbox or not (service.output.file or service.output.sql)
    ),
    "the service's effect is not a publish",
)
A_PUBLISH = StepNeed("publish", (), "nothing is published")
