"""Everything that one run of a service is made of, wired together."""

import asyncio
import dataclasses
import os
from collections import deque
from collections.abc import Callable
from typing import Any

from workbench.engine.rig import Rig
from workbench.evidence.layout import write_atomically
from workbench.evidence.records import ConnectionRecord
from workbench.infra.amqp import Conversation, Flow
from workbench.infra.brokers.base import LOOPBACK, Broker, Place
from workbench.infra.proxy import Link, Proxy
from workbench.infra.publisher import Publisher
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.service.effects import database_secrets
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.messages import identifier
from workbench.subjects.service.observer import Observer
from workbench.subjects.service.replicas import Fleet
from workbench.subjects.service.senders import OwnSender, ProducerSender, Send, Sender
from workbench.subjects.service.topology import Topology


class Parts:
    def __init__(
        self, rig: Rig, service: Service, definitions: dict[str, Any], broker: Broker, place: Place
    ) -> None:
        self.rig, self.service, self.broker, self.place = rig, service, broker, place
        rig.secrets += [place.workbench.password, *database_secrets(service)]
        self.topology = names = Topology(service, definitions, broker, place)
        self.ledger = ledger = Ledger(rig)
        # A poison body has no id in it, but the workbench's own messages always have their message_id.
        input_id = identifier(service.input.id, or_message_id=not service.producer)
        addresses = {("", names.input_queue), (names.input_exchange, names.input_key)}
        flow = Flow(names.input_queue, addresses, input_id, identifier(service.output.id))
        self.proxy = Proxy(
            place.dial,
            lambda: Conversation(ledger, flow),
            self._record,
            lambda work: rig.spawn(work, "the proxy"),
        )
        self.observer = Observer(rig, place, names, flow, ledger)
        self.fleet = Fleet(rig, broker.reaper, service)
        self.sender: Sender = OwnSender(
            rig, ledger, Publisher(place, names.input_exchange, names.input_key), service.input
        )
        if producer := service.producer:
            python = str(service.python)
            self.sender = ProducerSender(
                rig, ledger, self.fleet, lambda host, fd: [python, str(host), producer, str(fd)]
            )
        # Each takes the next event that is offered, and returns what to send in its place.
        self.tamperers: deque[Callable[[Event], list[Send]]] = deque()
        self.broker_turn = asyncio.Lock()
        self._url_file = broker.reaper.folder() / "amqp-url"
        self._opened_ms: dict[int, float] = {}

    def hand_out_credentials(self) -> None:
        """To the processes that start from now on, and through the URL's file to those that read it again."""
        login, names, port = self.place.service, self.topology, self.proxy.port
        url = self.place.url(login, LOOPBACK, port)
        self.rig.secrets += [login.password, url.partition("@")[0].rpartition(":")[2]]
        write_atomically(self._url_file, url)
        values = {
            "url": url,
            "host": LOOPBACK,
            "port": str(port),
            "user": login.user,
            "password": login.password,
            "vhost": self.place.vhost,
            "input_queue": names.input_queue,
            "output_queue": names.output_queue,
        }
        self.fleet.environment = {
            "PYTHONUNBUFFERED": "1",
            **os.environ,
            "WORKBENCH_AMQP_URL": url,
            "WORKBENCH_AMQP_URL_FILE": str(self._url_file),
            "WORKBENCH_INPUT_QUEUE": names.input_queue,
            "WORKBENCH_OUTPUT_QUEUE": names.output_queue,
            **{name: values[part] for part, name in self.service.variables.to_table().items()},
        }

    def _record(self, link: Link) -> None:
        now_ms = self.rig.load_time_ms
        self.rig.recorder.note(
            ConnectionRecord(
                connection=link.number,
                opened_ms=self._opened_ms.setdefault(link.number, now_ms),
                closed_ms=None if link in self.proxy.links else now_ms,
                **dataclasses.asdict(link.conversation.habits),
            )
        )
