"""What can be wrong with the network between the service and the broker. Each counts what it touched."""

import asyncio

from workbench.infra.amqp import is_confirm
from workbench.infra.proxy import Condition, Direction


class Refusing(Condition):
    refuses_connections = True


class Spoiling(Condition):
    def __init__(self, direction: str = "both") -> None:
        self._direction = direction
        self.touched = 0
        self.lifted = asyncio.Event()

    async def pass_on(self, direction: Direction, frames: list[bytes], read_at: float) -> list[bytes]:
        if self._direction in (direction, "both") and not self.lifted.is_set():
            self.touched += len(frames)
            await self._wait(direction, sum(map(len, frames)), read_at)
        return frames

    async def _wait(self, direction: Direction, size: int, read_at: float) -> None:
        raise NotImplementedError


class Holding(Spoiling):
    async def _wait(self, direction: Direction, size: int, read_at: float) -> None:
        await self.lifted.wait()


class Delaying(Spoiling):
    def __init__(self, direction: str, delay_ms: int) -> None:
        super().__init__(direction)
        self._delay_s = delay_ms / 1_000

    async def _wait(self, direction: Direction, size: int, read_at: float) -> None:
        # Counted from when the bytes were read, so that the delay does not also limit the rate.
        await asyncio.sleep(read_at + self._delay_s - asyncio.get_running_loop().time())


class Narrowing(Spoiling):
    def __init__(self, direction: str, bytes_per_second: int) -> None:
        super().__init__(direction)
        self._bytes_per_second = bytes_per_second

    async def _wait(self, direction: Direction, size: int, read_at: float) -> None:
        lifted = asyncio.ensure_future(self.lifted.wait())
        await asyncio.wait([lifted], timeout=size / self._bytes_per_second)
        lifted.cancel()


class LosingConfirms(Spoiling):
    async def pass_on(self, direction: Direction, frames: list[bytes], read_at: float) -> list[bytes]:
        if direction == "to_broker" or self.lifted.is_set():
            return frames
        kept = [frame for frame in frames if not is_confirm(frame)]
        self.touched += len(frames) - len(kept)
        return kept
