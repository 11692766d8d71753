"""The workbench's own connection to a broker, around the proxy.

A general client spends a task, a lock and two futures on each message, which caps the load that a run can offer. It
also drops its connection at the first message that it cannot decode.
"""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pamqp.commands import Basic, Channel, Confirm, Connection

from workbench.evidence.records import Outcome
from workbench.servers.rabbitmq.brokers.base import VirtualHost
from workbench.servers.rabbitmq.codec import PREAMBLE, Command, Reader, content_frames, method_frame, settle
from workbench.wire.frames import ProtocolError

RECONNECT_S = 0.1
_CONNECT_WITHIN_S = 30
_CHANNEL = 1
_CAPABILITIES = {"authentication_failure_close": True, "consumer_cancel_notify": True, "basic.nack": True}


class Refused(ConnectionError):
    """The broker closed the channel or the connection, in these words."""


@lru_cache(16)
def _publish_method(exchange: str, routing_key: str) -> bytes:
    return method_frame(_CHANNEL, Basic.Publish, exchange=exchange, routing_key=routing_key, mandatory=True)


class Client:
    """One channel, in confirm mode. Once anything has ended it, every call raises OSError."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._replies: asyncio.Queue[Any] = asyncio.Queue()
        self._turn = asyncio.Lock()
        self._outgoing: list[bytes] = []
        self._published = 0
        self._unconfirmed: dict[int, tuple[str | None, Callable[[Outcome], None]]] = {}
        self._returned: set[str | None] = set()
        self.on_delivery: Callable[[Command], None] = lambda message: None
        # Its result says why the connection ended. It raises only what a callback raised.
        self.ended = asyncio.ensure_future(self._read(reader))

    @classmethod
    async def connect(cls, host: VirtualHost) -> "Client":
        """Raises OSError, with the broker's own words if it has any."""
        try:
            async with asyncio.timeout(_CONNECT_WITHIN_S):
                client = cls(*await host.connect())
                try:
                    await client._log_in(host)
                except BaseException:
                    await client.aclose()
                    raise
        except TimeoutError:
            raise ConnectionError(f"it did not answer in {_CONNECT_WITHIN_S} s") from None
        return client

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    async def aclose(self) -> None:
        self.tell(Connection.Close, reply_code=200)
        self.ended.cancel()
        await asyncio.wait([self.ended])

    async def call(self, kind: Any, **values: Any) -> Any:
        """Sends a method, and returns its answer."""
        async with self._turn:
            self.tell(kind, **values)
            return await self._reply()

    def tell(self, kind: Any, **values: Any) -> None:
        self._send(method_frame(0 if kind.name.startswith("Connection") else _CHANNEL, kind, **values))

    def publish(
        self,
        exchange: str,
        routing_key: str,
        properties: Basic.Properties,
        body: bytes,
        settled: Callable[[Outcome], None] = lambda outcome: None,
    ) -> None:
        """Only until it has `ended`. `settled` is called once, whatever happens to the connection."""
        self._published += 1
        self._unconfirmed[self._published] = properties.message_id, settled
        self._send(_publish_method(exchange, routing_key), *content_frames(_CHANNEL, properties, body))

    async def _log_in(self, host: VirtualHost) -> None:
        self._send(PREAMBLE)
        await self._reply()
        tune = await self.call(
            Connection.StartOk,
            client_properties={"product": "fault-workbench", "capabilities": _CAPABILITIES},
            mechanism="PLAIN",
            response=f"\0{host.workbench.user}\0{host.workbench.password}",
            locale="en_US",
        )
        self.tell(Connection.TuneOk, channel_max=tune.channel_max, frame_max=tune.frame_max)
        await self.call(Connection.Open, virtual_host=host.name)
        await self.call(Channel.Open)
        await self.call(Confirm.Select)

    async def _reply(self) -> Any:
        if (reply := await self._replies.get()) is None:
            self._replies.put_nowait(None)
            await asyncio.wait([self.ended])
            raise (
                ConnectionError("the connection was closed")
                if self.ended.cancelled()
                else self.ended.result()
            )
        return reply

    async def _read(self, stream: asyncio.StreamReader) -> OSError:
        reader = Reader(is_of_client=False)
        try:
            while data := await stream.read(65_536):
                for command in reader.feed(data):
                    self._hear(command)
            return ConnectionError("the broker hung up")
        except ProtocolError:
            return ConnectionError("what answers there does not speak plain AMQP 0-9-1")
        except OSError as error:
            return error
        finally:
            self._flush()
            self._writer.close()
            self._replies.put_nowait(None)
            for _, settled in settle(self._unconfirmed, 0, multiple=True):
                settled(Outcome.unknown)

    def _hear(self, command: Command) -> None:
        match said := command.method:
            case Basic.Deliver():
                self.on_delivery(command)
            case Basic.Ack() | Basic.Nack():
                outcome = Outcome.confirmed if isinstance(said, Basic.Ack) else Outcome.unknown
                for message_id, settled in settle(self._unconfirmed, said.delivery_tag, said.multiple):
                    settled(Outcome.refused if message_id in self._returned else outcome)
            case Basic.Return():  # Its confirm follows.
                self._returned.add(command.properties.get("message_id"))
            case Basic.Cancel():
                raise Refused("the broker cancelled the consumer")
            case Connection.Close() | Channel.Close():
                raise Refused(said.reply_text)
            case _ if said is not None:
                self._replies.put_nowait(said)

    def _send(self, *frames: bytes) -> None:
        if not self._outgoing:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outgoing += frames

    def _flush(self) -> None:
        if self.is_open:
            self._writer.write(b"".join(self._outgoing))
        self._outgoing.clear()
