"""What the reference programs share: one chain of connection attempts, and an orderly end on SIGTERM."""

import asyncio
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError

from workbench.backoff import backoff

PATIENCE_S = 5


class Connected(ABC):
    # aiormq raises a bare RuntimeError for a connection that is closed.
    broken: ClassVar[tuple[type[Exception], ...]] = (
        AMQPError,
        ChannelInvalidStateError,
        OSError,
        RuntimeError,
    )
    base_s, cap_s, jitter_s = 0.2, 2.0, 0.1

    def __init__(self) -> None:
        self.stopping = asyncio.Event()
        self.failures = 0

    @abstractmethod
    async def work(self, channel: AbstractChannel) -> None:
        """Return when stopping. Raise when a connection is lost."""

    def main(self) -> None:
        asyncio.run(self.stay_connected())

    async def stay_connected(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.stopping.set)
        while not self.stopping.is_set():
            try:
                await self.connect_and_work()
            except self.broken as error:
                print(f"reconnecting after {error!r}")
            await self.pause(self.next_delay_s())

    async def connect_and_work(self) -> None:
        # With the default heartbeat, a silent link would go unnoticed for three minutes.
        connection = await aio_pika.connect(self.url(), heartbeat=2, timeout=PATIENCE_S)
        try:
            await self.work(await connection.channel(on_return_raises=True))
        finally:
            with suppress(*self.broken):
                await asyncio.wait_for(connection.close(), 1)

    def url(self) -> str:
        """Read each time, because the secret may have been rotated."""
        return Path(os.environ["WORKBENCH_AMQP_URL_FILE"]).read_text()

    def next_delay_s(self) -> float:
        self.failures += 1
        return backoff(self.failures - 1, base=self.base_s, cap=self.cap_s, jitter=self.jitter_s)

    def succeeded(self) -> None:
        self.failures = 0

    async def pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)

    async def consume(
        self,
        channel: AbstractChannel,
        prefetch: int,
        handle: Callable[[AbstractIncomingMessage], Awaitable[None]],
    ) -> None:
        """Until stopping, and then until the messages in hand are done. What `handle` raises is raised here."""
        await channel.set_qos(prefetch_count=prefetch)
        queue = await channel.get_queue(os.environ["WORKBENCH_INPUT_QUEUE"])
        working: set[Any] = set()
        errors: list[Exception] = []

        async def on_message(message: AbstractIncomingMessage) -> None:
            working.add(task := asyncio.current_task())
            try:
                await handle(message)
            except Exception as error:
                errors.append(error)
            finally:
                working.discard(task)

        tag = await queue.consume(on_message)
        self.succeeded()
        plain: Any = await channel.get_underlay_channel()
        while not self.stopping.is_set():
            if errors or channel.is_closed or tag not in plain.consumers:
                raise errors[0] if errors else ConnectionError("the consumer is gone")
            await self.pause(0.02)
        await queue.cancel(tag, timeout=PATIENCE_S)
        await asyncio.gather(*working, return_exceptions=True)
