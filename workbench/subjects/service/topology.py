"""The queues, exchanges and bindings of one run."""

import asyncio
import re
from typing import Any

from aio_pika.abc import AbstractChannel

from workbench.infra.brokers.base import Broker, Place
from workbench.infra.brokers.managed import ManagedBroker
from workbench.scenario.service import Service

# If the workbench is killed, its queues on a shared broker remove themselves.
_EXPIRES_MS = 3_600_000


class Topology:
    def __init__(self, service: Service, definitions: dict[str, Any], broker: Broker, place: Place) -> None:
        self._service, self._definitions, self._broker, self._place = service, definitions, broker, place
        prefix, given = place.shared_prefix or "workbench", service.input
        self.input_queue = given.queue or f"{prefix}.input"
        self.input_exchange = given.exchange or ""
        self.input_key = (given.routing_key if given.exchange else None) or self.input_queue
        self.dead_letter_queue = given.dead_letter_queue or f"{prefix}.dead-letters"
        self.effect_is_a_message = not (service.output.file or service.output.sql)
        self.output_exchange = service.output.exchange or ""
        # With no service, the workbench consumes the input itself.
        self.output_queue = (
            (service.output.queue or f"{prefix}.output") if service.command else self.input_queue
        )
        self._queues = list(dict.fromkeys((self.dead_letter_queue, self.output_queue, self.input_queue)))
        self._more_bindings: list[tuple[str, str, str, str]] = []

    def also_bind(self, queue: str, exchange: str, key: str, exchange_type: str) -> None:
        self._more_bindings.append((queue, exchange, key, exchange_type))

    def tap(self, exchange: str) -> str:
        """A queue that gets a copy of all that this topic exchange routes."""
        self._queues.append(queue := "workbench.tap")
        self.also_bind(queue, exchange, "#", "topic")
        return queue

    @property
    def subject_bindings(self) -> list[tuple[str, str, str]]:
        """Each queue, exchange and key that the subject's own publishes pass through."""
        queue, exchange, key = self.input_queue, self.input_exchange, self.input_key
        if self.output_exchange:
            queue, exchange, key = self.output_queue, self.output_exchange, self._service.output.routing_key
        return [(queue, exchange, own) for own in self._defined_keys(exchange, queue) or [key]]

    async def declare(self, channel: AbstractChannel) -> None:
        """Safe to repeat. What the user's definitions declare is left as they have it."""
        if isinstance(self._broker, ManagedBroker):
            await asyncio.to_thread(self._load_definitions, self._broker)
        for name in self._queues:
            if not self._is_defined("queues", name):
                await channel.declare_queue(name, durable=True, arguments=self._arguments(name))
        for queue, exchange, key, kind in (
            (self.input_queue, self.input_exchange, self.input_key, self._service.input.exchange_type),
            (
                self.output_queue,
                self.output_exchange,
                self._service.output.routing_key,
                self._service.output.exchange_type,
            ),
            *self._more_bindings,
        ):
            if exchange and not self._is_defined("exchanges", exchange) and not exchange.startswith("amq."):
                await channel.declare_exchange(exchange, kind, durable=True)
            if exchange and not self._defined_keys(exchange, queue):
                await (await channel.get_queue(queue)).bind(exchange, key)

    async def remove(self, channel: AbstractChannel) -> None:
        """On a broker of the workbench's own, the whole virtual host goes anyway."""
        for name in self._queues if self._place.shared_prefix else ():
            await channel.queue_delete(name)

    def _defined_keys(self, exchange: str, queue: str) -> list[str]:
        bindings = self._definitions.get("bindings", ())
        return [
            b.get("routing_key", "")
            for b in bindings
            if (b.get("source"), b.get("destination")) == (exchange, queue)
        ]

    def _is_defined(self, section: str, name: str) -> bool:
        return any(entry.get("name") == name for entry in self._definitions.get(section, ()))

    def _arguments(self, queue: str) -> dict[str, Any]:
        is_input = queue == self.input_queue
        types = {self.output_queue: self._service.output.queue_type} if not is_input else {}
        arguments: dict[str, Any] = {"x-queue-type": types.get(queue) or self._service.input.queue_type}
        if self._place.shared_prefix:  # There, the workbench may not set a policy.
            arguments["x-expires"] = _EXPIRES_MS
            arguments |= {f"x-{name}": value for name, value in self._dead_letters.items() if is_input}
        return arguments

    @property
    def _dead_letters(self) -> dict[str, str]:
        keys = {"dead-letter-exchange": "", "dead-letter-routing-key": self.dead_letter_queue}
        # RabbitMQ honours that strategy only together with that overflow.
        safe = {"dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}
        return keys | safe if self._service.input.dead_letter_strategy == "at-least-once" else keys

    def _load_definitions(self, broker: ManagedBroker) -> None:
        vhost = self._place.vhost
        # Below any policy of the user's own.
        policy = {"pattern": f"^{re.escape(self.input_queue)}$", "apply-to": "queues", "priority": -1}
        broker.request(
            "PUT", f"policies/{vhost}/workbench-dead-letters", policy | {"definition": self._dead_letters}
        )
        if self._definitions:
            sections = {
                section: [{**entry, "vhost": vhost} for entry in entries]
                for section, entries in self._definitions.items()
            }
            broker.request("POST", f"definitions/{vhost}", sections)
