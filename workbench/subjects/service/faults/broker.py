"""Faults of the broker and of its topology."""

import asyncio
import secrets
from asyncio import to_thread
from contextlib import suppress

from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.subjects.service.faults.base import ServiceFault, TakingTurns, Testimony
from workbench.subjects.service.faults.conditions import Holding
from workbench.subjects.service.observer import BROKEN


class _BrokerFault(TakingTurns):
    controls_the_broker = True

    @property
    def turn(self) -> asyncio.Lock:
        return self.parts.broker_turn


class _Restart(_BrokerFault):
    needs_no_subject = True

    async def start(self) -> None:
        kill, losses = self.kills_a_node, self.parts.observer.losses
        await asyncio.gather(*(to_thread(self.broker.stop_node, node, kill) for node in self.broker.nodes))
        if await self.soon(lambda: self.parts.observer.losses > losses):
            self.touched = len(self.broker.nodes)

    async def stop(self) -> Testimony:
        await to_thread(self.broker.start)
        return self.touched, "nodes that went down and came back"


class _Kill(_Restart):
    kills_a_node = True


class _LeaderKill(_BrokerFault):
    needs_no_subject = True
    needs_a_cluster = True
    kills_a_node = True

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        return None if service.input.queue_type == "quorum" else "only a quorum queue has a leader"

    async def start(self) -> None:
        if (leader := await self._leader()) is not None:
            await to_thread(self.broker.stop_node, leader, True)
            for _ in range(10):  # Each look takes about a second.
                if await self._leader() not in (None, leader):
                    self.touched = 1
                    return

    async def _leader(self) -> int | None:
        return await to_thread(self.broker.leader_of, self.parts.place.vhost, self.parts.topology.input_queue)

    async def stop(self) -> Testimony:
        await to_thread(self.broker.start)
        return self.touched, "leaders killed and replaced"


class _CloseConnections(_BrokerFault):
    async def start(self) -> None:
        links, user = self.parts.proxy.live_links, self.parts.place.service.user
        await to_thread(self.broker.control, "close_all_user_connections", user, "closed by the workbench")

        def closed() -> int:
            return sum(bool(link.conversation.habits.broker_error) or link.broker_has_left for link in links)

        await self.soon(lambda: closed() == len(links), 5)
        self.touched = closed()

    async def stop(self) -> Testimony:
        return self.touched, "connections that the broker closed"


class _RotateCredentials(_CloseConnections):
    """Open connections survive a new password, so they are closed to force a new handshake."""

    async def start(self) -> None:
        self.parts.place.service.password = secrets.token_hex(16)
        self.parts.rig.secrets.add(self.parts.place.service.password)
        if self.fault.side != "service":
            await to_thread(self.broker.set_password, self.parts.place.service)
        if self.fault.side != "broker":
            self.parts.hand_out_credentials()
        await super().start()


class _MemoryAlarm(_BrokerFault):
    needs_no_subject = True

    async def start(self) -> None:
        # The alarm stops the input too. Deliveries wait for it, so that the service has work to publish.
        self.parts.proxy.conditions.append(waiting := Holding("to_service", "consuming"))
        try:
            await to_thread(self.broker.set_memory_alarm, True)
        finally:
            self.parts.proxy.conditions.remove(waiting)
            waiting.lifted.set()

    async def stop(self) -> Testimony:
        states = await to_thread(self.broker.control, "list_connections", "state")
        await to_thread(self.broker.set_memory_alarm, False)
        return states.split().count("blocked"), "publishers blocked"


class _TopologyFault(_BrokerFault):
    """They change only the run's own queues and bindings, as any client may."""

    controls_the_broker = False
    needs_the_sender = True

    async def restore(self) -> None:
        while True:
            with suppress(*BROKEN):
                async with await self.parts.observer.connect() as connection:
                    return await self.parts.topology.declare(await connection.channel())
            await asyncio.sleep(0.1)


class _QueueDelete(_TopologyFault):
    """The load waits meanwhile, so that what the deletion destroyed is known by id."""

    async def start(self) -> None:
        parts = self.parts
        parts.sender.holds += 1
        await self.soon(lambda: not parts.sender.unsettled)
        doomed = parts.ledger.in_the_queue()
        await (await parts.observer.channel()).queue_delete(parts.topology.input_queue)
        parts.ledger.destroyed(doomed)
        self.touched = 1

    async def stop(self) -> Testimony:
        await self.restore()
        self.parts.sender.holds -= 1
        self.parts.sender.resume()
        return self.touched, "queues deleted and declared again"


class _Unbind(_TopologyFault):
    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        if service.output.exchange or (service.producer and service.input.exchange):
            return None
        return "it needs the subject to publish through a named exchange"

    async def start(self) -> None:
        channel = await self.parts.observer.channel()
        for queue, exchange, key in self.parts.topology.subject_bindings:
            await (await channel.get_queue(queue)).unbind(exchange, key)
        self._publishes_before = self.parts.ledger.subject_publishes

    async def stop(self) -> Testimony:
        touched = self.parts.ledger.subject_publishes - self._publishes_before
        await self.restore()
        return touched, "publishes that had no route"


KINDS: dict[str, type[ServiceFault]] = {
    "broker_restart": _Restart,
    "broker_kill": _Kill,
    "leader_kill": _LeaderKill,
    "memory_alarm": _MemoryAlarm,
    "close_connections": _CloseConnections,
    "rotate_credentials": _RotateCredentials,
    "queue_delete": _QueueDelete,
    "unbind": _Unbind,
}
