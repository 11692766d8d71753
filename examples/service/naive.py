"""A consumer that works on a good day. The workbench's report says what each fault does to it."""

import asyncio
import json
import os

import aio_pika


async def main():
    connection = await aio_pika.connect(os.environ["WORKBENCH_AMQP_URL"])
    channel = await connection.channel()
    queue = await channel.get_queue(os.environ["WORKBENCH_INPUT_QUEUE"])

    async def on_message(message):
        await message.ack()
        event = json.loads(message.body)
        await asyncio.sleep(0.05)  # The work.
        body = json.dumps({"charged": event["payload"]["amount"]}).encode()
        output = aio_pika.Message(body, message_id=message.message_id)
        await channel.default_exchange.publish(output, os.environ["WORKBENCH_OUTPUT_QUEUE"])

    await queue.consume(on_message)
    await asyncio.Future()


asyncio.run(main())
