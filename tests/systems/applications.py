"""Small applications that know nothing of the workbench, each put together from a few lines."""

import sys
from pathlib import Path
from textwrap import dedent, indent

import psutil
from support import write

BY_URL = 'pika.URLParameters(os.environ["AMQP_URL"])'
CONSUMES_ORDERS = 'consume("orders")'
PASSES_IT_ON = 'send("", "done", body)'

_PROGRAM = """
import json, os, sys, urllib.request, pika
with open("pids", "a") as pids:
    print(os.getpid(), file=pids)
channel = pika.BlockingConnection({address}).channel()

def send(exchange, key, body, **properties):
    channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2, **properties))

def handle(_, method, properties, body):
{handle}
    channel.basic_ack(method.delivery_tag)

def consume(queue, *bindings):
    for exchange, key in bindings:
        channel.queue_bind(queue, exchange, key)
    channel.basic_consume(queue, handle)

{start}
channel.start_consuming()
"""


def application(start=CONSUMES_ORDERS, handle=PASSES_IT_ON, address=BY_URL, name="app.py"):
    """Writes it, and returns its command."""
    parts = {"start": dedent(start), "handle": indent(dedent(handle), "    "), "address": address}
    return [sys.executable, write(name, _PROGRAM.format(**parts))]


def built_in(port):
    """An address with a login and a virtual host that no broker here has."""
    return f'pika.URLParameters("amqp://shop:own-password@127.0.0.1:{port}/shop")'


def started():
    return [int(pid) for pid in Path("pids").read_text().split()] if Path("pids").exists() else []


def left_running():
    return list(filter(psutil.pid_exists, started()))
