"""Faults of the service's processes."""

import asyncio
import signal
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import psutil

from workbench.faults.base import Lasting, Momentary, SystemFault
from workbench.faults.needs import A_COMMAND
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.parts.replica import Replica
from workbench.wire.conditions import Standstill
from workbench.wire.link import Link

# For a process to act on a signal, before the frame that is held goes on.
_SIGNAL_S = 0.1


class OnProcesses(SystemFault):
    usual_target = "service"
    target_types = (Fleet,)
    needs = (A_COMMAND,)

    def fleet(self, strike: Strike) -> Fleet:
        return strike.system.parts.one(Fleet, strike.target.name)


class ServiceKill(Momentary, OnProcesses):
    kind: str = "service_kill"
    touches = "replicas killed"

    async def apply(self, strike: Strike) -> int:
        victims, links = self.fleet(strike).alive, strike.system.proxy.live(client=strike.target.name)
        for replica in victims:
            replica.record.killed_by_fault = True
            replica.signal(signal.SIGKILL)
        # They went on for a moment after the step. What they said in it must not get through, on any link.
        for link in links if strike.is_aimed else ():
            link.sever()
        await strike.system.rig.until(lambda: not any(replica.is_alive for replica in victims))
        strike.in_effect()
        await strike.system.soon(lambda: not any(link.is_live for link in links), 0.4)
        return len(victims)


def _ports(pids: Iterable[int]) -> set[int]:
    """Those that these processes have connected from."""
    found: set[int] = set()
    for pid in pids:
        with suppress(psutil.Error):
            found |= {connection.laddr.port for connection in psutil.Process(pid).net_connections("tcp")}
    return found


class ChildKill(Momentary, OnProcesses):
    kind: str = "child_kill"
    touches = "child processes killed"
    in_full_suite = in_random_plans = False

    async def apply(self, strike: Strike) -> int:
        parents, killed = self.fleet(strike).alive, 0
        children = [child for replica in parents for child in replica.descendants()]
        theirs = _ports(child.pid for child in children) - _ports(replica.pid for replica in parents)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
                killed += 1
        for link in strike.system.proxy.live(client=strike.target.name) if strike.is_aimed else ():
            if link.client_port in theirs:
                link.sever()
        return killed


class ServiceFreeze(Lasting, OnProcesses):
    kind: str = "service_freeze"
    touches = "replicas frozen"

    async def apply(self, strike: Strike) -> int:
        frozen = self.fleet(strike).alive
        for replica in frozen:
            replica.signal(signal.SIGSTOP)
        # What they said between the step and the signal waits until they thaw.
        with strike.system.proxy.under(
            Standstill(lambda link: strike.is_aimed and link.client == strike.target.name, "to_server")
        ):
            await strike.lasts()
        stopped = sum(
            one.is_alive and psutil.Process(one.pid).status() == psutil.STATUS_STOPPED for one in frozen
        )
        for replica in frozen:
            replica.signal(signal.SIGCONT)
        return stopped


class RollingDeploy(Momentary, OnProcesses):
    """Each old replica gets SIGTERM once its successor consumes."""

    kind: str = "rolling_deploy"
    touches = "replicas replaced"

    async def apply(self, strike: Strike) -> int:
        system, fleet, replaced = strike.system, self.fleet(strike), 0
        assert system.rig.scenario.service
        first_step = "consume" if fleet.consumers else "connect"

        def has_begun(earlier: set[Link]) -> bool:
            return any(
                first_step in link.kinds for link in set(system.proxy.live(client=fleet.name)) - earlier
            )

        for index, old in enumerate(list(fleet.current)):
            # If its successor needs the same port, that starts only once it has gone.
            if not await asyncio.to_thread(old.listening_ports):
                is_up = partial(has_begun, set(system.proxy.links))
                fleet.current[index] = fleet.launch()
                strike.in_effect()
                await system.soon(is_up, system.rig.scenario.service.start_within_ms / 1_000)
            strike.in_effect()
            replaced += await _stop(old, fleet)
        return replaced


class ServiceStop(Momentary, OnProcesses):
    """SIGTERM to every replica. Each is started again once it has gone."""

    kind: str = "service_stop"
    touches = "replicas sent SIGTERM"

    async def apply(self, strike: Strike) -> int:
        fleet = self.fleet(strike)
        stopping = asyncio.gather(*(_stop(replica, fleet) for replica in fleet.alive))
        if strike.is_aimed:
            await asyncio.sleep(_SIGNAL_S)
        strike.in_effect()
        return sum(await stopping)


async def _stop(replica: Replica, fleet: Fleet) -> bool:
    was_alive = replica.is_alive
    await replica.terminate(fleet.program.grace_ms)
    return was_alive
