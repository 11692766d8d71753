import asyncio
import math
from fractions import Fraction

import aio_pika
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.testing import ChannelDouble, backoff


@given(st.integers(0, 3_000), st.floats(1e-3, 1e3), st.floats(1e-3, 1e9), st.floats(0, 10))
def test_backoff_is_the_formula_at_any_attempt(attempt, base, cap, jitter):
    exact = float(min(Fraction(base) * 2**attempt, Fraction(cap)))
    assert math.isclose(
        backoff(attempt, base=base, cap=cap, jitter=jitter, random=lambda: 0.5), exact + jitter / 2
    )
    assert backoff(10**400, base=base, cap=cap) == cap


def test_the_clock_shows_that_a_time_out_is_a_boundary(virtual_clock, channel_double):
    async def test():
        channel_double.hang_next("publish")
        publishing = asyncio.create_task(channel_double.default_exchange.publish(b"", "key", timeout=30))
        await virtual_clock.advance(29.999)
        assert not publishing.done()
        await virtual_clock.advance(0.001)
        return type(publishing.exception()), virtual_clock.now

    assert virtual_clock.run(test()) == (TimeoutError, 30)


async def wait_for_ever():
    await asyncio.Event().wait()


async def heartbeat():
    while True:
        await asyncio.sleep(5)


async def leave_a_timer():
    asyncio.get_running_loop().call_later(5, print)


async def beside(background, work):
    task = asyncio.create_task(background)
    await work
    return task


async def fail():
    raise KeyError("nobody awaited this")


@pytest.mark.parametrize(
    ("test", "error", "message"),
    [
        (
            wait_for_ever,
            AssertionError,
            r"await in wait_for_ever\(\) at test_unit_helpers.py:\d+ can never finish",
        ),
        (
            lambda: beside(heartbeat(), wait_for_ever()),
            AssertionError,
            r"wait_for_ever\(\).* did not finish in 3600 s",
        ),
        (leave_a_timer, AssertionError, r"left armed: one set in leave_a_timer\(\) at .* is due in 5 s"),
        (lambda: beside(heartbeat(), asyncio.sleep(7)), AssertionError, r"heartbeat\(\) at .* is due in 3 s"),
        (lambda: beside(fail(), asyncio.sleep(1)), KeyError, "nobody awaited"),
        (fail, KeyError, "nobody awaited"),
        (lambda: asyncio.to_thread(int), RuntimeError, r"needs real I/O or threads.*asyncio\.run\(\)$"),
    ],
)
def test_the_clock_names_what_went_wrong(virtual_clock, test, error, message):
    with pytest.raises(error, match=message):
        virtual_clock.run(test())


def test_the_double_records_and_fails_and_closes_on_demand(virtual_clock, channel_double):
    closes = []
    channel_double.close_callbacks.add(lambda _channel, error: closes.append(error))

    async def test():
        exchange = await channel_double.declare_exchange("dlx", aio_pika.ExchangeType.TOPIC, durable=True)
        queue = await channel_double.declare_queue("in", arguments={"x-dead-letter-exchange": "dlx"})
        channel_double.fail_next("bind", OSError("once"))
        with pytest.raises(OSError, match="once"):
            await queue.bind(exchange, "#")
        await queue.bind(exchange, "#")
        await channel_double.close(ConnectionError("gone"))

    virtual_clock.run(test())
    assert channel_double.order == [
        ("declare_exchange", "dlx"),
        ("declare_queue", "in"),
        *[("bind", "in")] * 2,
        ("close", ""),
    ]
    assert channel_double.calls[0].arguments["type"] == "topic"
    assert list(map(str, closes)) == ["gone"]


def test_the_double_takes_a_consumer_that_iterates(virtual_clock, channel_double):
    async def consumer(channel, last):
        async with channel:
            queue = await channel.declare_queue("in", robust=False)
            seen = []
            async with queue.iterator(no_ack=True) as messages:
                async for message in messages:
                    seen.append(message)
                    if message == last:
                        break
            return seen

    async def test(channel, last):
        consuming = asyncio.create_task(consumer(channel, last))
        await virtual_clock.advance(1)
        deliver = channel.calls[-1].arguments["callback"]
        await deliver("a")
        await deliver("b")
        await virtual_clock.advance(1)
        if last is None:
            await channel.close(ConnectionError("gone"))
        return await consuming

    assert virtual_clock.run(test(channel_double, "a")) == ["a"]
    assert [method for method, _ in channel_double.order] == ["declare_queue", "consume", "cancel", "close"]
    assert virtual_clock.run(test(ChannelDouble(), None)) == ["a", "b"]


def test_the_double_refuses_to_fail_a_call_that_it_never_records(channel_double):
    with pytest.raises(ValueError, match=r"'basic_publish'; choose one of .*publish"):
        channel_double.fail_next("basic_publish", OSError())


async def bind(channel, queue, exchange):
    await (await channel.get_queue(queue, ensure=False)).bind(exchange, "key")


async def publish(channel, exchange):
    await (await channel.get_exchange(exchange, ensure=False)).publish(aio_pika.Message(b""), "q")


async def consume(channel, name):
    queue = await channel.get_queue(name, ensure=False)
    await queue.cancel(await queue.consume(aio_pika.IncomingMessage.ack))


QUORUM = {"x-queue-type": "quorum"}
ARGUMENTS = {
    "x-message-ttl": 5,
    "x-expires": 100_000,
    "x-max-length": 5,
    "x-max-length-bytes": 5,
    "x-max-priority": 5,
    "x-overflow": "reject-publish",
    "x-dead-letter-exchange": "e",
    "x-single-active-consumer": True,
    "x-queue-type": "quorum",
    "x-anything-else": 1,
}
STEPS = [
    lambda c: c.declare_queue("q", durable=True),
    lambda c: c.declare_queue("q", durable=True, arguments={"x-queue-type": "classic"}),
    lambda c: c.declare_queue("q", durable=True, auto_delete=True),
    *(
        lambda c, pair=pair: c.declare_queue("q", durable=True, arguments=dict([pair]))
        for pair in ARGUMENTS.items()
    ),
    lambda c: c.declare_queue("quorum", durable=True, arguments=QUORUM),
    lambda c: c.declare_queue("quorum", durable=True),
    lambda c: c.declare_queue("quorum", durable=True, arguments=QUORUM | {"x-delivery-limit": 3}),
    lambda c: c.declare_queue("fleeting", arguments=QUORUM),
    lambda c: c.declare_queue("amq.mine", durable=True),
    lambda c: c.declare_queue(exclusive=True),
    lambda c: c.get_queue("q"),
    lambda c: c.get_queue("none"),
    lambda c: c.get_exchange("e"),
    lambda c: c.get_exchange("amq.topic"),
    lambda c: c.declare_exchange("e", "topic", durable=True),
    lambda c: c.declare_exchange("e", "fanout", durable=True),
    lambda c: c.declare_exchange("e", "topic"),
    lambda c: c.declare_exchange("e", "topic", durable=True, arguments={"alternate-exchange": "x"}),
    lambda c: c.declare_exchange("e", "topic", durable=True, arguments={"other": "x"}),
    lambda c: c.declare_exchange("amq.mine"),
    *(lambda c, pair=pair: bind(c, *pair) for pair in [("q", "e"), ("q", "none"), ("none", "e"), ("q", "")]),
    *(lambda c, name=name: publish(c, name) for name in ("e", "none")),
    *(lambda c, name=name: consume(c, name) for name in ("q", "none")),
]


def test_the_double_answers_as_the_real_broker_does(rabbitmq_url):
    async def outcome(work):
        try:
            await work
        except Exception as error:
            return type(error).__name__
        return "ok"

    async def answers(new_channel):
        said = []
        for step in STEPS:
            channel = await new_channel()
            first = await outcome(step(channel))
            said.append((first, await outcome(channel.set_qos(1)), channel.is_closed))
        return said

    async def both():
        broker = ChannelDouble()

        async def double():
            return ChannelDouble(broker)

        async with await aio_pika.connect(rabbitmq_url) as connection:
            return await answers(connection.channel), await answers(double)

    real, doubled = asyncio.run(both())
    assert list(enumerate(doubled)) == list(enumerate(real))
    assert len({first for first, _, _ in real}) == 4


@pytest.mark.parametrize("_time", range(2))
def test_each_test_gets_an_empty_database(postgres_url, _time):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("create table mine (x int)")
        assert connection.execute("select usesuper from pg_user where usename = user").fetchone() == (False,)
