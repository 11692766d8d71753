"""The queues, exchanges and bindings of one run."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pamqp.commands import Exchange as ExchangeMethods
from pamqp.commands import Queue as QueueMethods

from workbench.errors import InputError
from workbench.scenario.files import read_json
from workbench.scenario.inputs import Sample
from workbench.scenario.service import Service
from workbench.servers.rabbitmq.declarations import (
    Binding,
    Declarations,
    Exchange,
    Policy,
    Queue,
    parse_definitions,
)
from workbench.servers.rabbitmq.layout import Layout
from workbench.servers.rabbitmq.management import Management, NotFound, path_of
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.queue_types import NEWEST

# If the workbench is killed, its queues on a shared broker remove themselves.
_EXPIRES_MS = 3_600_000
_OWN_EXCHANGE = "x-dead-letter-exchange"

# Sends a method to the broker, and returns its answer.
Call = Callable[..., Awaitable[Any]]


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
        self.exchanges = {exchange.name: exchange for exchange in definitions.exchanges}
        self.bindings = list(definitions.bindings)
        self._defined_queues, self._defined_exchanges = set(self.queues), set(self.exchanges)
        # The queues that a service has declared, and the types that no such declaration may change.
        self.claimed: set[str] = set()
        given, made = service.input, service.output
        stated = ((names.input_queue, given.queue_type), (names.output_queue, made.queue_type))
        self.stated_types = {name: queue_type for name, queue_type in stated if queue_type}
        # That of a queue which the subject declares without one.
        self.default_type = (
            next(iter(definitions.default_types().values()), "classic")
            if names.input_queue in self._defined_queues
            else service.input_type
        )
        self.inputs = [
            *dict.fromkeys(filter(None, [names.input_queue, *(one.queue for one in given.samples)]))
        ]
        for name in self.inputs:
            self.add_queue(name, service.input_type)
        self.add_queue(names.output_queue, made.queue_type or self.input_type)
        self.add_queue(names.dead_letter_queue, self.input_type)
        self.input_routes = [
            Route(one.queue or names.input_queue, *names.route_of(one), given.exchange_type)
            for one in given.samples or [Sample()]
        ]
        self.routes = [Route(names.output_queue, names.output_exchange, made.routing_key, made.exchange_type)]
        # An application that is run as it is gets the chance to bind its own inputs.
        self.routes += self.input_routes if service.has_one_output else []
        if given.dead_letter_strategy == "at-least-once" and self.input_type != "quorum":
            raise InputError(
                f"service.input.dead_letter_strategy: only a quorum queue dead-letters at least once, and"
                f" {names.input_queue} is {self.input_type}"
            )
        for name in self.inputs if is_shared else ():  # There, the workbench may not set a policy.
            self.queues[name].arguments |= {
                f"x-{key}": value for key, value in self._dead_letter_policy(name).items()
            }

    @property
    def input_type(self) -> str:
        return self.queues[self.inputs[0]].queue_type if self.inputs else self.default_type

    def is_ours(self, queue: str) -> bool:
        return queue in self.queues and queue not in self._defined_queues and queue not in self.claimed

    def is_our_exchange(self, exchange: str) -> bool:
        return exchange in self.exchanges and exchange not in self._defined_exchanges

    def leave_to_the_service(self, exchange: Exchange) -> None:
        self.exchanges[exchange.name] = exchange
        self._defined_exchanges.add(exchange.name)

    def layout(self) -> Layout:
        ours = [
            Policy(
                name=name, pattern=f"^{re.escape(name)}$", definition=policy, priority=self._lowest_priority
            )
            for name in self.inputs
            if (policy := self._dead_letter_policy(name))
        ]
        built_in = [
            Exchange(name=f"amq.{kind}", type=kind) for kind in ("direct", "topic", "fanout", "headers")
        ]
        whole = Declarations(
            [],
            [*built_in, *self.exchanges.values()],
            [*self.queues.values()],
            self.bindings,
            [*self._definitions.policies, *ours],
        )
        for entry in whole.entries():
            entry.vhost = "/"
        return Layout(whole, "/", NEWEST)

    def tap(self, exchange: str) -> str:
        """A queue that gets a copy of all that this topic exchange routes."""
        self.add_queue(name := "workbench.tap", self.input_type)
        self.routes.append(Route(name, exchange, "#", "topic"))
        return name

    def retype_input(self, queue_type: str) -> None:
        for name in self.inputs:
            self.queues[name].arguments["x-queue-type"] = self.stated_types[name] = queue_type
        self.default_type = queue_type

    def add_queue(self, name: str, queue_type: str, **arguments: Any) -> Queue:
        arguments |= {"x-queue-type": queue_type} | ({"x-expires": _EXPIRES_MS} if self._is_shared else {})
        return self.queues.setdefault(name, Queue(name=name, arguments=arguments))

    async def declare(self, call: Call, api: Management | None, vhost: str) -> None:
        """Safe to repeat."""
        if api:
            await asyncio.to_thread(self._import, api, vhost)
        for queue in [queue for name, queue in self.queues.items() if self.is_ours(name)]:
            await declare_queue(call, queue)
        await self.bind(call, self.routes)

    async def bind(self, call: Call, routes: Iterable[Route]) -> None:
        defined = {(binding.source, binding.destination) for binding in self._definitions.bindings}
        for queue, exchange, key, kind in [route for route in routes if route.exchange]:
            if exchange not in self.exchanges and not exchange.startswith("amq."):
                await declare_exchange(
                    call, self.exchanges.setdefault(exchange, Exchange(name=exchange, type=kind))
                )
            if queue and (exchange, queue) not in defined:
                await call(QueueMethods.Bind, queue=queue, exchange=exchange, routing_key=key)
                self.bindings.append(Binding(source=exchange, destination=queue, routing_key=key))

    def set_dead_letter_policies(self, api: Management, vhost: str) -> None:
        for number, name in enumerate(self.inputs):
            self.set_policy(api, vhost, f"dead-letters-{number}", name, self._dead_letter_policy(name))

    @property
    def _lowest_priority(self) -> int:
        return min([0, *(policy.priority for policy in self._definitions.policies)]) - 1

    def _dead_letter_policy(self, name: str) -> dict[str, Any]:
        queue = self.queues[name]
        # A policy is merged with a queue's arguments key by key, so our routing key would misroute its dead letters.
        stays_as_it_is = _OWN_EXCHANGE in queue.arguments or not (
            self._service.has_one_output or self.is_ours(name)
        )
        route = {"dead-letter-exchange": "", "dead-letter-routing-key": self._names.dead_letter_queue}
        # RabbitMQ honours that strategy only together with that overflow.
        safe = {"dead-letter-strategy": "at-least-once", "overflow": "reject-publish"}
        is_safe = self._service.input.dead_letter_strategy == "at-least-once" and queue.queue_type == "quorum"
        return ({} if stays_as_it_is else route) | (safe if is_safe else {})

    def _import(self, api: Management, vhost: str) -> None:
        table = msgspec.to_builtins(self._definitions)
        for section in ("exchanges", "queues", "bindings", "policies"):
            if entries := [entry | {"vhost": vhost} for entry in table[section]]:
                api.request("POST", path_of("definitions", vhost), {section: entries})
        self.set_dead_letter_policies(api, vhost)

    def set_policy(
        self,
        api: Management,
        vhost: str,
        name: str,
        queue: str,
        definition: dict[str, Any],
        outranks: bool = False,
    ) -> None:
        """Below any of the user's own, unless it `outranks` them. An empty definition removes it."""
        path = path_of("policies", vhost, f"workbench-{name}")
        highest = max((policy.priority for policy in self._definitions.policies), default=0) + 1
        if definition:
            policy = {"pattern": f"^{re.escape(queue)}$", "apply-to": "queues", "definition": definition}
            api.request("PUT", path, policy | {"priority": highest if outranks else self._lowest_priority})
        else:
            with suppress(NotFound):
                api.request("DELETE", path)


async def declare_queue(call: Call, queue: Queue) -> None:
    wanted = {"durable": queue.durable, "auto_delete": queue.auto_delete, "arguments": queue.arguments}
    await call(QueueMethods.Declare, queue=queue.name, **wanted)


async def declare_exchange(call: Call, exchange: Exchange) -> None:
    wanted = {name: getattr(exchange, name) for name in ("durable", "auto_delete", "internal", "arguments")}
    await call(ExchangeMethods.Declare, exchange=exchange.name, exchange_type=exchange.type, **wanted)
