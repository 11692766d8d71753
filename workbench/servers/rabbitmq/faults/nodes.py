"""Faults of the broker's nodes. With `for`, a node stays down at least that long."""

import asyncio
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pamqp.commands import Queue

from workbench.evidence.steps import Step
from workbench.faults.base import DISCONNECTS, KILLS_A_NODE, Lasting
from workbench.faults.needs import A_COMMAND, A_PUBLISH, need
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.scenario.service import Service, choose_broker
from workbench.servers.rabbitmq.faults.base import OUR_BROKER, BrokerFault, once_it_answers
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.part import FROM_ANOTHER_NODE, NEEDS_A_CLUSTER
from workbench.servers.rabbitmq.topology import Topology
from workbench.wire.conditions import Standstill
from workbench.wire.link import Link

A_CLUSTER = need(
    lambda scenario, _: choose_broker(scenario.broker, True).nodes > 1,
    "it needs the three nodes of `--broker local`",
)
_A_QUORUM_INPUT = need(
    lambda _, service: _input_type(service) == "quorum",
    "only a quorum queue has a leader",
)
_A_CLASSIC_INPUT = need(
    lambda _, service: _input_type(service) == "classic", "only a classic queue lives on one node"
)


def _input_type(service: Service) -> str:
    return Topology(service, Names.of(service, ""), False).input_type


class BrokerRestart(BrokerFault):
    kind: str = "broker_restart"
    touches = "connections that saw the broker go"
    traits = BrokerFault.traits | {DISCONNECTS}
    needs = (OUR_BROKER,)
    needs_its_own_server = True

    # With it, outputs stay in their queues from the fault's `at` until its end, as they do behind a slow consumer.
    unread: bool = False

    @asynccontextmanager
    async def armed(self, strike: Strike) -> AsyncIterator[None]:
        observer = self.broker(strike).observer
        queues = observer.readers.keys() - observer.unread if self.unread else set()
        observer.unread |= queues
        await observer.until_unread()
        try:
            yield
        finally:
            observer.unread -= queues

    async def apply(self, strike: Strike) -> int:
        system, part, is_killed = strike.system, self.broker(strike), KILLS_A_NODE in self.traits
        broker, losses, told = part.managed, part.observer.losses, set[Link]()

        def note(step: Step, link: Link | None) -> None:
            if link and link.server == part.name and (step.detail == "server" or "connection" in step.marks):
                told.add(link)

        with system.watching(note):
            await asyncio.gather(*(to_thread(broker.stop_node, node, is_killed) for node in broker.nodes))
            # A node that had died at the step would have said nothing after it.
            for link in system.proxy.links if strike.is_aimed and is_killed else ():
                if link.server == part.name and not link.is_cut:
                    link.reset()
                    told.add(link)
            await strike.lasts()
            await to_thread(broker.start)
        # With no subject, the workbench's own connections are all that there is.
        return len(told) if system.parts.of(Fleet) else part.observer.losses - losses


class BrokerKill(BrokerRestart):
    kind: str = "broker_kill"
    traits = BrokerRestart.traits | {KILLS_A_NODE}


class LeaderKill(BrokerFault):
    kind: str = "leader_kill"
    touches = "leaders killed and replaced"
    traits = BrokerKill.traits | {NEEDS_A_CLUSTER}
    needs = (_A_QUORUM_INPUT, OUR_BROKER, A_CLUSTER)
    needs_its_own_server, in_random_plans = True, False

    async def apply(self, strike: Strike) -> int:
        part = self.broker(strike)

        async def leader() -> int | None:
            return await to_thread(part.managed.leader_of, part.host.name, part.input_queue)

        if (killed := await leader()) is None:
            return 0
        await to_thread(part.managed.stop_node, killed, True)
        strike.in_effect()
        for _ in range(10):  # Each look takes about a second.
            if is_replaced := await leader() not in (None, killed):
                break
        await strike.lasts()
        await to_thread(part.managed.start)
        return int(is_replaced)


class NodeDown(Lasting, BrokerFault):
    """Of three nodes, the one that holds the classic input queue stops. The service is connected to another."""

    kind: str = "node_down"
    touches = "consumers that lost their queue"
    traits = BrokerFault.traits | {NEEDS_A_CLUSTER, FROM_ANOTHER_NODE}
    needs = (A_COMMAND, _A_CLASSIC_INPUT, OUR_BROKER, A_CLUSTER)
    needs_its_own_server, in_random_plans = True, False

    async def apply(self, strike: Strike) -> int:
        system, part = strike.system, self.broker(strike)
        consumers = [link for link in system.ledger.consuming if link.is_live]
        if (home := await to_thread(part.managed.home_of, part.host.name, part.input_queue)) is None:
            return 0
        # A publish to a queue that is away is nacked, so the load would only be thinned.
        with system.load.paused():
            await to_thread(part.managed.stop_node, home, False)
            await strike.lasts()
            await to_thread(part.managed.start)
            await once_it_answers(
                strike, lambda: part.call(Queue.Declare, queue=part.input_queue, passive=True)
            )
        return sum(
            "cancelled" in link.kinds or "error" in link.kinds or not link.is_live for link in consumers
        )


class MemoryAlarm(Lasting, BrokerFault):
    kind: str = "memory_alarm"
    touches = "publishers blocked"
    needs = (OUR_BROKER,)
    needs_step = A_PUBLISH
    needs_its_own_server = True

    async def apply(self, strike: Strike) -> int:
        system, part = strike.system, self.broker(strike)
        has_subject = bool(system.parts.of(Fleet))
        # The alarm stops the input too. Deliveries wait for it, so that the service has work to publish.
        with system.proxy.under(Standstill(system.ledger.consuming.__contains__, "to_client")):
            if system.ledger.consuming and not strike.is_aimed:
                strike.let_the_load_go()
                await system.soon(lambda: system.ledger.missing - system.ledger.published, 2)
            await to_thread(part.managed.set_memory_alarm, True)
        with system.collecting(["publish"]) as publishes:
            strike.in_effect()
            await system.soon(lambda: publishes or not has_subject)  # It may publish in batches.
            await strike.lasts()
        states = await to_thread(part.managed.control, "list_connections", "user", "state")
        await to_thread(part.managed.set_memory_alarm, False)
        login = part.host.service if has_subject else part.host.workbench
        return [line.split() for line in states.splitlines()].count([login.user, "blocked"])
