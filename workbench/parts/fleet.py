"""The processes that run one command."""

import asyncio
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from workbench.evidence.records import ReplicaRecord
from workbench.infra.shared import Shared
from workbench.parts.commands import Program
from workbench.parts.part import Part, Server
from workbench.parts.replica import Replica

Role = Literal["service", "relay", "producer"]

_RESTART_AFTER_MS = 500
_EXITS_BEFORE_GIVING_UP = 3


class Fleet(Part):
    """Supervised as an orchestrator would: a replica is restarted when it exits, and never when it is stuck."""

    def __init__(self, name: str, role: Role, program: Program, size: int, servers: Sequence[str]) -> None:
        super().__init__(name)
        self.role, self.program, self.size, self.servers = role, program, size, list(servers)
        self.is_model = program.is_reference
        # For its environment, beside what its servers tell it.
        self.variables: dict[str, str] = {}
        # One that stands by runs nothing until it is deployed.
        self.stands_by = False
        self.history: list[Replica] = []
        self.current: list[Replica] = []
        self._ports: dict[Server, int] = {}
        self._supervisor: asyncio.Task[bool] | None = None
        self._has_ended = False

    @property
    def description(self) -> str:
        return f"{self.size} x {self.program.description}" if self.size and not self.stands_by else ""

    @property
    def alive(self) -> list[Replica]:
        return [replica for replica in self.current if replica.is_alive]

    @property
    def consumers(self) -> int:
        return sum(link.is_live and link.client == self.name for link in self.system.ledger.consuming)

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._reaper = shared.reaper
        with self._reaper.family() as self._family:
            try:
                yield
            finally:
                self.end_all()  # The run's thread may have been given up on.

    async def start(self) -> None:
        for server in (self.system.parts.one(Server, name) for name in self.servers):
            self._ports[server] = await self.system.proxy.listen(
                self.name, server.name, server.connect, server.wire
            )
        if not self.stands_by:
            self.deploy()

    def deploy(self) -> None:
        self.current = [self.launch() for _ in range(self.size)]
        self._supervisor = self.system.rig.spawn(self._supervise(), f"supervising the {self.role}")

    def launch(self, *arguments: str, pass_fds: Sequence[int] = ()) -> Replica:
        rig, environment = self.system.rig, {"PYTHONUNBUFFERED": "1", **os.environ, **self.variables}
        for server, port in self._ports.items():
            environment |= server.variables(port)
        process = self._reaper.start(
            [*self.program.command, *arguments],
            family=self._family,
            cwd=self.program.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=pass_fds,
        )
        record = ReplicaRecord(
            replica=next(self.system.replica_numbers),
            part=self.name,
            is_producer=self.role == "producer",
            is_relay=self.role == "relay",
            started_ms=rig.load_time_ms,
        )
        self.history.append(replica := Replica(rig, self._reaper, process, record, self.role))
        return replica

    def why_hopeless(self) -> str | None:
        exits = sum(not replica.is_alive for replica in self.history)
        return (
            f"the {self.role} keeps exiting" if exits >= _EXITS_BEFORE_GIVING_UP * max(1, self.size) else None
        )

    async def stop(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        # A producer's process is the workbench's own, so it is not held to a grace period.
        replicas = self.history if self.role != "producer" else []
        await asyncio.gather(*(replica.terminate(self.program.grace_ms) for replica in replicas))
        await asyncio.to_thread(self.end_all)

    def end_all(self) -> None:
        """Blocks briefly. Safe from any thread."""
        self._has_ended = True
        for replica in self.history:
            replica.end()

    async def _supervise(self) -> None:
        rig = self.system.rig
        while True:
            await rig.until(lambda: not all(replica.is_alive for replica in self.current))
            dead = [replica for replica in self.current if not replica.is_alive]
            for replica in dead:
                await asyncio.to_thread(replica.end)
            await rig.clock.sleep(_RESTART_AFTER_MS)
            if self._has_ended:
                return
            self.current[:] = [self.launch() if replica in dead else replica for replica in self.current]
