"""A blocking consumer, with pika."""

import json
import os
import signal
import time
from pathlib import Path

import pika
from pika.exceptions import AMQPError

# pika cannot time out a confirm, so an alarm does: it ends the process, and the orchestrator starts another.
CONFIRM_WITHIN_S = 8


def on_message(channel, method, properties, body):
    try:
        amount = json.loads(body)["payload"]["amount"]
    except ValueError:
        channel.basic_reject(method.delivery_tag, requeue=False)
        return
    output = pika.BasicProperties(
        message_id=properties.message_id, delivery_mode=pika.DeliveryMode.Persistent
    )
    signal.alarm(CONFIRM_WITHIN_S)
    try:
        channel.basic_publish(
            "", os.environ["WORKBENCH_OUTPUT_QUEUE"], json.dumps({"charged": amount}), output, True
        )
    finally:
        signal.alarm(0)
    channel.basic_ack(method.delivery_tag)


while True:
    try:
        url = Path(os.environ["WORKBENCH_AMQP_URL_FILE"]).read_text()
        with pika.BlockingConnection(pika.URLParameters(f"{url}?heartbeat=4")) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            channel.basic_qos(prefetch_count=10)
            channel.basic_consume(os.environ["WORKBENCH_INPUT_QUEUE"], on_message)
            channel.start_consuming()
    except (AMQPError, OSError) as error:
        print(f"reconnecting after {error!r}")
    time.sleep(0.5)
