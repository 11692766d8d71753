"""RabbitMQ, behind one interface: a private node or cluster, a container, or a broker that the user runs."""

from contextlib import closing

from workbench.infra.shared import Shared
from workbench.scenario.service import BrokerChoice
from workbench.servers.rabbitmq.brokers.base import Broker


def _broker_type(choice: BrokerChoice) -> type[Broker]:
    if choice.kind == "docker":
        from workbench.servers.rabbitmq.brokers.container import ContainerBroker

        return ContainerBroker
    if choice.kind == "env":
        from workbench.servers.rabbitmq.brokers.external import ExternalBroker

        return ExternalBroker
    from workbench.servers.rabbitmq.brokers.local import LocalBroker

    return LocalBroker


def shared_broker(shared: Shared, choice: BrokerChoice, number: int = 1) -> Broker:
    """A second broker of one kind has the number 2."""
    reaper = shared.reaper
    broker: Broker = shared.get((choice, number), lambda: closing(_broker_type(choice)(choice, reaper)))
    return broker
