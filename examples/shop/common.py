"""What the API and the worker share: their database, their queues, and how they stop."""

import logging
import os
import signal
import time
from contextlib import contextmanager, suppress

import pika
import psycopg
from pika.adapters.utils.connection_workflow import AMQPConnectorException

PAUSE_S = 0.5
PARKING = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.parked"}


class Database:
    """One connection, which is made again when it has been lost."""

    def __init__(self):
        self._connection = None

    @contextmanager
    def transaction(self):
        if not self._connection or self._connection.closed:
            # The server may never hear that a link is dead, and must not keep its locks for ever.
            options = "-c idle_in_transaction_session_timeout=5s"
            self._connection = psycopg.connect(
                os.environ["DATABASE_URL"], autocommit=True, connect_timeout=5, options=options
            )
        with self._connection.transaction():
            yield self._connection


def keep_connected(work):
    """Calls `work` with a channel, and with a new one whenever that fails."""
    parameters = pika.URLParameters(os.environ["AMQP_URL"])
    parameters.heartbeat = 5
    while True:
        connection = None
        try:
            connection = pika.BlockingConnection(parameters)
            channel = connection.channel()
            channel.confirm_delivery()
            channel.queue_declare("orders.parked", durable=True)
            channel.queue_declare("orders.placed", durable=True, arguments=PARKING)
            channel.queue_declare("orders.charged", durable=True, arguments=PARKING)
            work(channel)
        except (pika.exceptions.AMQPError, AMQPConnectorException, OSError) as error:
            logging.warning("starting again with the broker: %r", error)
        if connection:
            with suppress(pika.exceptions.AMQPError):
                connection.close()
        time.sleep(PAUSE_S)


def publish(channel, queue, order_id, body):
    """Returns once the broker has it on disk, and raises if it has not."""
    properties = pika.BasicProperties(message_id=order_id, content_type="application/json", delivery_mode=2)
    channel.basic_publish("", queue, body, properties, mandatory=True)


def is_an_order(order):
    return (
        isinstance(order, dict)
        and all(isinstance(order.get(key), str) and order[key].isprintable() for key in ("order", "kind"))
        and 0 < len(order["order"].encode()) < 200
        and type(order.get("amount")) is int
        and 0 < order["amount"] < 2**31
    )


def exit_on_sigterm():
    """Any work may be broken off, since whatever is not yet acknowledged is done again."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
