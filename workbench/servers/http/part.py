"""An HTTP server as a part of a system: a stand-in, or the user's own."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

import h11

from workbench.evidence.steps import Step
from workbench.infra.ports import LOOPBACK
from workbench.parts.expectations import matches
from workbench.parts.part import NotStarted, Server
from workbench.servers.http.addresses import Address, local_address
from workbench.servers.http.exchange import receive, response
from workbench.servers.http.wire import Call, HttpWire
from workbench.wire.link import Link

if TYPE_CHECKING:
    from workbench.servers.http.settings import Reply

_READ_ONLY = ("GET", "HEAD", "OPTIONS")


class HttpPart(Server):
    """A call that may change something is an effect, unless the server turns it down."""

    fields = ("url", "host", "port")

    def __init__(self, name: str, url: str | None, replies: Sequence["Reply"]) -> None:
        super().__init__(name)
        self._is_the_users, self._replies = bool(url), replies
        self._address = local_address(url) if url else Address(LOOPBACK, 0, "")
        self._open = ExitStack()

    @property
    def description(self) -> str:
        return f"your own server as {self.name}" if self._is_the_users else f"a stand-in for {self.name}"

    def settings(self) -> Mapping[str, object]:
        return {f"part.{self.name}": "http"}

    async def start(self) -> None:
        self.system.listen(self._note)
        if not self._is_the_users:
            listener = await asyncio.start_server(self._accept, LOOPBACK, 0)
            self._address = Address(
                LOOPBACK, self._open.enter_context(closing(listener)).sockets[0].getsockname()[1], ""
            )
            return
        try:
            (await self.connect())[1].close()
        except OSError:
            where = f"{self._address.host}:{self._address.port}"
            raise NotStarted(
                f"dependencies.{self.name}.url: nothing answers at {where}; start your server first"
            ) from None

    async def close(self) -> None:
        self._open.close()

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(self._address.host, self._address.port)

    def wire(self) -> HttpWire:
        return HttpWire(self.system.ids, self._answered)

    def address(self, port: int) -> dict[str, str]:
        return {
            "url": f"http://{LOOPBACK}:{port}{self._address.target.rstrip('/')}",
            "host": LOOPBACK,
            "port": str(port),
        }

    def _note(self, step: Step, link: Link | None) -> None:
        if link and link.server == self.name and isinstance(link.wire, HttpWire):
            for call in link.wire.unanswered:
                call.has_arrived |= call.step is step
                if step.kind == "disconnect":  # The server had it, so it must be taken to have done it.
                    self._answered(call, 200)

    def _answered(self, call: Call, status: int) -> None:
        if (
            (watcher := self.system.watcher)
            and call.has_arrived
            and status < 400
            and call.method not in _READ_ONLY
        ):
            # Once it is parsed, a signature no longer has the shape of a secret.
            query = (
                self.system.rig.secrets.hide(f"?{call.query.decode(errors='replace')}")[1:]
                if call.query
                else ""
            )
            watcher.saw(
                f"call {self.name} {call.step.detail}", call.body or query.encode(), call.step.event_id
            )

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.system.rig.spawn(self._stand_in(reader, writer), f"the stand-in for {self.name}")

    async def _stand_in(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER)
        with closing(writer), suppress(OSError, h11.ProtocolError):
            while True:
                request, _ = await receive(connection, reader, writer)
                assert isinstance(request, h11.Request)
                asked = (
                    f"{request.method.decode()} {request.target.partition(b'?')[0].decode(errors='replace')}"
                )
                reply = next(
                    (one for one in self._replies if matches(asked, one.to) or matches(asked, f"* {one.to}")),
                    None,
                )
                status, body, headers = (
                    (reply.status, reply.body, reply.headers) if reply else (200, "{}", {})
                )
                text = body if isinstance(body, str) else json.dumps(body, default=str)
                writer.write(response(status, text.encode(), headers, connection, request.method == b"HEAD"))
                connection.start_next_cycle()
