"""A load of HTTP requests to the application."""

import asyncio
from contextlib import closing

import h11

from workbench.errors import InputError
from workbench.evidence.records import Outcome
from workbench.evidence.steps import Step
from workbench.parts.load import Load, Send, Settled
from workbench.scenario.inputs import Input
from workbench.servers.http.addresses import Address, local_address
from workbench.servers.http.exchange import receive

_RECONNECT_S = 0.1


class Requester(Load):
    """A 2xx reply is a promise, and a 4xx a promise of the opposite. After any other, the outcome is unknown."""

    window = 8

    def __init__(self, shape: Input) -> None:
        super().__init__()
        self._shape, self._last_failure = shape, "nothing answered"
        if not str(shape.url).startswith("{"):
            try:
                local_address(str(shape.url).replace("{port}", "80"))
            except InputError as error:
                raise InputError(f"input.url: {error}, or start with {{NAME.url}} of a service") from None

    def why_refused(self) -> str:
        return f"the application did not take the first request: {self._last_failure}"

    def _is_open(self) -> bool:
        return True

    def _transmit(self, send: Send, settled: Settled) -> None:
        async def request() -> None:
            outcome = Outcome.unknown
            try:
                outcome = await self._request(send)
            except (OSError, h11.ProtocolError) as error:
                self._last_failure = str(error) or "it did not answer in time"
            finally:
                settled(outcome)

        self.system.rig.spawn(request(), "sending the load")

    async def _serve(self) -> None:
        """Each request has a connection of its own."""

    async def _request(self, send: Send) -> Outcome:
        system, event, samples = self.system, send.event, self.system.samples
        address, body = (
            local_address(samples.fill(str(self._shape.url), event)),
            samples.body(event, send.body),
        )
        if not (streams := await self._connect(address)):
            return Outcome.refused
        usual = {
            "host": f"{address.host}:{address.port}",
            "content-type": "application/json",
            "connection": "close",
        }
        own = {name.lower(): value for name, value in samples.headers(event).items()}
        headers = [
            (name.encode(), value.encode())
            for name, value in (usual | own | {"content-length": str(len(body))}).items()
        ]
        connection, (reader, writer) = h11.Connection(h11.CLIENT), streams
        step = Step(
            "request",
            event.id,
            detail=f"{self._shape.method} {system.ids.blanked(address.target.partition('?')[0])}",
        )
        with closing(writer):
            head = h11.Request(method=self._shape.method, target=address.target or "/", headers=headers)
            writer.write(
                connection.send(head)
                + connection.send(h11.Data(data=body))
                + connection.send(h11.EndOfMessage())
            )
            system.record(step)
            async with asyncio.timeout(system.rig.scenario.contract.publish_within_ms / 1_000):
                reply, answer = await receive(connection, reader, writer)
        assert isinstance(reply, h11.Response)
        is_taken = 200 <= reply.status_code < 300
        system.ids.learn(event.id, answer)
        system.record(step._replace(kind="response", marks=("ok",) * is_taken, amount=reply.status_code))
        self._last_failure = f"status {reply.status_code}: {answer[:300].decode(errors='replace')}"
        return (
            Outcome.confirmed if is_taken else Outcome.refused if reply.status_code < 500 else Outcome.unknown
        )

    async def _connect(self, address: Address) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        """A client would try again while the application is down, since nothing has been sent."""
        system = self.system
        while not system.rig.ended_by and (system.rig.phase == "starting" or not system.patience.has_run_out):
            try:
                return await asyncio.open_connection(address.host, address.port)
            except OSError:
                await asyncio.sleep(_RECONNECT_S)
        return None
