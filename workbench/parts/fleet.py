"""The processes that run one command."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Literal

from workbench.evidence.records import ReplicaRecord
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.shared import Shared
from workbench.parts.commands import Program
from workbench.parts.part import Part, Server
from workbench.parts.placeholders import with_addresses
from workbench.parts.replica import Replica
from workbench.wire.fixed_ports import Claim, FixedPort

Role = Literal["service", "relay", "producer"]

_RESTART_AFTER_MS = 500
_EXITS_BEFORE_GIVING_UP = 3


class Fleet(Part):
    """Supervised as an orchestrator would: a replica is restarted when it exits, and never when it is stuck."""

    fields = ("url", "host", "port")

    def __init__(self, name: str, role: Role, program: Program, size: int, servers: Sequence[str]) -> None:
        super().__init__(name)
        self.role, self.program, self.size, self.servers = role, program, size, list(servers)
        self.is_model = program.is_reference
        # For its environment, beside what its servers tell it. They may hold placeholders.
        self.variables: dict[str, str] = {}
        # By server, a port that is not its own alone, and the key that asks for it. 0 stands for one that inputs name.
        self.fixed_ports: list[tuple[str, int, str]] = []
        # The one that it is to listen on, if anything asks for that.
        self.port: int | None = None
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
        return sum(link.client == self.name and "consume" in link.kinds for link in self.system.proxy.live())

    def give_a_port(self) -> None:
        [self.port] = free_ports(1)

    def address(self) -> dict[str, str]:
        return (
            {"url": f"http://{LOOPBACK}:{self.port}", "host": LOOPBACK, "port": str(self.port)}
            if self.port
            else {}
        )

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._reaper = shared.reaper
        with ExitStack() as stack:
            for server, port, key in self.fixed_ports:
                claim = Claim(
                    lambda: [one.pid for one in self.history if one.is_alive],
                    partial(self._take, server, port),
                )
                stack.enter_context(fixed_port(shared, server, port, key).claimed(claim))
            self._family = stack.enter_context(self._reaper.family())
            stack.callback(self.end_all)  # The run's thread may have been given up on.
            yield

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
        rig, environment = self.system.rig, {"PYTHONUNBUFFERED": "1", **os.environ}
        for server, port in self._ports.items():
            environment |= server.variables(port, self.name)
        fill = partial(with_addresses, address=self._address_of, own=self.name)
        process = self._reaper.start(
            [*map(fill, self.program.command), *arguments],
            family=self._family,
            cwd=self.program.folder,
            env=environment | {name: fill(value) for name, value in self.variables.items()},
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
        self.history.append(replica := Replica(rig, self._reaper, process, record, self._hear))
        return replica

    def why_hopeless(self) -> str | None:
        exits = sum(not replica.is_alive for replica in self.history)
        return (
            f"{self.called} keeps exiting" if exits >= _EXITS_BEFORE_GIVING_UP * max(1, self.size) else None
        )

    @property
    def called(self) -> str:
        return f"the {self.role}" if self.name.endswith(self.role) else self.name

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

    def _address_of(self, name: str) -> dict[str, str]:
        part = self.system.parts.get(name)
        if isinstance(part, Server) and part in self._ports:
            return part.address(self._ports[part])
        return part.address() if isinstance(part, Fleet) else {}

    def _hear(self, text: bytes) -> None:
        if watcher := self.system.watcher:
            self.system.rig.clock.post(partial(watcher.saw_lines, self.name, text))

    def _take(self, server_name: str, port: int, connection: socket.socket) -> None:
        system, server = self.system, self.system.parts.one(Server, server_name)
        new_wire = server.wire_at_fixed_port if port else server.wire

        async def accept() -> None:
            # asyncio does that only for a socket that it has made itself.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            streams = await asyncio.open_connection(sock=connection)
            system.proxy.accept(self.name, server_name, server.connect, new_wire, *streams)

        system.rig.clock.post(lambda: system.rig.spawn(accept(), "the proxy"))

    async def _supervise(self) -> None:
        rig = self.system.rig
        while True:
            await rig.until(lambda: not all(replica.is_alive for replica in self.current))
            dead = [replica for replica in self.current if not replica.is_alive]
            for replica in dead:
                await replica.terminated()
                await asyncio.to_thread(replica.end)
            await rig.clock.sleep(_RESTART_AFTER_MS)
            if self._has_ended:
                return
            self.current[:] = [self.launch() if replica in dead else replica for replica in self.current]


def fixed_port(shared: Shared, server: str, port: int, key: str) -> FixedPort:
    found: FixedPort = shared.get(("port", port or server), lambda: closing(FixedPort(port, key)))
    return found
