"""One connection through the proxy."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from workbench.evidence.steps import Step
from workbench.wire.aims import Aims
from workbench.wire.conditions import Condition
from workbench.wire.frames import Direction, Frame, ProtocolError, Wire

Connect = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]

_READ_BYTES = 65_536
# With a bounded queue, a side that stops reading pushes back on the other, as it would with no proxy.
_READS_AHEAD = 1_024
_KEEPALIVE_S = 0.4
_END = Frame(b"")
_SENDER: dict[Direction, str] = {"to_server": "client", "to_client": "server"}


@dataclass
class Network:
    """What all links have in common. `record` is told each step, and whether its frame was lost."""

    record: Callable[[Step, "Link", bool], None]
    conditions: list[Condition] = field(default_factory=list)
    aims: Aims = field(default_factory=Aims)


class Link:
    """A client's connection to the proxy, and its twin to the server. Both are named by their parts."""

    def __init__(
        self, network: Network, number: int, client: str, server: str, wire: Wire, back: asyncio.StreamWriter
    ) -> None:
        self._network = network
        self.number, self.client, self.server, self.wire = number, client, server, wire
        self.client_port: int = (back.get_extra_info("peername") or ("", 0))[1]
        self._writers: dict[Direction, asyncio.StreamWriter] = {"to_client": back}
        self._unwritten: dict[Direction, list[bytes]] = {"to_server": [], "to_client": []}
        # "client" and "server", in the order in which they hung up.
        self._left: list[str] = []
        self.is_cut = False
        # The kinds of step that have been tried on it.
        self.kinds: set[str] = set()

    @property
    def server_has_left(self) -> bool:
        return "server" in self._left

    @property
    def client_has_left(self) -> bool:
        return "client" in self._left or self._writers["to_client"].is_closing()

    @property
    def is_live(self) -> bool:
        return not self.is_cut and not self.server_has_left

    @property
    def is_awaited(self) -> bool:
        return not self.is_cut and not self.client_has_left

    def silence(self, how: str = "silenced") -> None:
        """Nothing more gets through, not even a close."""
        if not self.is_cut:
            self.is_cut = True
            self._network.record(Step("cut", detail=how), self, False)

    def reset(self) -> None:
        """Both sides get a TCP reset."""
        if self.is_cut and not self.client_has_left:
            self._network.record(Step("cut", detail="reset"), self, False)
        self.silence("reset")
        self.abort()

    def answer(self, data: bytes) -> None:
        """Reply in the server's place, and hang up."""
        for frame in self.wire.frames("to_client", data):
            for step in frame.steps:
                self._network.record(step, self, False)
        self._writers["to_client"].write(data)
        for writer in self._writers.values():
            writer.close()

    def sever(self) -> None:
        """As if the client had died after the last frame that was passed on. The server still reads that one."""
        self.silence("severed")
        if (writer := self._writers.get("to_server")) and not writer.is_closing():
            with suppress(OSError):
                writer.write_eof() if writer.can_write_eof() else writer.close()

    def abort(self) -> None:
        self.is_cut = True
        for writer in self._writers.values():
            # A TLS transport that has closed no longer has a socket, and raises if it is asked for one.
            if not writer.is_closing() and (own := writer.get_extra_info("socket")):
                with suppress(OSError):
                    own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                writer.transport.abort()

    async def serve(self, from_client: asyncio.StreamReader, connect: Connect) -> None:
        try:
            from_server, self._writers["to_server"] = await connect()
        except OSError:
            self._left.append("server")  # It is down, which the reset tells the client.
        else:
            if not self._writers["to_client"].is_closing():
                async with asyncio.TaskGroup() as tasks:
                    keeping_alive = tasks.create_task(self._keep_alive())
                    await asyncio.gather(
                        self._carry(from_client, "to_server"), self._carry(from_server, "to_client")
                    )
                    keeping_alive.cancel()
        finally:
            self.abort()
            self._network.record(Step("disconnect", detail="".join(self._left[:1])), self, False)

    async def _keep_alive(self) -> None:
        """A fault may take seconds to come into effect. Missed heartbeats meanwhile would be a second fault."""
        while True:
            await asyncio.sleep(_KEEPALIVE_S)
            if not self._network.aims.released.is_set() and not self.is_cut:
                for direction, writer in self._writers.items():
                    is_spoilt = any(one.covers(self, direction) for one in self._network.conditions)
                    if not is_spoilt and not writer.is_closing():
                        writer.write(self.wire.keepalive)

    async def _carry(self, reader: asyncio.StreamReader, direction: Direction) -> None:
        queue: asyncio.Queue[tuple[float, list[Frame]]] = asyncio.Queue(_READS_AHEAD)
        writer, loop = self._writers[direction], asyncio.get_running_loop()

        async def read() -> None:
            try:
                while data := await reader.read(_READ_BYTES):
                    if frames := self.wire.frames(direction, data):
                        await queue.put((loop.time(), frames))
            except ProtocolError as error:
                self._network.record(Step("error", detail=str(error), marks=("protocol",)), self, False)
            except OSError:
                pass
            self._left.append(_SENDER[direction])
            # The end of the stream meets the conditions too: a partition holds a close like any bytes.
            await queue.put((loop.time(), [_END]))

        async def write() -> None:
            frame = None
            while frame is not _END:
                read_at, frames = await queue.get()
                for frame in frames:
                    await self._pass_on(frame, direction, read_at)
                self._flush(direction)
                if not self.is_cut:
                    with suppress(OSError):
                        await writer.drain()
            if not self.is_cut:
                writer.close()

        await asyncio.gather(read(), write())

    async def _pass_on(self, frame: Frame, direction: Direction, read_at: float) -> None:
        network = self._network
        if frame.prelude:
            self._flush(direction)
            await frame.prelude()
        is_clear = not (network.conditions or network.aims.waiting) and network.aims.released.is_set()
        passes = (is_clear or await self._wait_for_its_turn(frame, direction, read_at)) and self._leads(
            direction
        )
        if passes:
            self._unwritten[direction].append(frame.data)
        for step in frame.steps:
            self.kinds.add(step.kind)
            network.record(step, self, not passes)
        if passes and network.aims.waiting:
            network.aims.strike("after", self, frame.steps)

    async def _wait_for_its_turn(self, frame: Frame, direction: Direction, read_at: float) -> bool:
        """After each wait it looks again, because the fault that held a frame may have brought a condition for it."""
        aims, met = self._network.aims, set[object]()
        while self._leads(direction):
            ahead = (
                one for one in self._network.conditions if one not in met and one.covers(self, direction)
            )
            if not aims.released.is_set():
                self._flush(direction)
                await aims.released.wait()
            elif condition := next(ahead, None):
                met.add(condition)
                self._flush(direction)
                if not await condition.admits(self, frame, read_at):
                    return False
            elif aims not in met:
                met.add(aims)
                aims.strike("before", self, frame.steps)
            else:
                return True
        return False

    def _leads(self, direction: Direction) -> bool:
        """Whether anyone is still there to take a frame."""
        is_gone = direction == "to_server" and self.server_has_left
        return not (self.is_cut or is_gone or self._writers[direction].is_closing())

    def _flush(self, direction: Direction) -> None:
        if unwritten := self._unwritten[direction]:
            self._writers[direction].write(b"".join(unwritten))
            unwritten.clear()
