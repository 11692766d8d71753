"""The queues, exchanges and bindings of one run."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pamqp.commands import Exchange as ExchangeMethods
from pamqp.commands import Queue as QueueMethods

from workbench.errors import InputError
from workbench.scenario.files import read_json
from workbench.scenario.service import Service
from workbench.servers.rabbitmq.client import Client
from workbench.servers.rabbitmq.declarations import Declarations, Queue, parse_definitions
from workbench.servers.rabbitmq.management import Management, NotFound, path_of
from workbench.servers.rabbitmq.names import Names

# If the workbench is killed, its queues on a shared broker remove themselves.
_EXPIRES_MS = 3_600_000
_OWN_EXCHANGE = "x-dead-letter-exchange"


class Route(NamedTuple):
    queue: str
    exchange: str
    key: str
    exchange_type: str


def read_definitions(service: Service) -> Declarations:
    """Each queue is given the type that it has where the file came from, so that no default here can change it."""
    if not service.definitions:
        return Declarations()
    path = Path(service.folder, service.definitions)
    found = parse_definitions(read_json(path), path).placed_in("/")
    defaults = found.default_types()
    found.queues = [queue.typed(queue.stated_type or defaults.get(queue.vhost)) for queue in found.queues]
    return found


class Topology:
    """What the user's definitions declare is left as they have it. The workbench declares what is missing."""

    def __init__(self, service: Service, names: Names, is_shared: bool) -> None:
        self._service, self._names, self._is_shared = service, names, is_shared
        self._definitions = definitions = read_definitions(service)
        self.queues = {queue.name: queue for queue in definitions.queues}
        self._defined = set(self.queues)
        given, made = service.input, service.output
        # That of a queue which the subject declares without one.
        self.default_type = (
            next(iter(definitions.default_types().values()), "classic")
            if names.input_queue in self._defined
            else given.queue_type
        )
        self._add(names.input_queue, given.queue_type)
        self._add(names.output_queue, made.queue_type or self.input.queue_type)
        self._add(names.dead_letter_queue, self.input.queue_type)
        self.routes = [
            Route(names.input_queue, names.input_exchange, names.input_key, given.exchange_type),
            Route(names.output_queue, names.output_exchange, made.routing_key, made.exchange_type),
        ]
        if given.dead_letter_strategy == "at-least-once" and self.input.queue_type != "quorum":
            raise InputError(
                f"service.input.dead_letter_strategy: only a quorum queue dead-letters at least once, and"
                f" {names.input_queue} is {self.input.queue_type}"
            )
        if is_shared:  # There, the workbench may not set a policy.
            self.input.arguments |= {f"x-{name}": value for name, value in self._dead_letter_policy.items()}

    @property
    def input(self) -> Queue:
        return self.queues[self._names.input_queue]

    @property
    def own_queues(self) -> list[Queue]:
        return [queue for name, queue in self.queues.items() if name not in self._defined]

    def tap(self, exchange: str) -> str:
        """A queue that gets a copy of all that this topic exchange routes."""
        self._add(name := "workbench.tap", self.input.queue_type)
        self.routes.append(Route(name, exchange, "#", "topic"))
        return name

    def retype_input(self, queue_type: str) -> None:
        self.input.arguments["x-queue-type"] = self.default_type = queue_type

    async def declare(self, client: Client, api: Management | None, vhost: str) -> None:
        """Safe to repeat."""
        if api:
            await asyncio.to_thread(self._import, api, vhost)
        for queue in self.own_queues:
            wanted = {
                "durable": queue.durable,
                "auto_delete": queue.auto_delete,
                "arguments": queue.arguments,
            }
            await client.call(QueueMethods.Declare, queue=queue.name, **wanted)
        exchanges = {exchange.name for exchange in self._definitions.exchanges}
        bound = {(binding.source, binding.destination) for binding in self._definitions.bindings}
        for queue_name, exchange, key, kind in self.routes:
            if exchange and exchange not in exchanges and not exchange.startswith("amq."):
                await client.call(
                    ExchangeMethods.Declare, exchange=exchange, exchange_type=kind, durable=True
                )
            if exchange and (exchange, queue_name) not in bound:
                await client.call(QueueMethods.Bind, queue=queue_name, exchange=exchange, routing_key=key)

    def _add(self, name: str, queue_type: str) -> None:
        expiry = {"x-expires": _EXPIRES_MS} if self._is_shared else {}
        self.queues.setdefault(name, Queue(name=name, arguments={"x-queue-type": queue_type, **expiry}))

    @property
    def _dead_letter_policy(self) -> dict[str, Any]:
        # A policy is merged with a queue's arguments key by key, so our routing key would misroute its dead letters.
        route = {"dead-letter-exchange": "", "dead-letter-routing-key": self._names.dead_letter_queue}
        # RabbitMQ honours that strategy only together with that overflow.
        safe = {"dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}
        is_safe = (
            self._service.input.dead_letter_strategy == "at-least-once" and self.input.queue_type == "quorum"
        )
        return ({} if _OWN_EXCHANGE in self.input.arguments else route) | (safe if is_safe else {})

    def _import(self, api: Management, vhost: str) -> None:
        table = msgspec.to_builtins(self._definitions)
        for section in ("exchanges", "queues", "bindings", "policies"):
            if entries := [entry | {"vhost": vhost} for entry in table[section]]:
                api.request("POST", path_of("definitions", vhost), {section: entries})
        self.set_policy(api, vhost, "dead-letters", self.input.name, self._dead_letter_policy)

    def set_policy(
        self, api: Management, vhost: str, name: str, queue: str, definition: dict[str, Any]
    ) -> None:
        """Below any of the user's own. An empty definition removes it."""
        path = path_of("policies", vhost, f"workbench-{name}")
        lowest = min((policy.priority for policy in self._definitions.policies), default=0)
        if definition:
            policy = {
                "pattern": f"^{re.escape(queue)}$",
                "apply-to": "queues",
                "priority": min(lowest, 0) - 1,
            }
            api.request("PUT", path, policy | {"definition": definition})
        else:
            with suppress(NotFound):
                api.request("DELETE", path)
