"""Producers under test. The workbench calls one of these with each event."""

import json
import os
from functools import cache

URL, QUEUE = os.environ["WORKBENCH_AMQP_URL"], os.environ["WORKBENCH_INPUT_QUEUE"]
exchanges = {}


async def aio_pika_default(event, on_return_raises=False):
    import aio_pika

    if not exchanges:
        channel = await (await aio_pika.connect_robust(URL)).channel(on_return_raises=on_return_raises)
        exchanges["orders"] = await channel.get_exchange("orders")
    message = aio_pika.Message(json.dumps(event).encode(), message_id=event["id"], delivery_mode=2)
    await exchanges["orders"].publish(message, "order.placed")


async def aio_pika_raising(event):
    await aio_pika_default(event, on_return_raises=True)


@cache
def kombu_producer(confirms):
    import kombu

    return kombu.Connection(URL, transport_options={"confirm_publish": confirms}).Producer()


def kombu_default(event, confirms=False):
    try:
        kombu_producer(confirms).publish(event, routing_key=QUEUE, message_id=event["id"])
    except Exception:
        kombu_producer.cache_clear()
        raise


def kombu_confirmed(event):
    kombu_default(event, confirms=True)


@cache
def pika_channel(confirms):
    import pika

    channel = pika.BlockingConnection(pika.URLParameters(URL)).channel()
    if confirms:
        channel.confirm_delivery()
    return channel


def pika_unconfirmed(event, confirms=False, delivery_mode=2):
    import pika

    properties = pika.BasicProperties(message_id=event["id"], delivery_mode=delivery_mode)
    try:
        pika_channel(confirms).basic_publish("", QUEUE, json.dumps(event), properties)
    except pika.exceptions.AMQPError:  # Connect again, and send it again.
        pika_channel.cache_clear()
        pika_channel(confirms).basic_publish("", QUEUE, json.dumps(event), properties)


def pika_confirmed(event):
    pika_unconfirmed(event, confirms=True)


def pika_transient(event):
    pika_unconfirmed(event, confirms=True, delivery_mode=1)
