"""A small consumer around a few lines of a test's own, and a run of it whose effects are learned."""

import json
from textwrap import dedent, indent

from support import service_run, write

# Whatever a handler raises, it gets the message again.
PROGRAM = """
import json, os, signal, time, traceback, uuid
import pika

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))

def send(key, body, exchange="events", **properties):
    channel.basic_publish(exchange, key, json.dumps(body), pika.BasicProperties(delivery_mode=2, **properties))

def handle(order, again, properties):
%s

while True:
    try:
        channel = pika.BlockingConnection(pika.URLParameters(os.environ["BROKER"])).channel()
        channel.confirm_delivery()
        channel.exchange_declare("events", "topic", durable=True)
        channel.queue_declare("orders", durable=True)
        for delivery, properties, body in channel.consume("orders"):
            try:
                handle(json.loads(body), delivery.redelivered, properties)
            except pika.exceptions.AMQPError:
                raise
            except Exception:
                traceback.print_exc()
                time.sleep(0.2)
                channel.basic_reject(delivery.delivery_tag)
            else:
                channel.basic_ack(delivery.delivery_tag)
    except pika.exceptions.AMQPError:
        time.sleep(0.05)
"""
INPUT = {"queue": "orders", "template": '{"id": "$id", "n": $sequence}', "id": "json:id"}


def run_handler(shared, code, faults=(), dependencies=None, env=None, input=None, within="10s", **keys):
    """Two inputs for each fault, and two more. A test that waits for a loss gives a short `within`."""
    write("handler.py", PROGRAM % indent(dedent(code), "    "))
    service = {
        "command": ["{python}", "-u", "handler.py"],
        "env": {"BROKER": "{broker.url}", **(env or {})},
        "input": INPUT | (input or {}),
        "quiet": "200ms",
        **({} if "expect" in keys else {"effects": "learned"}),
        **keys,
    }
    source = {"service": service, **({"dependencies": dependencies} if dependencies else {})}
    load = {"messages": 2 + 2 * len(faults)}
    return service_run(
        shared, None, source | {"faults": faults}, load=load, contract={"recover_within": within}
    )


def passes(run):
    """Repeats that a fault caused are no failure, but a parked message is."""
    assert run.summary.passed and not run.counts["dead_lettered"], str(run)
    return run


def fails(run, *checks):
    """Returns what those checks found. So short a `within` may be too short for `recovery` as well."""
    violated = {name for name, check in run.checks.items() if check.status == "violated"}
    assert (run.verdict, violated - {"recovery"}) == ("fail_contract", set(checks)), str(run)
    return " ".join(finding.detail for check in checks for finding in run.checks[check].findings)


def expected(run):
    """By effect, the fields that were compared."""
    return {one["effect"]: json.loads(one["example"] or "null") for one in run.summary.expected}


def not_checked(run):
    return "\n".join(run.summary.not_checked)
