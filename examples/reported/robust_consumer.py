"""A consumer that leaves recovery to aio-pika's robust connection, and keeps no reference to its queue."""

import asyncio
import gc
import os

import aio_pika


async def subscribe(channel):
    async def on_message(message):
        async with message.process(requeue=True):
            output = aio_pika.Message(b"done", message_id=message.message_id, delivery_mode=2)
            await channel.default_exchange.publish(output, os.environ["WORKBENCH_OUTPUT_QUEUE"])

    name, quorum = os.environ["WORKBENCH_INPUT_QUEUE"], {"x-queue-type": "quorum"}
    await (await channel.declare_queue(name, durable=True, arguments=quorum)).consume(on_message)


async def main():
    connection = await aio_pika.connect_robust(os.environ["WORKBENCH_AMQP_URL"] + "?reconnect_interval=1")
    channel = await connection.channel()
    await subscribe(channel)
    gc.collect()  # In a real process this comes sooner or later.
    await asyncio.Future()


asyncio.run(main())
