"""RabbitMQ, behind one interface: a private node or cluster, a container, or a broker that the user runs."""

from workbench.infra.brokers.base import Broker
from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice


def broker_type(choice: BrokerChoice) -> type[Broker]:
    if choice.kind == "docker":
        from workbench.infra.brokers.container import ContainerBroker

        return ContainerBroker
    if choice.kind == "env":
        from workbench.infra.brokers.external import ExternalBroker

        return ExternalBroker
    from workbench.infra.brokers.local import LocalBroker

    return LocalBroker


def make_broker(choice: BrokerChoice, reaper: Reaper) -> Broker:
    return broker_type(choice)(choice, reaper)
