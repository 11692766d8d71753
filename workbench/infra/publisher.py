"""A connection that only publishes, with confirms.

A general client spends a task, a lock and two futures on each publish, which caps the load that a run can offer.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import pamqp.frame
from pamqp import commands
from pamqp.body import ContentBody
from pamqp.header import ContentHeader, ProtocolHeader

from workbench.evidence.records import Outcome
from workbench.infra.amqp import Splitter, settle
from workbench.infra.brokers.base import Place

_CHANNEL = 1
_BODY_FRAME_BYTES = 4_000  # Within the smallest frame size that AMQP allows a broker to set.

Settled = Callable[[Outcome], None]


class Publisher:
    def __init__(self, place: Place, exchange: str, routing_key: str) -> None:
        self._place = place
        method = commands.Basic.Publish(exchange=exchange, routing_key=routing_key, mandatory=True)
        self._method = pamqp.frame.marshal(method, _CHANNEL)
        self._unconfirmed: dict[int, tuple[str | None, Settled]] = {}
        self._returned: set[str | None] = set()
        self._published = 0
        self._outgoing: list[bytes] = []
        self.is_open = False

    def publish(self, properties: commands.Basic.Properties, body: bytes, settled: Settled) -> None:
        """Only while `is_open`. `settled` is called once, whatever happens to the connection."""
        self._published += 1
        self._unconfirmed[self._published] = properties.message_id, settled
        if not self._outgoing:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outgoing += self._method, pamqp.frame.marshal(ContentHeader(0, len(body), properties), _CHANNEL)
        for start in range(0, len(body), _BODY_FRAME_BYTES):
            self._outgoing.append(
                pamqp.frame.marshal(ContentBody(body[start : start + _BODY_FRAME_BYTES]), _CHANNEL)
            )

    async def serve(self, opened: Callable[[], None]) -> None:
        """Connect, and return or raise OSError when the connection has ended."""
        reader, self._writer = await self._place.dial()
        self._published, splitter = 0, Splitter()
        try:
            self._say(ProtocolHeader(), 0)
            while data := await reader.read(65_536):
                for frame in splitter.feed(data):
                    self._hear(pamqp.frame.unmarshal(frame)[2], opened)
        finally:
            self.is_open = False
            self._outgoing.clear()
            self._writer.close()
            for _, settled in settle(self._unconfirmed, 0, multiple=True):
                settled(Outcome.unknown)

    def _hear(self, said: Any, opened: Callable[[], None]) -> None:
        login = self._place.workbench
        match said:
            case commands.Basic.Ack() | commands.Basic.Nack():
                outcome = Outcome.confirmed if isinstance(said, commands.Basic.Ack) else Outcome.unknown
                for message_id, settled in settle(self._unconfirmed, said.delivery_tag, said.multiple):
                    settled(Outcome.refused if message_id in self._returned else outcome)
            case ContentHeader():  # Only a returned message has one here. Its confirm follows.
                self._returned.add(said.properties.message_id)
            case commands.Connection.Start():
                self._say(commands.Connection.StartOk(response=f"\0{login.user}\0{login.password}"), 0)
            case commands.Connection.Tune():
                self._say(commands.Connection.TuneOk(said.channel_max, said.frame_max, heartbeat=0), 0)
                self._say(commands.Connection.Open(self._place.vhost), 0)
            case commands.Connection.OpenOk():
                self._say(commands.Channel.Open(), _CHANNEL)
            case commands.Channel.OpenOk():
                self._say(commands.Confirm.Select(), _CHANNEL)
            case commands.Confirm.SelectOk():
                self.is_open = True
                opened()
            case commands.Connection.Close() | commands.Channel.Close():
                raise ConnectionError(said.reply_text)

    def _say(self, frame: Any, channel: int) -> None:
        self._writer.write(pamqp.frame.marshal(frame, channel))

    def _flush(self) -> None:
        if self._outgoing:
            self._writer.write(b"".join(self._outgoing))
            self._outgoing.clear()
