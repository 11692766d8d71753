"""Faults of the service's processes."""

import signal
from contextlib import suppress
from typing import Any

import psutil

from workbench.infra.proxy import Link
from workbench.subjects.service.faults.base import ServiceFault, Testimony
from workbench.subjects.service.replicas import Fleet


class _ProcessFault(ServiceFault):
    needs_a_command = True


class Kill(_ProcessFault):
    def victims(self) -> tuple[Fleet, list[Link[Any]]]:
        """The processes, and their connections."""
        return self.parts.fleet, [*self._consumers, *self.parts.other_links_of_consumers()]

    async def start(self) -> None:
        fleet, links = self.victims()
        self._victims = fleet.alive
        for replica in self._victims:
            replica.record.killed_by_fault = True
            replica.signal(signal.SIGKILL)
        # What they said after the trigger, before the signal could reach them, is unsaid.
        for link in links if self.fault.after else ():
            link.sever()

    async def stop(self) -> Testimony:
        await self.parts.rig.until(lambda: not any(replica.is_alive for replica in self._victims))
        return len(self._victims), "replicas killed"


class _ChildKill(_ProcessFault):
    async def start(self) -> None:
        for replica in self.parts.fleet.alive:
            for child in replica.descendants():
                with suppress(psutil.NoSuchProcess):
                    child.kill()
                    self.touched += 1

    async def stop(self) -> Testimony:
        return self.touched, "child processes killed"


class _Freeze(_ProcessFault):
    async def start(self) -> None:
        self._frozen = self.parts.fleet.alive
        for replica in self._frozen:
            replica.signal(signal.SIGSTOP)

    async def stop(self) -> Testimony:
        touched = sum(
            replica.is_alive and psutil.Process(replica.pid).status() == "stopped" for replica in self._frozen
        )
        for replica in self._frozen:
            replica.signal(signal.SIGCONT)
        return touched, "replicas frozen"


class _RollingDeploy(_ProcessFault):
    async def start(self) -> None:
        for index in range(len(self.parts.fleet.current)):
            await self._replace(index)

    async def _replace(self, index: int) -> None:
        """The old replica gets SIGTERM once the new one consumes."""
        parts, fleet = self.parts, self.parts.fleet
        old, opened = fleet.current[index], parts.proxy.opened
        fleet.current[index] = fleet.launch()
        await self.soon(
            lambda: any(
                link.number > opened and link.conversation.habits.consumed for link in parts.proxy.live_links
            ),
            parts.service.start_within_ms / 1_000,
        )
        self.touched += old.is_alive
        await old.terminate(parts.service.grace_ms)

    async def stop(self) -> Testimony:
        return self.touched, "replicas replaced"


KINDS: dict[str, type[ServiceFault]] = {
    "service_kill": Kill,
    "child_kill": _ChildKill,
    "service_freeze": _Freeze,
    "rolling_deploy": _RollingDeploy,
}
