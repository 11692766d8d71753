"""The proxy, between a client and a server on loopback. In their protocol, each line is a frame and a step."""

import asyncio
import inspect
from contextlib import asynccontextmanager
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.evidence.steps import Step
from workbench.infra.ports import LOOPBACK
from workbench.wire.conditions import Delay, Loss, Refusal, Standstill, Throttle
from workbench.wire.frames import Frame, ProtocolError
from workbench.wire.proxy import Proxy


class Lines:
    keepalive = b"alive\n"

    def __init__(self):
        self._rest = {"to_server": b"", "to_client": b""}

    def frames(self, direction, data):
        if b"\0" in data:
            raise ProtocolError("it speaks in zeros")
        *lines, self._rest[direction] = (self._rest[direction] + data).split(b"\n")
        return [Frame(line + b"\n", [Step("line", line.decode())]) for line in lines]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


@asynccontextmanager
async def running():
    """The server keeps each line that it gets, and then how the connection ended."""
    got, steps, tasks, clients = [], [], [], []

    async def serve(reader, writer):
        try:
            async for line in reader:
                got.append(line.decode().strip())
            got.append("closed")
        except ConnectionResetError:
            got.append("reset")
        writer.close()

    async def connect(*lines):
        clients.append(pair := await asyncio.open_connection(LOOPBACK, port))
        pair[1].write("".join(f"{line}\n" for line in lines).encode())
        return pair

    def lines(lost):
        return [step.event_id for step, was_lost in steps if step.kind == "line" and was_lost == lost]

    server = await asyncio.start_server(serve, LOOPBACK, 0)
    proxy = Proxy(
        lambda step, link, lost: steps.append((step, lost)),
        lambda work: tasks.append(asyncio.create_task(work)),
    )
    to_server = partial(asyncio.open_connection, LOOPBACK, server.sockets[0].getsockname()[1])
    port = await proxy.listen("client", "server", to_server, Lines)
    try:
        yield SimpleNamespace(proxy=proxy, server=server, connect=connect, got=got, steps=steps, lines=lines)
    finally:
        proxy.close()
        server.close()
        await asyncio.gather(*tasks)
        for _, writer in clients:
            writer.close()
    assert not proxy.links


def scenario(test):
    async def run(**parameters):
        async with running() as world:
            await test(world, **parameters)

    def wrapper(**parameters):
        asyncio.run(run(**parameters))

    signature = inspect.signature(test)
    wrapper.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return wrapper


def at(name):
    return lambda link, step: step.event_id == name


def every(link):
    return True


@settings(max_examples=25)
@given(cuts=st.lists(st.integers(0, 20)), side=st.sampled_from(["before", "after"]), aimed=st.integers(0, 9))
def test_a_cut_falls_on_its_frame_wherever_the_stream_is_split(cuts, side, aimed):
    names = [str(number) for number in range(10)]
    stream, passing = "".join(f"{name}\n" for name in names).encode(), aimed + (side == "after")

    async def run():
        async with running() as world:
            with world.proxy.aims.aimed(side, at(names[aimed])) as aim:
                _, writer = await world.connect()
                for start, end in pairwise([0, *sorted(cuts), len(stream)]):
                    writer.write(stream[start:end])
                    await asyncio.sleep(0)
                await aim.struck
                world.proxy.links[0].sever()
            await until(lambda: "closed" in world.got and len(world.lines(True)) == 10 - passing)
            assert (world.got, world.lines(False)) == ([*names[:passing], "closed"], names[:passing])

    asyncio.run(run())


@pytest.mark.parametrize(
    "condition",
    [partial(Standstill, every), partial(Delay, every, None, 500), partial(Throttle, every, None, 1)],
    ids=["partition", "latency", "bandwidth"],
)
@pytest.mark.parametrize(("side", "passing"), [("before", ["a"]), ("after", ["a", "b"])])
@scenario
async def test_a_condition_that_an_aim_brings_meets_the_very_next_frame(world, condition, side, passing):
    with world.proxy.aims.aimed(side, at("b")) as aim:
        await world.connect("a", "b", "c")
        await aim.struck
        with world.proxy.under(condition()) as imposed:
            world.proxy.aims.release(aim)
            await until(lambda: imposed.touched)
            assert world.lines(False) == passing
    await until(lambda: world.got == ["a", "b", "c"])


@scenario
async def test_an_aim_holds_every_link_and_keeps_them_alive(world):
    with world.proxy.aims.aimed("after", at("a")) as aim:
        await world.connect("a")
        await aim.struck
        reader, _ = await world.connect("other")
        assert await reader.readline() == b"alive\n"
        assert world.lines(False) == ["a"]
    await until(lambda: "other" in world.got)


@scenario
async def test_two_aims_at_one_frame_hold_it_until_both_are_in_effect(world):
    aims = world.proxy.aims
    with aims.aimed("before", at("a")) as first:
        with aims.aimed("before", at("a")) as second:
            await world.connect("a")
            await asyncio.gather(first.struck, second.struck)
        assert not aims.released.is_set()
    await until(lambda: world.got == ["a"])


@scenario
async def test_a_lost_frame_is_recorded_and_its_neighbours_pass(world):
    await world.connect("a")
    await until(lambda: world.got)
    with world.proxy.under(Loss(lambda link: link.number == 2, "line")) as loss:
        await world.connect("b")
        await world.connect("c")
        await until(lambda: loss.touched and len(world.got) == 2)
    assert (world.got, world.lines(True)) == (["a", "c"], ["b"])


@scenario
async def test_a_reset_reaches_both_sides(world):
    reader, _ = await world.connect("a")
    await until(lambda: world.got)
    world.proxy.links[0].reset()
    with pytest.raises(ConnectionResetError):
        await reader.read()
    await until(lambda: world.got == ["a", "reset"] and not world.proxy.links)
    assert [step.kind for step, _ in world.steps] == ["connect", "line", "cut", "disconnect"]


@scenario
async def test_a_silent_link_passes_nothing_not_even_a_close(world):
    _, writer = await world.connect("a")
    await until(lambda: world.got)
    world.proxy.links[0].silence()
    writer.write(b"b\n")
    writer.close()
    await until(lambda: world.lines(True) == ["b"])
    await world.connect("later")
    await until(lambda: "later" in world.got)
    assert (world.got, world.proxy.live()[0].number) == (["a", "later"], 2)


@scenario
async def test_a_partition_holds_a_close(world):
    _, writer = await world.connect("a")
    await until(lambda: world.got)
    with world.proxy.under(Standstill(every, "to_server")) as standstill:
        writer.close()
        await until(lambda: standstill.touched)
        assert world.got == ["a"]
    await until(lambda: world.got == ["a", "closed"])


@pytest.mark.parametrize("is_down", [False, True], ids=["refused", "the server is down"])
@scenario
async def test_a_connection_that_cannot_be_made_is_reset(world, is_down):
    if is_down:
        world.server.close()
    with world.proxy.under(Refusal("another" if is_down else "server")), pytest.raises(ConnectionResetError):
        await (await world.connect())[0].read()
    assert world.steps == [
        (Step("connect"), not is_down),
        *[(Step("disconnect", detail="server"), False)] * is_down,
    ]


@scenario
async def test_another_protocol_is_named_and_hung_up_on(world):
    reader, _ = await world.connect("\0")
    assert await reader.read() == b""
    assert (Step("error", detail="it speaks in zeros", marks=("protocol",)), False) in world.steps
