"""A proxy between a service and its broker, which follows AMQP and can spoil the network."""

import asyncio
import socket
import struct
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, Literal, Protocol, TypeVar

from workbench.infra.amqp import NotAmqpError, Splitter, is_ack
from workbench.infra.brokers.base import LOOPBACK

Direction = Literal["to_broker", "to_service"]
Dial = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]
Spawn = Callable[[Coroutine[Any, Any, None]], object]

_READ_BYTES = 65_536
# With a bounded queue, a side that stops reading pushes back on the other, as it would with no proxy.
_READS_AHEAD = 1_024


class Follower(Protocol):
    def from_client(self, frame: bytes) -> None: ...

    def from_broker(self, frame: bytes) -> None: ...


class Cutter(Protocol):
    def feed(self, data: bytes) -> list[bytes]: ...


C = TypeVar("C", bound=Follower)


class Condition:
    """Something that is wrong with the network for a while."""

    refuses_connections = False

    def covers(self, link: "Link[Any]", direction: Direction) -> bool:
        return False

    async def pass_on(self, frames: list[bytes], read_at: float) -> list[bytes]:
        """The frames to forward, once it is time to. `read_at` is in the loop's time."""
        return frames


class Link(Generic[C]):
    """One connection of the service, and its twin to the broker."""

    def __init__(
        self, proxy: "Proxy[C]", number: int, conversation: C, service: asyncio.StreamWriter
    ) -> None:
        self._proxy = proxy
        self.number = number
        self.conversation = conversation
        self._writers: dict[Direction, asyncio.StreamWriter] = {"to_service": service}
        self.is_silenced = False
        self.broker_has_left = False

    def reset(self) -> None:
        """Cut both sides at once with a TCP reset. What was not yet forwarded is gone."""
        self.is_silenced = True
        for writer in self._writers.values():
            with suppress(OSError):
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
            writer.transport.abort()

    def sever(self) -> None:
        """As if the client had died after the last frame that was forwarded. The broker still reads that one."""
        self.is_silenced = True
        if (to_broker := self._writers.get("to_broker")) and not to_broker.is_closing():
            with suppress(OSError):
                to_broker.write_eof() if to_broker.can_write_eof() else to_broker.close()

    async def serve(self, from_service: asyncio.StreamReader, dial: Dial) -> None:
        try:
            from_broker, self._writers["to_broker"] = await dial()
            if not self._writers["to_service"].is_closing():
                await asyncio.gather(
                    self._carry(from_service, "to_broker"), self._carry(from_broker, "to_service")
                )
        except OSError:
            pass  # The broker is down, which the reset tells the service.
        finally:
            self.broker_has_left = True
            if "to_broker" in self._writers and not self.is_silenced:
                for writer in self._writers.values():
                    writer.close()
            else:
                self.reset()

    async def _carry(self, reader: asyncio.StreamReader, direction: Direction) -> None:
        queue: asyncio.Queue[tuple[float, list[bytes]] | None] = asyncio.Queue(_READS_AHEAD)

        async def read() -> None:
            splitter, loop = self._proxy.cutter(), asyncio.get_running_loop()
            with suppress(OSError, NotAmqpError):
                while data := await reader.read(_READ_BYTES):
                    await queue.put((loop.time(), splitter.feed(data)))
            self.broker_has_left |= direction == "to_service"
            await queue.put(None)

        await asyncio.gather(read(), self._forward(queue, direction))

    async def _forward(
        self, queue: asyncio.Queue[tuple[float, list[bytes]] | None], direction: Direction
    ) -> None:
        writer = self._writers[direction]
        follow = self.conversation.from_client if direction == "to_broker" else self.conversation.from_broker
        while True:
            item = await queue.get()
            read_at, frames = item or (0.0, [])
            # The end of the stream meets the conditions too: a partition holds a close like any bytes.
            for condition in self._proxy.conditions[:]:
                if not self.is_silenced and condition.covers(self, direction):
                    frames = await condition.pass_on(frames, read_at)
            if item is None:
                break
            await self._write(
                frames, writer, follow, self._proxy.before_ack if direction == "to_broker" else None
            )
        if not self.is_silenced:
            writer.close()

    async def _write(
        self,
        frames: list[bytes],
        writer: asyncio.StreamWriter,
        follow: Callable[[bytes], None],
        before_ack: Callable[[], None] | None,
    ) -> None:
        """A frame can set off a fault. The frames after it wait, so that the fault strikes exactly there."""
        flowing, waiting = self._proxy.flowing, deque(frames)
        while waiting:
            await flowing.wait()
            if self.is_silenced or writer.is_closing():
                return
            passed = []
            while waiting and flowing.is_set():
                if before_ack and is_ack(waiting[0]):
                    before_ack()
                    if not flowing.is_set():
                        break
                passed.append(waiting.popleft())
                follow(passed[-1])
            writer.write(b"".join(passed))
        with suppress(OSError):
            await writer.drain()


class Proxy(Generic[C]):
    """The server is called the broker here, though it may be a database."""

    def __init__(
        self,
        dial: Dial,
        converse: Callable[[], C],
        changed: Callable[[Link[C]], None],
        spawn: Spawn,
        cutter: Callable[[], Cutter] = Splitter,
    ) -> None:
        """`changed` is called when a link opens, and again when it has closed."""
        self._dial = dial
        self._converse = converse
        self._changed = changed
        self._spawn = spawn
        self.cutter = cutter
        self.turned_away: Callable[[], None] = lambda: None
        # Called before an ack goes on to the broker, so that a fault can strike in its place.
        self.before_ack: Callable[[], None] | None = None
        self._server: asyncio.Server | None = None
        self.opened = 0
        self.port = 0
        self.links: list[Link[C]] = []
        self.conditions: list[Condition] = []
        self.refused = 0
        self.flowing = asyncio.Event()
        self.flowing.set()

    @property
    def live_links(self) -> list[Link[C]]:
        return [link for link in self.links if not link.is_silenced and not link.broker_has_left]

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, LOOPBACK, 0)
        self.port = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        if self._server:
            self._server.close()
        for link in self.links:
            link.reset()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = Link(self, self.opened + 1, self._converse(), writer)
        if any(condition.refuses_connections for condition in self.conditions):
            self.refused += 1
            self.turned_away()
            link.reset()
            return
        self.opened += 1
        self.links.append(link)
        self._changed(link)
        self._spawn(self._serve(link, reader))

    async def _serve(self, link: Link[C], reader: asyncio.StreamReader) -> None:
        try:
            await link.serve(reader, self._dial)
        finally:
            self.links.remove(link)
            self._changed(link)
