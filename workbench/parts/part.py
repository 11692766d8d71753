"""The named parts of a system."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from workbench.engine.subject import PlannedPhase
from workbench.infra.shared import Shared
from workbench.wire.frames import Wire

if TYPE_CHECKING:
    from workbench.parts.system import System


class NotStarted(Exception):
    """A part could not start, for a reason that the user can mend. The run is invalid, and there is no traceback."""


class Part:
    """One named thing in a system: a server, a set of processes, the load, or something that only watches.

    Making one is its preflight, and starts nothing. A run then calls the methods below in their order, on every part.
    Each does nothing, unless a part has something to do there.
    """

    system: "System"
    # Whether a reference program stands in for the user's own.
    is_model = False

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def description(self) -> str:
        return ""

    def settings(self) -> Mapping[str, object]:
        """What checks need to know of it."""
        return {}

    def provisioned(self, shared: Shared) -> AbstractContextManager[None]:
        """Holds what it needs from outside, and gives that back however the run ends. May block."""
        return nullcontext()

    async def start(self) -> None:
        """Parts start one after another. Raises NotStarted."""

    def why_not_ready(self) -> str | None:
        """What the load still waits for."""
        return None

    def why_hopeless(self) -> str | None:
        """Why it is no use to wait any longer for the system to be ready."""
        return None

    async def prepare(self) -> None:
        """The services are up, and the canary is about to be sent."""

    async def settle(self) -> None:
        """The last wait before the load."""

    def sample(self) -> None:
        """Record its gauges."""

    async def backlog(self) -> int:
        """The messages that wait in it. One, if it cannot tell just now."""
        return 0

    def held(self) -> list[str]:
        """The events that it has handed to the subject, and that are not yet acknowledged."""
        return []

    async def lacking(self) -> int:
        """The effects that should be in it by the end, and are not yet."""
        return 0

    async def delay_ms(self) -> float:
        """How much longer a message may rightly wait in it, by a delay that it states."""
        return 0

    def phases_before_stop(self) -> list[PlannedPhase]:
        """Its own phases of shutdown, between the drain and SIGTERM."""
        return []

    async def stop(self) -> None:
        """Send nothing more, and end its processes."""

    async def read_to_the_end(self) -> None:
        """Record all that the system has left behind."""

    async def close(self) -> None:
        """Close its connections."""

    def phases_after_close(self) -> list[PlannedPhase]:
        return []


class Server(Part, ABC):
    """A part that others connect to, through the proxy."""

    # The keys of its `address`.
    fields: tuple[str, ...] = ("url", "host", "port", "user", "password", "name")
    # The step in which it says that it has done what it was asked.
    reply = "response"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # Its own faults take turns: a server that is down cannot also raise an alarm.
        self.turn = asyncio.Lock()

    @abstractmethod
    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """To the server itself."""

    @abstractmethod
    def wire(self) -> Wire:
        """To follow one new link."""

    def wire_at_fixed_port(self) -> Wire:
        """A client there has a login of its own too, which the wire may have to change."""
        return self.wire()

    @abstractmethod
    def address(self, port: int) -> dict[str, str]:
        """What `{NAME.url}` and the others stand for, for a client that is to connect to this port of the proxy."""

    def variables(self, port: int, client: str) -> dict[str, str]:
        """What a process is told in its environment, without asking."""
        return {}
