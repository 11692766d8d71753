"""The workbench's own view of the queues. It connects around the fault proxy, straight to the broker."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import Any

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError

from workbench.engine.rig import Rig
from workbench.evidence.records import Message
from workbench.infra.amqp import Flow, Identify
from workbench.infra.brokers.base import Place
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.messages import headers_as_json
from workbench.subjects.service.topology import Topology

# aiormq raises a bare RuntimeError for a connection that is closed.
BROKEN = (AMQPError, ChannelInvalidStateError, OSError, RuntimeError)
RECONNECT_S = 0.1
_PREFETCH = 2_000
_ACK_AFTER_S = 0.02
_BARRIER = "workbench-barrier"

# Lost connections are what a run is about. Without a handler, Python would print each one.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Observer:
    """One plain connection, opened again whenever it is lost. Each loss is logged."""

    def __init__(self, rig: Rig, place: Place, topology: Topology, flow: Flow, ledger: Ledger) -> None:
        self._rig, self._place, self._topology, self._ledger = rig, place, topology, ledger
        self._readers: dict[str, tuple[Identify, Callable[[str, bool], None]]] = {
            topology.dead_letter_queue: (flow.identify_input, ledger.dead_lettered),
            topology.output_queue: (flow.identify_output, ledger.output),
        }
        if not topology.effect_is_a_message:  # What such a service also publishes is its own business.
            self._readers[topology.output_queue] = (flow.identify_output, lambda *_: None)
        if topology.output_queue == topology.input_queue:
            self._readers[topology.output_queue] = (flow.identify_input, ledger.consumed_by_the_workbench)
        self._ports = cycle(place.ports)
        self._channel: AbstractChannel | None = None
        self._task: asyncio.Task[bool] | None = None
        self._barriers: set[str] = set()
        self._unacknowledged_tag = 0
        self._identify_input = flow.identify_input
        self._copied: set[str] = set()
        self.losses = 0
        # The queues that are left to fill for now.
        self.unread: set[str] = set()

    def keep_copies(self, *queues: str) -> None:
        """Store the messages of these queues as evidence. Call this before `start`."""
        self._copied.update(queues)
        for queue in queues:
            self._readers.setdefault(queue, (self._identify_input, lambda *_: None))

    async def start(self) -> None:
        """Declares the topology. Raises, with the broker's own words, if it cannot be reached or refuses."""
        async with await self.connect() as connection:
            await self._topology.declare(await connection.channel())
        self._task = self._rig.spawn(self._keep_open(), "the workbench's observer")
        await self.channel()

    async def channel(self) -> AbstractChannel:
        while self._channel is None or self._channel.is_closed:
            await asyncio.sleep(0.01)
        return self._channel

    async def ready_inputs(self) -> int | None:
        return await self.ready_in(self._topology.input_queue)

    async def ready_in(self, name: str) -> int | None:
        """From the queue itself, because the management API lags. None while the broker is away."""
        try:
            queue = await (await self.channel()).declare_queue(name, passive=True)
        except BROKEN:
            return None
        return queue.declaration_result.message_count

    async def read_to_the_end(self) -> None:
        """Queues keep their order, so once a last message of our own has come out, all the others have."""
        while self._task and (queues := self._readers.keys() - self._barriers):
            with suppress(*BROKEN):
                for queue in queues:
                    await (await self.channel()).default_exchange.publish(
                        aio_pika.Message(b"", type=_BARRIER), queue
                    )
                await self._rig.until(lambda: self._barriers == self._readers.keys() or self._channel is None)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        with suppress(*BROKEN):
            if self._place.shared_prefix:
                async with await self.connect() as connection:
                    await self._topology.remove(await connection.channel())

    async def connect(self) -> AbstractConnection:
        place = self._place
        return await aio_pika.connect(
            place.url(place.workbench, place.host, next(self._ports), place.tls), timeout=30
        )

    async def _keep_open(self) -> None:
        while True:
            with suppress(*BROKEN):
                await self._serve()
            await asyncio.sleep(RECONNECT_S)

    async def _serve(self) -> None:
        async with await self.connect() as connection:
            channel = await connection.channel()
            await channel.set_qos(prefetch_count=_PREFETCH)
            # The layer beneath aio-pika, which builds no object for each message and can acknowledge in batches.
            plain: Any = await channel.get_underlay_channel()
            self._unacknowledged_tag = 0
            tags: dict[str, str] = {}
            await self._match_consumers(plain, tags)
            self._channel = channel
            try:
                # A deleted queue cancels its consumer, and leaves the channel open.
                while not channel.is_closed and len(plain.consumers) == len(tags):
                    await self._match_consumers(plain, tags)
                    if tag := self._unacknowledged_tag:
                        self._unacknowledged_tag = 0
                        await plain.basic_ack(tag, multiple=True)
                    await asyncio.sleep(_ACK_AFTER_S)
            finally:
                if self._rig.phase != "connections_closing":
                    self.losses += 1
                    self._rig.log("the workbench's observer lost its connection")
                self._channel = None

    async def _match_consumers(self, plain: Any, tags: dict[str, str]) -> None:
        for queue, (identify, record) in self._readers.items():
            if queue in tags and queue in self.unread:
                await plain.basic_cancel(tags.pop(queue))
            elif queue not in tags and queue not in self.unread:
                tags[queue] = (
                    await plain.basic_consume(queue, self._reader(queue, identify, record))
                ).consumer_tag

    def _copy(self, event_id: str, queue: str, message: Any) -> None:
        self._rig.recorder.note(
            Message(
                at_ms=self._rig.clock.now_ms,
                event_id=event_id,
                routing_key=message.delivery.routing_key,
                headers=headers_as_json(message.header.properties.headers),
                body=bytes(message.body),
                is_dead_letter=queue == self._topology.dead_letter_queue,
            )
        )

    def _reader(self, queue: str, identify: Identify, record: Callable[[str, bool], None]) -> Any:
        async def read(message: Any) -> None:
            properties = message.header.properties
            if properties.message_type == _BARRIER:
                self._barriers.add(queue)
            else:
                record(
                    event_id := identify(properties, message.body) or "(no id)", message.delivery.redelivered
                )
                if queue in self._copied:
                    self._copy(event_id, queue, message)
            self._unacknowledged_tag = message.delivery.delivery_tag

        return read
