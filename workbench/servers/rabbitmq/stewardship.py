"""The topology as the services declare and use it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from pamqp.commands import Basic
from pamqp.commands import Exchange as ExchangeMethods
from pamqp.commands import Queue as QueueMethods

from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.declarations import Binding, Exchange, Queue
from workbench.servers.rabbitmq.equivalence import differences
from workbench.servers.rabbitmq.topology import Route, declare_exchange, declare_queue

if TYPE_CHECKING:
    from workbench.servers.rabbitmq.part import BrokerPart

Work = Callable[[], Awaitable[None]]
_MAX_ROUTES = 10_000


class Steward:
    """Hears each method before the broker does. What the workbench declared gives way to a service's own declaration.

    For an application that is run as it is, it also supplies what another application would have declared.
    """

    def __init__(self, part: "BrokerPart", supplies: bool, may_change: bool) -> None:
        self._part, self._topology, self._supplies, self._may_change = (
            part,
            part.topology,
            supplies,
            may_change,
        )
        self._last: asyncio.Task[bool] | None = None
        self._routes: set[tuple[str, str]] = set()
        # The queues that it has made for what would have gone nowhere.
        self.sinks: set[str] = set()
        self._has_load = False

    async def prepare(self) -> None:
        """From now on, an input queue may hold messages."""
        self._has_load, topology = True, self._topology
        layout = topology.layout()
        unbound = [
            r
            for r in topology.input_routes
            if not layout.queues_reached(r.exchange, r.key) and r not in topology.routes
        ]
        topology.routes += unbound
        await topology.bind(self._part.call, unbound)
        self._part.queues.changed()

    def hear(self, command: Command) -> Work | None:
        """What must be done before this goes on. Its steps are taken in turn, whichever link asked for them."""
        match said := command.method:
            case Basic.Publish():
                self._on_publish(command)
            case Basic.Consume() | Basic.Get() if said.queue:
                self._supply_queue(said.queue)
                if self._part.queues.note_consumer(said.queue):
                    self._do(partial(self._part.observer.stop_reading, said.queue))
            case QueueMethods.Declare() if said.queue:
                self._supply_queue(said.queue) if said.passive else self._on_queue(said)
            case ExchangeMethods.Declare():
                self._supply_exchange(said.exchange) if said.passive else self._on_exchange(said)
            case QueueMethods.Bind():
                self._supply_queue(said.queue)
                self._on_binding(
                    Binding(source=said.exchange, destination=said.queue, routing_key=said.routing_key)
                )
            case ExchangeMethods.Bind():
                self._supply_exchange(said.destination)
                self._on_binding(
                    Binding(
                        source=said.source,
                        destination=said.destination,
                        destination_type="exchange",
                        routing_key=said.routing_key,
                    )
                )
            case _:
                return None
        return self._wait if self._last and not self._last.done() else None

    def note_named_by_the_broker(self, queue: str) -> None:
        self._topology.queues.setdefault(queue, Queue(name=queue, exclusive=True))
        self._topology.claimed.add(queue)

    async def _wait(self) -> None:
        assert self._last
        await asyncio.wait([self._last])

    def _do(self, work: Work) -> None:
        async def in_turn(earlier: asyncio.Task[bool] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            # The service then meets the same refusal, or the same broker that is down.
            with suppress(OSError, BrokerError):
                await work()
            self._part.queues.changed()

        self._last = self._part.system.rig.spawn(in_turn(self._last), "adapting the topology")

    def _on_queue(self, said: Any) -> None:
        topology, name = self._topology, said.queue
        wanted = {key: getattr(said, key) for key in ("durable", "exclusive", "auto_delete", "arguments")}
        theirs, ours = Queue(name=name, **wanted).typed(topology.default_type), topology.queues.get(name)
        was_ours, is_input = topology.is_ours(name), name in topology.inputs
        topology.claimed.add(name)
        self._part.queues.changed()
        if not ours:
            topology.queues[name] = theirs
        elif (
            was_ours
            and self._may_change
            and topology.stated_types.get(name, theirs.queue_type) == theirs.queue_type
        ):
            is_refused = theirs.exclusive or _is_refused("queue", theirs, ours)
            if is_refused and not (is_input and self._has_load):
                topology.queues[name] = theirs
                self._do(partial(self._replace_queue, theirs))
            if is_input:
                self._do(
                    partial(
                        asyncio.to_thread,
                        topology.set_dead_letter_policies,
                        self._part.managed.management(),
                        self._part.host.name,
                    )
                )

    async def _replace_queue(self, queue: Queue) -> None:
        part = self._part
        was_read = queue.name in part.observer.readers
        part.observer.unread.add(queue.name)
        try:
            if was_read:
                await part.observer.until_unread()
            await part.call(QueueMethods.Delete, queue=queue.name)
            if not queue.exclusive:
                await declare_queue(part.call, queue)
                await self._topology.bind(
                    part.call, [one for one in self._topology.routes if one.queue == queue.name]
                )
        finally:
            part.observer.unread.discard(queue.name)

    def _on_exchange(self, said: Any) -> None:
        topology, wanted = (
            self._topology,
            {key: getattr(said, key) for key in ("durable", "auto_delete", "internal", "arguments")},
        )
        theirs, ours = (
            Exchange(name=said.exchange, type=said.exchange_type, **wanted),
            topology.exchanges.get(said.exchange),
        )
        if ours and not topology.is_our_exchange(ours.name):
            return
        topology.leave_to_the_service(theirs)
        if ours and self._may_change and _is_refused("exchange", theirs, ours):
            self._do(partial(self._replace_exchange, theirs))

    async def _replace_exchange(self, exchange: Exchange) -> None:
        """With every binding, since another service may have made one meanwhile."""
        call = self._part.call
        await call(ExchangeMethods.Delete, exchange=exchange.name)
        await declare_exchange(call, exchange)
        for one in [one for one in self._topology.bindings if one.source == exchange.name]:
            if one.destination_type == "queue":
                await call(
                    QueueMethods.Bind, queue=one.destination, exchange=one.source, routing_key=one.routing_key
                )

    def _on_binding(self, binding: Binding) -> None:
        self._supply_exchange(binding.source)
        binding.vhost = "/"
        if binding not in self._topology.bindings:
            if any(
                one.source == binding.source and one.destination in self.sinks
                for one in self._topology.bindings
            ):
                self._part.queues.note_a_late_comer()
            self._topology.bindings.append(binding)
            self._routes.clear()
            self._part.queues.changed()

    def _supply_queue(self, name: str) -> None:
        if self._supplies and name and name not in self._topology.queues and not name.startswith("amq."):
            self._do(
                partial(
                    declare_queue,
                    self._part.call,
                    self._topology.add_queue(name, self._topology.default_type),
                )
            )

    def _supply_exchange(self, name: str) -> None:
        if self._supplies and name and name not in self._topology.exchanges and not name.startswith("amq."):
            exchange = self._topology.exchanges[name] = Exchange(name=name, type="topic")
            self._do(partial(declare_exchange, self._part.call, exchange))

    def _on_publish(self, command: Command) -> None:
        exchange, key, queues = command.method.exchange, command.method.routing_key, self._part.queues
        if expiration := command.properties.get("expiration"):
            queues.note_expiration(expiration)
        if (exchange, key) in self._routes or len(self._routes) >= _MAX_ROUTES:
            return
        self._supply_exchange(exchange)
        known = self._topology.exchanges.get(exchange)
        if exchange == "amq.topic" or (
            known and known.type != "direct"
        ):  # One binding serves every id in a key.
            blanked = self._part.system.ids.generic(key).split(".")
            key = ".".join("*" if "$id" in word or "*" in word else word for word in blanked)
        if (exchange, key) not in self._routes:
            self._routes.add((exchange, key))
            if not (reached := queues.layout.queues_reached(exchange, key)) and self._supplies:
                reached = {self._supply_sink(exchange, key)}
            queues.note_reached(reached)
            if self._supplies:
                self._do(partial(queues.until_read, reached))

    def _supply_sink(self, exchange: str, key: str) -> str:
        """A publish that would go nowhere is meant for an application that is not in the run."""
        name = (
            f"{self._part.names.prefix}.{exchange}.{self._part.system.ids.blanked(key)}"[:200]
            if exchange
            else key
        )
        self._supply_queue(name)
        self.sinks.add(name)
        self._topology.routes.append(route := Route(name, exchange, key, "topic"))
        self._do(partial(self._topology.bind, self._part.call, [route]))
        return name


def _is_refused(kind: str, wanted: Queue | Exchange, found: Queue | Exchange) -> bool:
    as_dict = msgspec.structs.asdict
    return any(is_refused for _, is_refused in differences(kind, as_dict(wanted), as_dict(found)))
