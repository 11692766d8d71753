"""A small pika consumer, whose work each test writes."""

from support import column, write

WORKER = """
import json, os, signal, sqlite3, sys, time, pika
{setup}
channel = pika.BlockingConnection(pika.URLParameters(os.environ[{url!r}] + {query!r})).channel()
channel.basic_qos(prefetch_count=5)
INPUT, seen = os.environ["WORKBENCH_INPUT_QUEUE"], set()
{prepare}

def is_first(key):
    return key not in seen and not seen.add(key)

def done(message_id):
    channel.basic_publish("", os.environ["WORKBENCH_OUTPUT_QUEUE"], "", pika.BasicProperties(message_id=message_id))

def work(method, properties, body):
    name = properties.message_id
    number = int(name[-4:]) if name[-4:].isdigit() else 0
    {work}

def on_message(_, method, properties, body):
    if work(method, properties, body) is None:
        channel.basic_ack(method.delivery_tag)

channel.basic_consume({queue}, on_message)
channel.start_consuming()
"""


def worker(
    work="done(name)",
    setup="",
    url="WORKBENCH_AMQP_URL",
    queue="INPUT",
    prepare="",
    query="",
    **service,
):
    """`setup` runs before it connects, and `prepare` after. It acknowledges a message if `work` returns None."""
    write(
        "worker.py", WORKER.format(work=work, setup=setup, url=url, queue=queue, prepare=prepare, query=query)
    )
    return {"service": {"command": ["{python}", "worker.py"], **service}}


def within(length, **terms):
    return {"contract": {"recover_within": length, **terms}}


def places(run):
    """By number, where each input ended that is not simply done."""
    query = "select event_key >> 10, place from raw.places where place <> 'done'"
    return dict(run.sql(query).fetchall())


def diagnosed(run, words):
    return any(words in text for text in run.summary.diagnoses)


def numbered(run, *numbers):
    return column(run, f"select event_id from events where sequence in {(*numbers, -1)} order by 1")
