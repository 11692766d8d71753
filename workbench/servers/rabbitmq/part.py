"""RabbitMQ as a part of a system."""

import asyncio
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pamqp.commands import Queue

from workbench.errors import InputError
from workbench.evidence.layout import write_atomically
from workbench.evidence.records import Message, Setting
from workbench.evidence.steps import Step
from workbench.faults.base import KILLS_A_NODE, SystemFault
from workbench.infra.ports import LOOPBACK
from workbench.infra.shared import Shared
from workbench.parts.ids import NO_ID
from workbench.parts.part import NotStarted, Server
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service, choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker
from workbench.servers.rabbitmq.brokers.base import Broker, BrokerError
from workbench.servers.rabbitmq.brokers.managed import ManagedBroker
from workbench.servers.rabbitmq.client import Client
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.messages import Identities, death_of, headers_as_json
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.observer import Observer
from workbench.servers.rabbitmq.queues import Queues
from workbench.servers.rabbitmq.stewardship import Steward
from workbench.servers.rabbitmq.topology import Topology
from workbench.servers.rabbitmq.wire import AmqpWire, Copy

NEEDS_A_CLUSTER, FROM_ANOTHER_NODE = "needs_a_cluster", "from_another_node"
# A quorum queue that is killed just after its declaration can come back empty.
_SETTLE_S = 2.0


class BrokerPart(Server):
    """A virtual host with the run's queues, and an observer that reads what comes out of them."""

    def __init__(self, name: str, scenario: Scenario, service: Service, number: int = 1) -> None:
        """A part with another number gets another broker."""
        super().__init__(name)
        self._service, self._number = service, number
        self._traits = {
            t for fault in scenario.faults if isinstance(fault, SystemFault) for t in fault.traits
        }
        self.choice = choose_broker(scenario.broker, NEEDS_A_CLUSTER in self._traits)
        self._is_shared = self.choice.kind == "env"
        if self._is_shared and service.names_its_topology:
            raise InputError(
                "on your own broker a run works only in names that it creates; name no queue or exchange"
            )
        self.names = Names.of(service, "workbench" + f"-{secrets.token_hex(4)}" * self._is_shared)
        self.topology = Topology(service, self.names, self._is_shared)
        self.has_one_output = service.has_one_output
        self.observer = Observer()
        self.queues = Queues(self, may_read=not self._is_shared)
        self.steward = Steward(self, supplies=not service.has_one_output, may_change=not self._is_shared)
        self._variables = {name: one.variables.to_table() for name, one in scenario.all_services.items()}
        # It is given each message that the subject publishes.
        self.copy: Copy | None = None
        # The queues whose messages are stored whole.
        self.copied: set[str] = set()
        self._broker: Broker | None = None
        self._control: Client | None = None
        self._connecting = asyncio.Lock()
        self._clients: dict[int, str] = {}
        self._settled_at = 0.0
        self._reading: asyncio.Task[bool] | None = None

    @property
    def description(self) -> str:
        return self._broker.description if self._broker else "RabbitMQ"

    @property
    def managed(self) -> ManagedBroker:
        assert isinstance(self._broker, ManagedBroker), "preflight refuses this on the user's broker"
        return self._broker

    @property
    def input_queue(self) -> str:
        """If the file names none, the first that a service consumed."""
        return next(iter(self.queues.work), "")

    def settings(self) -> Mapping[str, object]:
        return {
            f"part.{self.name}": "rabbitmq",
            "service.input": self._service.input.url or self.names.input_queue or self.names.input_exchange,
            "service.output": self.names.output_queue,
            "service.effect": "message",
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        try:
            self._broker = shared_broker(shared, self.choice, self._number)
            with self._broker.virtual_host(self.topology.default_type) as self.host:
                self._login, self._folder = replace(self.host.service), shared.reaper.folder()
                yield
        except BrokerError as error:
            raise InputError(str(error)) from None

    async def start(self) -> None:
        rig, names = self.system.rig, self.names
        rig.secrets.add(self.host.workbench.password, self._login.password)
        self.identities = Identities(self._service, names, self.system.ids, self.queues.marks_of)
        for _, queue in self.system.briefing.consumed:
            if queue:
                self.queues.note_consumer(queue)
        try:
            await self.declare()
        except (OSError, BrokerError) as error:
            raise NotStarted(f"cannot set up the queues on {self.description}: {error}") from None
        for queue in (*self.copied, names.dead_letter_queue, names.output_queue):
            self.observer.readers[queue] = partial(self._read, queue)
        self.observer.start(rig, self.host)
        self._settled_at = rig.clock.loop.time() + _SETTLE_S * (KILLS_A_NODE in self._traits)

    async def prepare(self) -> None:
        try:
            await self.steward.prepare()
        except OSError as error:
            raise NotStarted(f"cannot bind the input on {self.description}: {error}") from None
        self._reading = self.system.rig.spawn(self.queues.keep_reading_the_ends(), "reading the queues")

    async def settle(self) -> None:
        rig, ledger = self.system.rig, self.system.ledger
        if not rig.scenario.contract.max_deliveries:  # The limit counts the deliveries after the first.
            ledger.max_deliveries = max(ledger.max_deliveries, self.queues.delivery_limit() + 1)
            rig.recorder.note(Setting(name="contract.max_deliveries", value=str(ledger.max_deliveries)))
        await asyncio.sleep(self._settled_at - self.system.rig.clock.loop.time())

    async def declare(self) -> None:
        """Raises OSError or BrokerError, with the broker's own words."""
        await self.topology.declare(
            self.call, None if self._is_shared else self.managed.management(), self.host.name
        )

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        # Clients that are on another node than their queue keep their connections when its node goes.
        host = (
            replace(self.host, ports=self.host.ports[::-1])
            if FROM_ANOTHER_NODE in self._traits
            else self.host
        )
        return await host.connect()

    def wire(self) -> AmqpWire:
        return AmqpWire(self.identities, self.copy, self.steward)

    def wire_at_fixed_port(self) -> AmqpWire:
        return AmqpWire(self.identities, self.copy, self.steward, (self.host.name, self._login))

    def address(self, port: int) -> dict[str, str]:
        login = {"user": self._login.user, "password": self._login.password, "name": self.host.name}
        return {
            "url": self.host.url(self._login, LOOPBACK, port),
            "host": LOOPBACK,
            "port": str(port),
            **login,
        }

    def variables(self, port: int, client: str) -> dict[str, str]:
        self._clients[port], values = client, self.address(port)
        write_atomically(url_file := self._folder / f"amqp-url-{port}", values["url"])
        values |= {
            "vhost": self.host.name,
            "input_queue": self.names.input_queue,
            "output_queue": self.names.output_queue,
        }
        own_names = self._variables.get(client, self._variables[self._service.name])
        return {
            "WORKBENCH_AMQP_URL": values["url"],
            "WORKBENCH_AMQP_URL_FILE": str(url_file),
            "WORKBENCH_INPUT_QUEUE": self.names.input_queue,
            "WORKBENCH_OUTPUT_QUEUE": self.names.output_queue,
            **{own_names[key]: value for key, value in values.items() if key in own_names},
        }

    def hand_out(self, password: str) -> None:
        """To the processes that start from now on, and through the URL's file to those that read it again."""
        self._login.password = password
        for port, client in self._clients.items():
            self.variables(port, client)

    async def call(self, method: Any, **values: Any) -> Any:
        """On a connection of its own, since the broker answers a refusal by closing the channel. Raises OSError."""
        async with self._connecting:
            if not self._control or not self._control.is_open:
                self._control = await Client.connect(self.host)
            return await self._control.call(method, **values)

    async def ready_in(self, queue: str) -> int | None:
        """From the queue itself, because the management API lags. None while it or the broker is away."""
        try:
            return int((await self.call(Queue.Declare, queue=queue, passive=True)).message_count)
        except OSError:
            return None

    async def backlog(self) -> int:
        return await self.queues.backlog()

    def held(self) -> list[str]:
        """The broker may hold messages for a silent link long after they were done. That is no fault of a service's."""
        missing = self.system.ledger.missing
        return [
            step.event_id
            for link in self.system.proxy.links
            if link.server == self.name and not link.server_has_left and isinstance(link.wire, AmqpWire)
            for step in link.wire.unacknowledged
            if step.event_id and (step.event_id in missing or not link.is_cut)
        ]

    async def delay_ms(self) -> float:
        return await self.queues.delay_ms()

    async def read_to_the_end(self) -> None:
        if self._reading:
            self._reading.cancel()
        await self.observer.read_to_the_end()
        if not self.system.rig.ended_by:
            await self.queues.take_census()

    async def close(self) -> None:
        await self.observer.close()
        # On a broker of the workbench's own, the whole virtual host goes anyway.
        for queue in self.topology.queues if self._is_shared else ():
            if queue.startswith(self.names.prefix):
                with suppress(OSError):
                    await self.call(Queue.Delete, queue=queue)
        if self._control:
            await self._control.aclose()

    def read_at_an_end(self, queue: str, message: Command) -> None:
        """In a queue that no service consumes, it is an effect, or it has been set aside."""
        system, said, death = self.system, message.method, death_of(message)
        event_id, again = self.identities.anywhere(message), ("redelivered",) * said.redelivered
        if system.watcher and death in (None, "expired"):
            route = system.ids.generic(
                f"{said.exchange}/{said.routing_key}" if said.exchange else said.routing_key
            )
            is_told_by_its_route = queue in self.steward.sinks or not said.exchange
            name = f"message {route}" + ("" if is_told_by_its_route else f" in {system.ids.blanked(queue)}")
            if system.watcher.saw(name, message.body, event_id, again):
                return
        # A queue of the user's own may be meant for word of failures. One that the workbench supplied need not exist.
        is_supplied = queue in self.steward.sinks and not death
        if event_id and (not is_supplied or self.identities.could_be_sent_again(event_id, message.body)):
            system.record(Step("found", event_id, queue, death or "", ("resting",) + ("dead",) * bool(death)))

    def _read(self, queue: str, message: Command) -> None:
        names, record = self.names, self.system.record
        if queue == names.output_queue and not self.has_one_output:
            return self.read_at_an_end(queue, message)
        is_output = queue == names.output_queue != names.input_queue
        event_id = (self.identities.of_output if is_output else self.identities.of_delivery)(message) or NO_ID
        marks = ("redelivered",) * message.method.redelivered
        if queue == names.input_queue:
            record(Step("deliver", event_id, queue, marks=("input", *marks)))
        if queue == names.dead_letter_queue:
            record(Step("dead_letter", event_id, queue, marks=marks))
        # If its effects are lines or rows, what a service also publishes is its own business.
        elif queue == names.output_queue and not (self._service.output.file or self._service.output.sql):
            record(Step("effect", event_id, queue, marks=marks))
        if queue in self.copied:
            self.system.rig.recorder.note(
                Message(
                    at_ms=self.system.rig.clock.now_ms,
                    event_id=event_id,
                    routing_key=message.method.routing_key,
                    headers=headers_as_json(message),
                    body=message.body,
                    is_dead_letter=queue == names.dead_letter_queue,
                )
            )
        return None
