"""An application with a database and a webhook: what the proxy adds to its work, and the memory of a long run.

As a script, it takes `delays` or `memory`, and a number of messages, and prints JSON.
"""

import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from page import Page
from timing import script, timed

TIMED_MESSAGES, MANY_MESSAGES = 1_000, 100_000
SCHEMA = "create table charges (id text primary key, amount integer)"
# With DIRECT, it does each thing around the proxy as well, and prints how long each way took.
WORKER = """
import http.client, json, os, signal, time
import pika, psycopg

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
databases = [psycopg.connect(os.environ["DB"], autocommit=True, options="-c synchronous_commit=off")]
hooks = [http.client.HTTPConnection("127.0.0.1", int(os.environ["HOOK"]))]
if direct := int(os.environ["DIRECT"]):
    [port] = databases[0].execute("select inet_server_port()").fetchone()
    databases.append(psycopg.connect(os.environ["DB"], autocommit=True, port=port))
    hooks.append(http.client.HTTPConnection("127.0.0.1", direct))

def statement(way, order):
    databases[way].execute("select amount from charges where id = %(id)s", order).fetchall()

def call(way, order):
    hooks[way].request("POST", "/paid", json.dumps(order).encode(), {"content-type": "application/json"})
    hooks[way].getresponse().read()

channel = pika.BlockingConnection(pika.URLParameters(os.environ["BROKER"])).channel()
channel.basic_qos(prefetch_count=100)
channel.queue_declare("orders", durable=True)
channel.queue_declare("paid", durable=True)
with open("times.jsonl", "w", buffering=1) as times:
    for number, (delivery, _, body) in enumerate(channel.consume("orders")):
        order = json.loads(body)
        databases[0].execute("insert into charges values (%(id)s, %(amount)s)", order)
        for work in (statement, call):
            for way in ([0, 1] if number % 2 else [1, 0]) if direct else [0]:
                began = time.perf_counter()
                work(way, order)
                print(json.dumps([work.__name__, way, time.perf_counter() - began]), file=times)
        channel.basic_publish("", "paid", body)
        channel.basic_ack(delivery.delivery_tag)
"""


class Webhook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def run(folder: Path, load: dict[str, int], own_port: int = 0) -> dict[str, int]:
    """With no port, the stand-in answers."""
    import workbench as wb

    (folder / "schema.sql").write_text(SCHEMA)
    (folder / "worker.py").write_text(WORKER)
    service = {
        "command": ["{python}", "worker.py"],
        "folder": str(folder),
        "env": {"BROKER": "{broker.url}", "DB": "{db.url}", "HOOK": "{hook.port}", "DIRECT": own_port},
        "input": {"queue": "orders", "template": '{"id": "$id", "amount": $amount}', "id": "json:id"},
        "expect": ["row db.charges", "call hook POST /paid", "message paid"],
    }
    dependencies: dict[str, Any] = {
        "db": {"kind": "postgres", "setup": str(folder / "schema.sql")},
        "hook": {"kind": "http"} | ({"url": f"http://127.0.0.1:{own_port}"} if own_port else {}),
    }
    contract = {"shutdown_within": "1h", "real_time": False}
    scenario = {"service": service, "dependencies": dependencies, "load": load, "contract": contract}
    done = wb.run(scenario, output_dir=folder / "runs", progress=False)
    done.require_pass()
    return done.rows("select count(*) as steps from steps")[0]


def delays(folder: Path, messages: int) -> dict[str, float]:
    """In a whole run, so that recording each step counts too."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        serving = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        serving.start()
        try:
            run(folder, {"messages": messages, "at_once": 1}, server.server_port)
        finally:
            serving.terminate()
    times = [json.loads(line) for line in (folder / "times.jsonl").read_text().splitlines()]

    def median_ms(*which: object) -> float:
        return 1_000 * statistics.median(one[2] for one in times if one[:2] == [*which])

    return {work: median_ms(work, 0) - median_ms(work, 1) for work in ("statement", "call")}


def memory(folder: Path, messages: int) -> dict[str, float]:
    """Of the workbench's own process, through to the verdict."""
    counts = run(folder, {"messages": messages})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {**counts, "megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10)}


def print_delays(page: Page) -> None:
    added_ms = timed(script("systems.py", "delays", TIMED_MESSAGES)).printed
    page.row("What the proxy adds to a statement", "0.3 ms", f"{added_ms['statement']:.2f} ms")
    page.row("What it adds to an HTTP call", "0.3 ms", f"{added_ms['call']:.2f} ms")


def print_memory(page: Page) -> None:
    timing = timed(script("systems.py", "memory", MANY_MESSAGES))
    page.row(
        f"A run of {MANY_MESSAGES:,} messages, with {timing.printed['steps']:,} steps",
        "1,024 MB",
        f"{timing.printed['megabytes']:,.0f} MB, {timing.seconds:.0f} s",
    )


SYSTEMS = {"proxy-delays": print_delays, "system-memory": print_memory}


def print_systems(page: Page, names: list[str]) -> None:
    page.text("## Applications with dependencies")
    page.table(["What"], ["Aim", "Reached"])
    for name in names:
        with page.going_on():
            SYSTEMS[name](page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"delays": delays, "memory": memory}[sys.argv[1]](Path(scratch), int(sys.argv[2]))))
