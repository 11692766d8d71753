"""The reference consumer of the drills: it answers each input with one output, and rejects what is not JSON."""

import asyncio
import json
import os
from functools import partial

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from workbench.programs.connected import PATIENCE_S, Connected


class Worker(Connected):
    # What the reconnect drill states unless it is told otherwise.
    base_s, cap_s, jitter_s = 1.0, 4.0, 0.2

    async def work(self, channel: AbstractChannel) -> None:
        await self.consume(
            channel, int(os.environ.get("WORKBENCH_PREFETCH", 20)), partial(self.handle, channel)
        )

    async def handle(self, channel: AbstractChannel, message: AbstractIncomingMessage) -> None:
        try:
            amount = json.loads(message.body)["payload"]["amount"]
        except (ValueError, LookupError, TypeError):
            await message.reject(requeue=False)
            return
        await asyncio.sleep(
            amount % 40 / 1_000
        )  # Work takes more or less time, so replicas overtake each other.
        output = aio_pika.Message(
            b"{}", message_id=message.message_id, delivery_mode=aio_pika.DeliveryMode.PERSISTENT
        )
        await channel.default_exchange.publish(
            output, os.environ["WORKBENCH_OUTPUT_QUEUE"], timeout=PATIENCE_S
        )
        await self.acknowledge(message)

    async def acknowledge(self, message: AbstractIncomingMessage) -> None:
        await message.ack()


if __name__ == "__main__":
    Worker().main()
