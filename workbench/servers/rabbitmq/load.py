"""The load as the workbench publishes it: around the proxy, with confirms."""

import asyncio
from contextlib import aclosing, suppress

from workbench.parts.load import Load, Send, Settled
from workbench.scenario.inputs import Input
from workbench.servers.rabbitmq.client import RECONNECT_S, Client
from workbench.servers.rabbitmq.messages import compose
from workbench.servers.rabbitmq.part import BrokerPart


class Publisher(Load):
    window = 1_000

    def __init__(self, broker: BrokerPart, shape: Input, name: str = "load") -> None:
        super().__init__(name)
        self._broker, self._shape = broker, shape
        self._client: Client | None = None

    def why_refused(self) -> str:
        return "the broker did not take the first message; check service.input against your bindings"

    def _is_open(self) -> bool:
        return self._client is not None and self._client.is_open

    def _transmit(self, send: Send, settled: Settled) -> None:
        assert self._client
        samples, event = self.system.samples, send.event
        exchange, key = self._broker.names.route_of(samples.kind_of(event.sequence).sample)
        self._client.publish(
            exchange, key, compose(event, self._shape, samples), samples.body(event, send.body), settled
        )

    async def _serve(self) -> None:
        while True:
            with suppress(OSError):
                async with aclosing(await Client.connect(self._broker.host)) as self._client:
                    self._resume()
                    await asyncio.shield(self._client.ended)
            await asyncio.sleep(RECONNECT_S)
