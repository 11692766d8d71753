"""A server whose protocol is not known, as a part of a system."""

import asyncio
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

from workbench.engine.logs import ProcessLog
from workbench.evidence.steps import Step
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.shared import Shared
from workbench.parts.commands import Program
from workbench.parts.ids import Ids
from workbench.parts.part import NotStarted, Server
from workbench.parts.placeholders import with_addresses
from workbench.wire.frames import Direction, Frame

_START_WITHIN_S = 60
_SAVE_WHERE_THEY_RUN = ("redis-server", "valkey-server", "keydb-server", "dragonfly", "etcd")


class OpaqueWire:
    """Bytes that name an event are a request, and what the server says next is its response."""

    keepalive = b""

    def __init__(self, ids: Ids) -> None:
        self._ids, self._serials = ids, count(1)
        self._unanswered: list[Step] = []

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        if direction == "to_server":
            steps = [Step("request", one, serial=next(self._serials)) for one in self._ids.find(data)]
            self._unanswered += steps
            return [Frame(data, steps)]
        requests, self._unanswered = self._unanswered, []
        return [Frame(data, [step._replace(kind="response", marks=("ok",)) for step in requests])]


class TcpPart(Server):
    fields = ("url", "host", "port")

    def __init__(self, name: str, program: Program, env: Mapping[str, str]) -> None:
        super().__init__(name)
        self._program, self._env = program, env
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def description(self) -> str:
        return f"{self._program.description} as {self.name}"

    def settings(self) -> Mapping[str, object]:
        return {f"part.{self.name}": "tcp"}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        self._reaper, [self._port], self._folder = shared.reaper, free_ports(1), shared.reaper.folder()
        with self._reaper.family() as self._family:
            try:
                yield
            finally:
                self._end()

    async def start(self) -> None:
        """Returns once it takes connections."""
        rig, own = self.system.rig, {"host": LOOPBACK, "port": str(self._port), "folder": str(self._folder)}
        fill = partial(with_addresses, address=lambda name: own if name == self.name else {}, own=self.name)
        process = self._process = self._reaper.start(
            [*map(fill, self._program.command)],
            family=self._family,
            cwd=self._folder if self._saves_where_it_runs else self._program.folder,
            env={**os.environ, **{name: fill(value) for name, value in self._env.items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        log, deadline_ms = (
            ProcessLog(process.stdout, rig.folder / f"{self.name}.log", rig.secrets),
            rig.clock.now_ms + 1_000 * _START_WITHIN_S,
        )
        while process.poll() is None and rig.clock.now_ms < deadline_ms and not rig.ended_by:
            with suppress(OSError):
                (await self.connect())[1].close()
                return
            await asyncio.sleep(0.02)
        await asyncio.to_thread(self._end)
        log.finish()
        raise NotStarted(
            f"{self.name} did not listen on its {{port}}" + f"; its output ends:\n{log.tail}" * bool(log.tail)
        )

    @property
    def _saves_where_it_runs(self) -> bool:
        """The next run would load what it saved. One that is given a file must stay where that is."""
        program, *arguments = self._program.command
        has_a_file = any(word.endswith(".conf") or word.startswith(".") for word in arguments)
        return program in _SAVE_WHERE_THEY_RUN and not has_a_file

    async def shut_down(self) -> None:
        """SIGTERM, and SIGKILL after the grace period."""
        if process := self._process:
            process.terminate()
            await self.system.soon(lambda: process.poll() is not None, self._program.grace_ms / 1_000)
            await asyncio.to_thread(self._end)

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(LOOPBACK, self._port)

    def wire(self) -> OpaqueWire:
        return OpaqueWire(self.system.ids)

    def address(self, port: int) -> dict[str, str]:
        return {"url": f"tcp://{LOOPBACK}:{port}", "host": LOOPBACK, "port": str(port)}

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            self._reaper.end(process)
