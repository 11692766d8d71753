"""How each fault is done to a service, undone, and witnessed."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from workbench.engine.rig import Rig
from workbench.engine.witness import Witness
from workbench.infra.proxy import Proxy
from workbench.infra.rabbitmq import Account, LocalNode
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.service import conditions
from workbench.subjects.service.client import Client
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.replicas import Fleet

# How much was touched, and of what. Nothing touched means that the fault was not witnessed.
Testimony = tuple[int, str]


@dataclass
class Parts:
    rig: Rig
    service: Service
    node: LocalNode
    account: Account
    proxy: Proxy
    client: Client
    ledger: Ledger
    fleet: Fleet
    # Each takes the next event that is offered, and returns the bodies to send in its place.
    tamperers: deque[Callable[[Event], list[bytes]]] = field(default_factory=deque)
    broker_turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class ServiceFault:
    def __init__(self, parts: Parts, witness: Witness) -> None:
        self.parts = parts
        self.witness = witness
        self.fault: Any = witness.window.fault
        self.touched = 0
        self._began_ms: float | None = None

    async def start(self) -> None:
        raise NotImplementedError

    async def stop(self) -> Testimony:
        raise NotImplementedError

    async def inject(self) -> None:
        after = self.fault.after
        if after and not await self.before_the_load_ends(self.parts.ledger.trigger(after, self.fault.nth)):
            self.witness.saw(0, False, f"it waited for {after} number {self.fault.nth}, which never came")
            return
        self._began_ms = self.parts.rig.clock.now_ms
        self.parts.ledger.faults_begun += 1
        self.witness.began()
        await self.start()

    async def heal(self) -> None:
        if self._began_ms is None:
            return
        rig, window = self.parts.rig, self.witness.window
        end_ms = self._began_ms + window.end_ms - window.start_ms
        await rig.until(lambda: bool(rig.ended_by) or rig.clock.now_ms >= end_ms)
        touched, what = await self.stop()
        self.witness.saw(touched, touched > 0, f"{touched or 'no'} {what}")
        self.witness.ended()
        self.parts.ledger.watch_recovery(self.witness)

    async def before_the_load_ends(self, happening: asyncio.Future[None]) -> bool:
        rig = self.parts.rig
        over = asyncio.ensure_future(rig.until(lambda: rig.phase != "running"))
        await asyncio.wait([happening, over], return_when=asyncio.FIRST_COMPLETED)
        over.cancel()
        return not happening.cancel()


class _Reset(ServiceFault):
    async def start(self) -> None:
        for link in self.parts.proxy.live_links:
            self.touched += 1
            link.reset()

    async def stop(self) -> Testimony:
        return self.touched, "connections were cut"


class _Refuse(_Reset):
    async def start(self) -> None:
        self._refusing, self._refused_before = conditions.Refusing(), self.parts.proxy.refused
        self.parts.proxy.conditions.append(self._refusing)
        await self._cut()

    async def _cut(self) -> None:
        await super().start()

    async def stop(self) -> Testimony:
        self.parts.proxy.conditions.remove(self._refusing)
        return (
            self.touched + self.parts.proxy.refused - self._refused_before,
            "connections were cut off or refused",
        )


class _HalfOpen(_Refuse):
    async def _cut(self) -> None:
        for link in self.parts.proxy.live_links:
            self.touched += 1
            link.is_silenced = True


def _spoiling(make: Callable[[Any], conditions.Spoiling], what: str) -> type[ServiceFault]:
    class Spoil(ServiceFault):
        async def start(self) -> None:
            self._condition = make(self.fault)
            self.parts.proxy.conditions.append(self._condition)

        async def stop(self) -> Testimony:
            self.parts.proxy.conditions.remove(self._condition)
            self._condition.lifted.set()
            return self._condition.touched, what

    return Spoil


class _BrokerFault(ServiceFault):
    """One at a time: a node that is down cannot also raise an alarm."""

    async def inject(self) -> None:
        await self.parts.broker_turn.acquire()
        await super().inject()

    async def heal(self) -> None:
        try:
            await super().heal()
        finally:
            self.parts.broker_turn.release()


class _BrokerRestart(_BrokerFault):
    async def start(self) -> None:
        self._links = self.parts.proxy.live_links
        await self._take_down()

    async def _take_down(self) -> None:
        node = self.parts.node
        await asyncio.to_thread(node.kill if self.fault.kind == "broker_kill" else node.stop)

    async def stop(self) -> Testimony:
        await asyncio.to_thread(self.parts.node.start)
        return sum(
            link.broker_has_left for link in self._links
        ), "connections of the service lost their broker"


class _CloseConnections(_BrokerRestart):
    async def _take_down(self) -> None:
        close = ("close_all_user_connections", self.parts.account.name, "closed by the workbench")
        await asyncio.to_thread(self.parts.node.control, *close)
        with suppress(TimeoutError):
            closed = self.parts.rig.until(lambda: all(link.broker_has_left for link in self._links))
            await asyncio.wait_for(closed, 5)


class _MemoryAlarm(_BrokerFault):
    async def start(self) -> None:
        # The alarm stops the workbench's input too. Deliveries wait for it, so the service has work to publish.
        self.parts.proxy.conditions.append(waiting := conditions.Holding("to_service"))
        try:
            await asyncio.to_thread(self.parts.node.set_memory_alarm, True)
        finally:
            self.parts.proxy.conditions.remove(waiting)
            waiting.lifted.set()

    async def stop(self) -> Testimony:
        states = await asyncio.to_thread(self.parts.node.control, "list_connections", "state")
        await asyncio.to_thread(self.parts.node.set_memory_alarm, False)
        return states.split().count("blocked"), "publishers were blocked"


class _ServiceKill(ServiceFault):
    async def start(self) -> None:
        self._victims = self.parts.fleet.current[:]
        self.touched = self.parts.fleet.kill()

    async def stop(self) -> Testimony:
        await self.parts.rig.until(lambda: not any(replica.is_alive for replica in self._victims))
        return self.touched, "replicas were killed"


class _ServiceFreeze(ServiceFault):
    async def start(self) -> None:
        self._frozen = [replica for replica in self.parts.fleet.current if replica.is_alive]
        for replica in self._frozen:
            replica.signal(signal.SIGSTOP)

    async def stop(self) -> Testimony:
        for replica in self._frozen:
            replica.signal(signal.SIGCONT)
        return len(self._frozen), "replicas were frozen"


class _RollingDeploy(ServiceFault):
    async def start(self) -> None:
        parts, fleet = self.parts, self.parts.fleet
        for index in range(len(fleet.current)):
            old, known = fleet.current[index], parts.proxy.links[:]
            fleet.current[index] = fleet.launch()

            def is_ready(known: list[Any] = known) -> bool:
                fresh = (link for link in parts.proxy.live_links if link not in known)
                return bool(parts.rig.ended_by) or any(link.conversation.habits.consumed for link in fresh)

            with suppress(TimeoutError):
                await asyncio.wait_for(parts.rig.until(is_ready), parts.service.start_within_ms / 1_000)
            self.touched += old.is_alive
            await old.terminate(parts.service.grace_ms)

    async def stop(self) -> Testimony:
        return self.touched, "replicas were replaced"


class _Tampering(ServiceFault):
    """Changes how the next event is sent."""

    async def start(self) -> None:
        used = self.parts.rig.clock.loop.create_future()

        def tamper(event: Event) -> list[bytes]:
            used.set_result(None)
            if self.fault.kind == "redeliver":
                return [event.to_json()] * 2
            self.parts.ledger.poisoned(event.id)
            return [self.fault.body.encode()]

        self.parts.tamperers.append(tamper)
        self.touched = int(await self.before_the_load_ends(used))
        if not self.touched:
            self.parts.tamperers.remove(tamper)

    async def stop(self) -> Testimony:
        return (
            self.touched,
            "event was sent twice" if self.fault.kind == "redeliver" else "poison message was sent",
        )


INJECTIONS: dict[str, type[ServiceFault]] = {
    "reset": _Reset,
    "refuse": _Refuse,
    "half_open": _HalfOpen,
    "partition": _spoiling(lambda fault: conditions.Holding(fault.direction), "frames were held"),
    "latency": _spoiling(
        lambda fault: conditions.Delaying(fault.direction, fault.delay_ms), "frames were delayed"
    ),
    "bandwidth": _spoiling(
        lambda fault: conditions.Narrowing(fault.direction, fault.bytes_per_second), "frames were slowed"
    ),
    "lose_confirms": _spoiling(
        lambda _: conditions.LosingConfirms(), "publisher confirms were there to be dropped"
    ),
    "broker_restart": _BrokerRestart,
    "broker_kill": _BrokerRestart,
    "memory_alarm": _MemoryAlarm,
    "close_connections": _CloseConnections,
    "service_kill": _ServiceKill,
    "service_freeze": _ServiceFreeze,
    "rolling_deploy": _RollingDeploy,
    "poison": _Tampering,
    "redeliver": _Tampering,
}
