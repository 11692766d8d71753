"""On a real RabbitMQ: the workbench against a plain aio-pika script, the proxy's delay, and the time to start.

Takes a seed, and prints JSON.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time

import aio_pika
from timing import EXAMPLES

import workbench as wb
from workbench.infra.ports import LOOPBACK
from workbench.infra.shared import Shared
from workbench.parts.ids import Ids
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker
from workbench.servers.rabbitmq.brokers.base import VirtualHost
from workbench.servers.rabbitmq.messages import Identities
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.wire import AmqpWire
from workbench.wire.proxy import Proxy

MESSAGES, SIZE, IN_FLIGHT = 50_000, 256, 200
QUORUM = {"x-queue-type": "quorum"}


async def plain_rate(url: str) -> float:
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        await channel.set_qos(prefetch_count=1_000)
        queue, done, numbers = (
            await channel.declare_queue("plain", durable=True, arguments=QUORUM),
            asyncio.Event(),
            iter(range(MESSAGES)),
        )
        seen = set()

        async def consume(message: aio_pika.abc.AbstractIncomingMessage) -> None:
            seen.add(message.message_id)
            await message.ack()
            if len(seen) == MESSAGES:
                done.set()

        async def publish() -> None:
            for number in numbers:
                message = aio_pika.Message(bytes(SIZE), message_id=str(number), delivery_mode=2)
                await channel.default_exchange.publish(message, "plain")

        await queue.consume(consume)
        began = time.perf_counter()
        await asyncio.gather(*(publish() for _ in range(IN_FLIGHT)), done.wait())
        return MESSAGES / (time.perf_counter() - began)


async def round_trip_ms(url: str) -> float:
    """The median time from publishing a transient message to receiving it."""
    async with await aio_pika.connect(url) as connection:
        channel, arrivals, times = await connection.channel(publisher_confirms=False), asyncio.Queue(), []
        queue = await channel.declare_queue("echo", durable=True, arguments={"x-queue-type": "classic"})
        await queue.consume(arrivals.put, no_ack=True)
        for number in range(2_000):
            began = time.perf_counter()
            await channel.default_exchange.publish(
                aio_pika.Message(bytes(SIZE), message_id=str(number)), "echo"
            )
            await arrivals.get()
            times.append(time.perf_counter() - began)
        return 1_000 * statistics.median(times)


async def proxy_delay_ms(vhost: VirtualHost) -> float:
    scenario = wb.load_scenario({"service": {"input": {"queue": "echo"}}})
    names = Names.of(scenario.service, "workbench")
    identities = Identities(scenario.service, names, Ids(scenario), lambda _: ("input",))
    steps, links = [], []
    proxy = Proxy(lambda *taken: steps.append(taken), lambda work: links.append(asyncio.create_task(work)))
    in_front = await proxy.listen("service", "broker", vhost.connect, lambda: AmqpWire(identities))
    direct, proxied = [
        await round_trip_ms(vhost.url(vhost.service, LOOPBACK, port)) for port in (vhost.ports[0], in_front)
    ]
    proxy.close()
    await asyncio.gather(*links)
    return proxied - direct


def workbench_rate(scratch: str, seed: int) -> float:
    """From the first publish to the last delivery. The whole load is due at once, so nothing paces it."""
    scenario = {
        "duration": f"{MESSAGES // 100}ms",
        "rate": 100_000,
        "service": {"input": {"template": "x" * SIZE}},
        "contract": {"real_time": False},
    }
    run = wb.run(scenario, seed=seed, output_dir=scratch, progress=False)
    run.require_pass()
    [(seconds,)] = run.sql(
        "select (max(delivered_ms) - (select min(at_ms) from attempts)) / 1000 from fates"
    ).fetchall()
    return run.counts["delivered"] / seconds


def seconds_to_first_message(scratch: str) -> float:
    began = time.time()
    example = EXAMPLES / "service/careful.toml"
    run = wb.run(example, duration="1s", output_dir=scratch, progress=False)
    ended = (run.folder / "evidence.duckdb").stat().st_mtime
    return ended - began - run.rows("select ended_ms from run")[0]["ended_ms"] / 1_000


if __name__ == "__main__":
    with (
        Shared() as shared,
        shared_broker(shared, choose_broker("local", False)).virtual_host("quorum") as vhost,
    ):
        plain = asyncio.run(plain_rate(vhost.url(vhost.service, LOOPBACK, vhost.ports[0])))
        delay_ms = asyncio.run(proxy_delay_ms(vhost))
    with tempfile.TemporaryDirectory() as scratch:
        ours, first_s = workbench_rate(scratch, int(sys.argv[1])), seconds_to_first_message(scratch)
    print(json.dumps({"plain": plain, "ours": ours, "delay_ms": delay_ms, "first_s": first_s}))
