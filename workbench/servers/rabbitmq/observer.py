"""The workbench's own reader of queues. It connects around the proxy, straight to the broker."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

from pamqp.commands import Basic

from workbench.engine.rig import Rig
from workbench.evidence.records import Outcome
from workbench.servers.rabbitmq.brokers.base import VirtualHost
from workbench.servers.rabbitmq.client import RECONNECT_S, Client, Refused
from workbench.servers.rabbitmq.codec import Command

_PREFETCH = 2_000
_ACK_EVERY_S = 0.02
_BARRIER = "workbench-barrier"


class Observer:
    """One connection, opened again whenever it is lost. What it then gets a second time is marked as redelivered."""

    def __init__(self) -> None:
        # By queue, what is done with each message.
        self.readers: dict[str, Callable[[Command], None]] = {}
        # The queues that are left to fill for now.
        self.unread: set[str] = set()
        self.losses = 0
        # Those that are a service's own, and may go away. It then forgets them.
        self._optional: set[str] = set()
        self.has_lost_a_queue = False
        self._consumed: set[str] = set()
        self._client: Client | None = None
        self._task: asyncio.Task[bool] | None = None
        self._barriers: set[str] = set()
        self._last_tag = 0

    def start(self, rig: Rig, host: VirtualHost) -> None:
        self._rig = rig
        self._task = rig.spawn(self._keep_open(host), "the workbench's observer")

    def read_if_there(self, queue: str, reader: Callable[[Command], None]) -> None:
        self.readers[queue] = reader
        self._optional.add(queue)

    def has_taken_up(self, queues: set[str]) -> bool:
        return queues <= self.readers.keys() and queues - self.unread <= self._consumed

    async def until_unread(self) -> None:
        await self._rig.until(lambda: not self._client or self._consumed <= self.readers.keys() - self.unread)

    async def stop_reading(self, queue: str) -> None:
        self.unread.add(queue)
        await self.until_unread()
        self.readers.pop(queue, None)
        self.unread.discard(queue)

    async def read_to_the_end(self) -> None:
        """Queues keep their order, so once a last message of our own has come out, all the others have."""
        while self._task and not self._task.done() and (queues := self.readers.keys() - self._barriers):
            if (client := self._client) and client.is_open:
                for queue in queues:
                    client.publish(
                        "",
                        queue,
                        Basic.Properties(message_type=_BARRIER),
                        b"",
                        partial(self._note_refusal, queue),
                    )
                await self._rig.until(
                    lambda: (
                        self._barriers >= self.readers.keys()
                        or self._client is not client
                        or bool(self.readers.keys() - self._barriers - queues)
                    )
                )
            else:
                await asyncio.sleep(_ACK_EVERY_S)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _note_refusal(self, queue: str, outcome: Outcome) -> None:
        """A queue that is gone, or is full by design, takes no barrier."""
        if outcome is not Outcome.confirmed and queue in self._optional:
            self._barriers.add(queue)

    async def _keep_open(self, host: VirtualHost) -> None:
        while True:
            with suppress(OSError):
                async with aclosing(await Client.connect(host)) as client:
                    await self._serve(client)
            if self._client:
                self._client, self.losses = None, self.losses + 1
                self._rig.log("the workbench's observer lost its connection")
            await asyncio.sleep(RECONNECT_S)

    async def _serve(self, client: Client) -> None:
        # Each consumer's tag is the name of its queue.
        client.on_delivery, self._last_tag, consumed = self._read, 0, self._consumed
        consumed.clear()
        await client.call(Basic.Qos, prefetch_count=_PREFETCH)
        while not client.ended.done():
            for queue in consumed & self.unread:
                await client.call(Basic.Cancel, consumer_tag=queue)
                consumed.remove(queue)
            for queue in self.readers.keys() - self.unread - consumed:
                consumed.add(queue)
                try:
                    await client.call(Basic.Consume, queue=queue, consumer_tag=queue)
                except Refused:
                    if queue in self._optional:
                        del self.readers[queue]
                        self.has_lost_a_queue = True
                    raise
            self._client = client
            if self._last_tag:
                client.tell(Basic.Ack, delivery_tag=self._last_tag, multiple=True)
                self._last_tag = 0
            await asyncio.wait([client.ended], timeout=_ACK_EVERY_S)
        raise client.ended.result()

    def _read(self, message: Command) -> None:
        queue, self._last_tag = message.method.consumer_tag, message.method.delivery_tag
        if message.properties.get("message_type") == _BARRIER:
            self._barriers.add(queue)
        elif queue in self.readers:
            self.readers[queue](message)
