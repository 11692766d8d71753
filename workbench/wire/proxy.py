"""The ports that clients are given in place of their servers' own."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, TypeVar

from workbench.evidence.steps import Step
from workbench.infra.ports import LOOPBACK
from workbench.wire.conditions import Condition
from workbench.wire.frames import Wire
from workbench.wire.link import Connect, Link, Network

C = TypeVar("C", bound=Condition)


class Proxy:
    """One for a whole system. Each client has a port of its own for each server, which says whose a link is."""

    def __init__(
        self,
        record: Callable[[Step, Link, bool], None],
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._network, self._spawn = Network(record), spawn
        self._listeners: list[asyncio.Server] = []
        self._numbers = count(1)
        self.aims = self._network.aims
        # Until both sides have gone, so also those that are cut.
        self.links: list[Link] = []
        # How many links there have been, by client and server.
        self.opened = Counter[tuple[str, str]]()

    async def listen(self, client: str, server: str, connect: Connect, new_wire: Callable[[], Wire]) -> int:
        """Returns the port."""
        accept = partial(self.accept, client, server, connect, new_wire)
        self._listeners.append(listener := await asyncio.start_server(accept, LOOPBACK, 0))
        return int(listener.sockets[0].getsockname()[1])

    def accept(
        self,
        client: str,
        server: str,
        connect: Connect,
        new_wire: Callable[[], Wire],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        link = Link(self._network, next(self._numbers), client, server, new_wire(), writer)
        is_refused = any(condition.refuses(link) for condition in self._network.conditions)
        self._network.record(Step("connect"), link, is_refused)
        if is_refused:
            link.abort()
        else:
            self.links.append(link)
            self.opened[client, server] += 1
            self._spawn(self._serve(link, reader, connect))

    def live(self, *, server: str | None = None, client: str | None = None) -> list[Link]:
        return [
            link
            for link in self.links
            if link.is_live and server in (None, link.server) and client in (None, link.client)
        ]

    def impose(self, condition: Condition) -> None:
        self._network.conditions.append(condition)

    @contextmanager
    def under(self, condition: C) -> Iterator[C]:
        self.impose(condition)
        try:
            yield condition
        finally:
            self._network.conditions.remove(condition)
            condition.lifted.set()

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for link in self.links:
            link.abort()

    async def _serve(self, link: Link, reader: asyncio.StreamReader, connect: Connect) -> None:
        try:
            await link.serve(reader, connect)
        finally:
            self.links.remove(link)
