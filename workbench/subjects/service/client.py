"""The workbench's own connections. They go around the fault proxy, straight to the broker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError

from workbench.engine.rig import Rig
from workbench.subjects.service.ledger import Ledger

INPUT_QUEUE, OUTPUT_QUEUE, DEAD_LETTER_QUEUE = "workbench.input", "workbench.output", "workbench.dead-letters"
# aiormq raises a bare RuntimeError for a connection that is closed.
_BROKEN = (AMQPError, ChannelInvalidStateError, OSError, RuntimeError)
_RECONNECT_S = 0.1
_BARRIER = "workbench-barrier"

# Lost connections are what a run is about. Without a handler, Python would print each one.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _Line:
    """One plain connection, opened again whenever it is lost. Each loss is logged."""

    def __init__(
        self, rig: Rig, url: str, role: str, prepare: Callable[[AbstractChannel], Awaitable[None]]
    ) -> None:
        self._rig, self._url, self._role, self._prepare = rig, url, role, prepare
        self._channel: AbstractChannel | None = None
        self._is_up = asyncio.Event()
        self.task = rig.spawn(self._keep_open(), f"the workbench's {role}")

    async def channel(self) -> AbstractChannel:
        while self._channel is None or self._channel.is_closed:
            self._is_up.clear()
            await self._is_up.wait()
        return self._channel

    async def _keep_open(self) -> None:
        while True:
            with suppress(*_BROKEN):
                await self._serve()
            await asyncio.sleep(_RECONNECT_S)

    async def _serve(self) -> None:
        async with await aio_pika.connect(self._url, timeout=30) as connection:
            channel = await connection.channel(on_return_raises=True)
            await self._prepare(channel)
            self._channel = channel
            self._is_up.set()
            try:
                await self._rig.until(lambda: channel.is_closed)
                self._rig.log(f"the workbench's {self._role} lost its connection")
            finally:
                self._channel = None


class Client:
    """Publishing has a connection of its own, because an alarm blocks every connection that publishes."""

    def __init__(self, rig: Rig, url: str, ledger: Ledger) -> None:
        self._rig, self._url, self._ledger = rig, url, ledger
        self._lines: list[_Line] = []
        self._barriers: set[str] = set()

    async def start(self) -> None:
        self._lines = [
            _Line(self._rig, self._url, "publisher", lambda _: asyncio.sleep(0)),
            _Line(self._rig, self._url, "observer", self._observe),
        ]
        for line in self._lines:
            await line.channel()

    async def publish(self, message_id: str, body: bytes, queue: str = INPUT_QUEUE) -> bool:
        """Whether it was confirmed. While the broker is down, this waits for it; it never sends twice."""
        channel = await self._lines[0].channel()
        message = aio_pika.Message(
            body,
            message_id=message_id,
            content_type="application/json",
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
        )
        try:
            await channel.default_exchange.publish(message, queue)
        except _BROKEN:
            return False
        return True

    async def input_state(self) -> tuple[int, int] | None:
        """Ready messages and consumers, from the queue itself; None while the broker is away."""
        channel = await self._lines[1].channel()
        try:
            state = (await channel.declare_queue(INPUT_QUEUE, passive=True)).declaration_result
        except _BROKEN:
            return None
        return state.message_count or 0, state.consumer_count or 0

    async def read_to_the_end(self) -> None:
        """Queues keep their order, so once a last message of our own has come out, all the others have."""
        for queue in (OUTPUT_QUEUE, DEAD_LETTER_QUEUE):
            while not await self.publish(_BARRIER, b"{}", queue):
                await asyncio.sleep(_RECONNECT_S)
        await self._rig.until(lambda: len(self._barriers) == 2)

    async def close(self) -> None:
        for line in self._lines:
            line.task.cancel()
        await asyncio.gather(*(line.task for line in self._lines), return_exceptions=True)

    async def _observe(self, channel: AbstractChannel) -> None:
        await channel.set_qos(prefetch_count=1_000)
        for queue, record in (
            (OUTPUT_QUEUE, self._ledger.output),
            (DEAD_LETTER_QUEUE, self._ledger.dead_lettered),
        ):
            await (await channel.get_queue(queue)).consume(self._reader(queue, record))

    def _reader(
        self, queue: str, record: Callable[[str, bool], None]
    ) -> Callable[[AbstractIncomingMessage], Awaitable[None]]:
        async def read(message: AbstractIncomingMessage) -> None:
            if message.message_id == _BARRIER:
                self._barriers.add(queue)
            else:
                record(message.message_id or "(no message_id)", bool(message.redelivered))
            with suppress(*_BROKEN):
                await message.ack()

        return read
