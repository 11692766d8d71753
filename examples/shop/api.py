"""Takes orders over HTTP. Each is stored with its message in one transaction, and a relay sends that on."""

import json
import logging
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
from common import PAUSE_S, Database, exit_on_sigterm, is_an_order, keep_connected, publish

TRIES = 10
database, one_at_a_time, has_news = Database(), threading.Lock(), threading.Event()


def store(order):
    """Doing it twice is harmless, so it is safe to try again when a commit's outcome is unknown."""
    for _ in range(TRIES):
        try:
            with one_at_a_time, database.transaction() as db:
                values = order["order"], order["kind"], order["amount"]
                if db.execute(
                    "insert into orders values (%s, %s, %s) on conflict do nothing", values
                ).rowcount:
                    db.execute("insert into outbox values (%s, %s)", (order["order"], json.dumps(order)))
        except psycopg.Error as error:
            logging.warning("could not store %s: %s", order["order"], error)
            time.sleep(PAUSE_S)
        else:
            has_news.set()
            return True
    return False


class Orders(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            order = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        except ValueError:
            order = None
        if self.path != "/orders":
            self.send_response(404)
        elif not is_an_order(order):
            self.send_response(400)
        else:
            self.send_response(202 if store(order) else 503)
        self.send_header("content-length", "0")
        self.end_headers()


class Server(ThreadingHTTPServer):
    # A new version starts before the old one stops.
    allow_reuse_port = True
    request_queue_size = 128


def relay_one(own, channel):
    """The row goes only after the broker's confirm. Its lock keeps other relays off it."""
    with own.transaction() as db:
        row = db.execute("select order_id, body from outbox limit 1 for update skip locked").fetchone()
        if row:
            publish(channel, "orders.placed", *row)
            db.execute("delete from outbox where order_id = %s", row[:1])
    return bool(row)


def main():
    own = Database()

    def relay(channel):
        while True:
            has_news.clear()
            try:
                while relay_one(own, channel):
                    pass
            except psycopg.Error as error:
                logging.warning("could not relay: %s", error)
            has_news.wait(PAUSE_S)
            channel.connection.process_data_events()

    exit_on_sigterm()
    server = Server(("127.0.0.1", int(os.environ["PORT"])), Orders)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    keep_connected(relay)


if __name__ == "__main__":
    main()
