"""Charges each purchase once, and says so. A quote needs nothing."""

import json
import logging

import psycopg
from common import PAUSE_S, Database, exit_on_sigterm, is_an_order, keep_connected, publish

database = Database()


def charge(order):
    """Of two copies of an order, only the one that adds the charge adds to the till."""
    with database.transaction() as db:
        values = order["order"], order["amount"]
        if db.execute("insert into charges values (%s, %s) on conflict do nothing", values).rowcount:
            db.execute("update till set total = total + %s", [order["amount"]])


def main(charge=charge):
    def handle(channel, delivery, _properties, body):
        try:
            order = json.loads(body)
        except ValueError:
            order = None
        if not is_an_order(order):
            channel.basic_reject(delivery.delivery_tag, requeue=False)
            return
        if order["kind"] == "purchase":
            try:
                charge(order)
            except psycopg.Error as error:
                logging.warning("could not charge %s: %s", order["order"], error)
                channel.connection.sleep(PAUSE_S)
                channel.basic_reject(delivery.delivery_tag, requeue=True)
                return
            # Also for a copy, since the first may have got no further than its commit.
            receipt = json.dumps({"order": order["order"], "charged": order["amount"]})
            publish(channel, "orders.charged", order["order"], receipt)
        channel.basic_ack(delivery.delivery_tag)

    def consume(channel):
        channel.basic_qos(prefetch_count=10)
        channel.basic_consume("orders.placed", handle)
        channel.start_consuming()

    exit_on_sigterm()
    keep_connected(consume)


if __name__ == "__main__":
    main()
