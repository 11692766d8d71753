"""What can be wrong with the network for a while."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.wire.frames import Direction, Frame

if TYPE_CHECKING:
    from workbench.wire.link import Link

Chooser = Callable[["Link"], bool]


class Condition:
    """Each frame of the chosen links meets it once, on its way. It counts what it `touched`."""

    def __init__(self, chooses: Chooser, direction: Direction | None = None) -> None:
        """With no direction, it covers both."""
        self.chooses, self._direction = chooses, direction
        self.touched = 0
        self.lifted = asyncio.Event()

    def covers(self, link: "Link", direction: Direction) -> bool:
        return self._direction in (None, direction) and self.chooses(link)

    def refuses(self, link: "Link") -> bool:
        """Whether this new connection is turned away."""
        return False

    async def admits(self, link: "Link", frame: Frame, read_at: float) -> bool:
        """Returns when the frame may go on, or false if it is lost. It may change the frame.

        `read_at` is in the loop's time.
        """
        return True


class Refusal(Condition):
    """Of the new connections to a part, or from it."""

    def __init__(self, part: str) -> None:
        super().__init__(lambda link: False)
        self._part = part

    def refuses(self, link: "Link") -> bool:
        is_refused = self._part in (link.server, link.client)
        self.touched += is_refused
        return is_refused


class Standstill(Condition):
    async def admits(self, link: "Link", frame: Frame, read_at: float) -> bool:
        self.touched += 1
        await self.lifted.wait()
        return True


class Delay(Condition):
    def __init__(self, chooses: Chooser, direction: Direction | None, delay_ms: int) -> None:
        super().__init__(chooses, direction)
        self._delay_s = delay_ms / 1_000

    async def admits(self, link: "Link", frame: Frame, read_at: float) -> bool:
        self.touched += 1
        # Counted from when the bytes were read, so that the delay does not also limit the rate.
        await asyncio.sleep(read_at + self._delay_s - asyncio.get_running_loop().time())
        return True


class Throttle(Condition):
    def __init__(self, chooses: Chooser, direction: Direction | None, bytes_per_second: int) -> None:
        super().__init__(chooses, direction)
        self._bytes_per_second = bytes_per_second

    async def admits(self, link: "Link", frame: Frame, read_at: float) -> bool:
        self.touched += 1
        with suppress(TimeoutError):
            await asyncio.wait_for(self.lifted.wait(), len(frame.data) / self._bytes_per_second)
        return True


class Loss(Condition):
    """Loses the frames that make one kind of step."""

    def __init__(self, chooses: Chooser, step: str) -> None:
        super().__init__(chooses)
        self._step = step
        self.links: set[Link] = set()

    async def admits(self, link: "Link", frame: Frame, read_at: float) -> bool:
        is_lost = any(step.kind == self._step for step in frame.steps)
        self.touched += is_lost
        self.links |= {link} if is_lost else set()
        return not is_lost
