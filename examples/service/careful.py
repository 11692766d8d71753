"""A consumer that loses nothing and never stops. Each comment names the fault that its line is for."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import aio_pika
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError, DeliveryError

BROKEN = (AMQPError, ChannelInvalidStateError, OSError, RuntimeError)


async def handle(message, exchange):
    try:
        event = json.loads(message.body)
    except ValueError:
        await message.reject(requeue=False)  # poison: set it aside, and do not try it again.
        return
    await asyncio.sleep(0.05)  # The work.
    output = aio_pika.Message(
        json.dumps({"charged": event["payload"]["amount"]}).encode(),
        message_id=message.message_id,
        delivery_mode=aio_pika.DeliveryMode.PERSISTENT,  # broker_restart
    )
    try:
        # lose_confirms: never wait for ever.
        await exchange.publish(output, os.environ["WORKBENCH_OUTPUT_QUEUE"], timeout=5)
    except (TimeoutError, DeliveryError):  # unbind: it came back, so try again in a moment.
        await asyncio.sleep(0.5)
        await message.nack(requeue=True)
    else:
        await message.ack()  # service_kill: only once the output is safe.


async def consume(stopping):
    url = Path(os.environ["WORKBENCH_AMQP_URL_FILE"]).read_text()  # rotate_credentials: read it each time.
    # half_open: with the default heartbeat, a silent link goes unnoticed for three minutes.
    async with await aio_pika.connect(url, heartbeat=2, timeout=5) as connection:
        channel = await connection.channel(on_return_raises=True)
        await channel.set_qos(prefetch_count=20)
        queue = await channel.get_queue(os.environ["WORKBENCH_INPUT_QUEUE"])
        exchange = await channel.get_exchange(sys.argv[1]) if sys.argv[1:] else channel.default_exchange
        working = set()

        async def on_message(message):
            working.add(task := asyncio.current_task())
            try:
                await handle(message, exchange)
            finally:
                working.discard(task)

        tag = await queue.consume(on_message)
        consumers = (
            await channel.get_underlay_channel()
        ).consumers  # queue_delete: the broker can cancel ours.
        while not stopping.is_set() and not channel.is_closed and tag in consumers:
            await asyncio.sleep(0.05)
        await queue.cancel(tag, timeout=5)  # rolling_deploy: take no more, and finish the rest.
        await asyncio.gather(*working, return_exceptions=True)


async def main():
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    while not stopping.is_set():  # reset, refuse, broker_restart: start again from the top.
        try:
            await consume(stopping)
        except BROKEN as error:
            print(f"reconnecting after {error!r}")
            await asyncio.sleep(0.5)


asyncio.run(main())
