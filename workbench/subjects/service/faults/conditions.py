"""What can be wrong with the network between the service and the broker. Each counts what it touched."""

import asyncio
from typing import Any

from workbench.infra.amqp import is_ack
from workbench.infra.proxy import Condition, Direction, Link


class Refusing(Condition):
    refuses_connections = True


def is_chosen(link: Link[Any], connections: str) -> bool:
    if connections == "all":
        return True
    habits = link.conversation.habits
    return bool(habits.consumed if connections == "consuming" else habits.publishes)


class Spoiling(Condition):
    def __init__(self, direction: str, connections: str = "all") -> None:
        self._direction = direction
        self.connections = connections
        self.touched = 0
        self.lifted = asyncio.Event()

    def covers(self, link: Link[Any], direction: Direction) -> bool:
        return (
            self._direction in (direction, "both")
            and is_chosen(link, self.connections)
            and not self.lifted.is_set()
        )

    async def pass_on(self, frames: list[bytes], read_at: float) -> list[bytes]:
        self.touched += len(frames)
        await self._wait(sum(map(len, frames)), read_at)
        return frames

    async def _wait(self, size: int, read_at: float) -> None:
        raise NotImplementedError


class Holding(Spoiling):
    async def _wait(self, size: int, read_at: float) -> None:
        await self.lifted.wait()


class Delaying(Spoiling):
    def __init__(self, direction: str, delay_ms: int) -> None:
        super().__init__(direction)
        self._delay_s = delay_ms / 1_000

    async def _wait(self, size: int, read_at: float) -> None:
        # Counted from when the bytes were read, so that the delay does not also limit the rate.
        await asyncio.sleep(read_at + self._delay_s - asyncio.get_running_loop().time())


class Narrowing(Spoiling):
    def __init__(self, direction: str, bytes_per_second: int) -> None:
        super().__init__(direction)
        self._bytes_per_second = bytes_per_second

    async def _wait(self, size: int, read_at: float) -> None:
        lifted = asyncio.ensure_future(self.lifted.wait())
        await asyncio.wait([lifted], timeout=size / self._bytes_per_second)
        lifted.cancel()


class LosingConfirms(Spoiling):
    async def pass_on(self, frames: list[bytes], read_at: float) -> list[bytes]:
        kept = [frame for frame in frames if not is_ack(frame)]
        self.touched += len(frames) - len(kept)
        return kept
