"""Everything that one run of a service is made of, wired together."""

import asyncio
import dataclasses
import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from workbench.engine.rig import Rig
from workbench.evidence.layout import write_atomically
from workbench.evidence.records import ConnectionRecord, Dial
from workbench.infra.amqp import Conversation, Flow
from workbench.infra.brokers.base import LOOPBACK, Broker, Place
from workbench.infra.proxy import Link, Proxy
from workbench.infra.publisher import Publisher
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.subjects.service.capture import Capture
from workbench.subjects.service.effects import database_url
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.messages import identifier
from workbench.subjects.service.observer import Observer
from workbench.subjects.service.replicas import Fleet
from workbench.subjects.service.senders import OwnSender, ProducerSender, Send, Sender
from workbench.subjects.service.topology import Topology


class Parts:
    def __init__(
        self,
        rig: Rig,
        service: Service,
        definitions: dict[str, Any],
        broker: Broker,
        place: Place,
        sibling: "Parts | None" = None,
    ) -> None:
        """A sibling is another site of the same run."""
        self.rig, self.service, self.broker, self.place = rig, service, broker, place
        self.effects_url = None if rig.scenario.outbox else database_url(service)
        rig.secrets.add(place.workbench.password)
        self.numbers: Iterator[int] = sibling.numbers if sibling else count(1)
        self._dials: Iterator[int] = sibling._dials if sibling else count(1)
        self.topology = names = Topology(service, definitions, broker, place)
        self.ledger: Ledger = sibling.ledger if sibling else Ledger(rig)
        ledger = self.ledger
        # A poison body has no id in it, but the workbench's own messages always have their message_id.
        input_id = identifier(service.input.id, or_message_id=not service.producer)
        addresses = {("", names.input_queue), (names.input_exchange, names.input_key)}
        self.flow = flow = Flow(names.input_queue, addresses, input_id, identifier(service.output.id))
        self.capture: Capture = sibling.capture if sibling else Capture(rig, service)
        keep = self.capture.add if service.is_captured else None
        self.proxy = Proxy(
            place.dial,
            lambda: Conversation(ledger, flow, keep),
            self._record,
            lambda work: rig.spawn(work, "the proxy"),
        )
        self.observer = Observer(rig, place, names, flow, ledger)
        self.proxy.before_ack = ledger.about_to_acknowledge
        self.proxy.turned_away = lambda: rig.recorder.note(
            Dial(dial=next(self._dials), at_ms=rig.load_time_ms, outcome="turned_away")
        )
        self.fleet = Fleet(rig, broker.reaper, service, self.numbers, "service")
        self.fleets = [self.fleet]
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
        self._dialled: dict[int, Dial] = {}

    @property
    def consumers(self) -> int:
        return sum(link.conversation.habits.consumed for link in self.proxy.live_links)

    @property
    def unacknowledged(self) -> int:
        return sum(link.conversation.unacknowledged for link in self.proxy.live_links)

    def other_links_of_consumers(self) -> list[Link[Any]]:
        """Those that do not lead to the broker."""
        return []

    def hand_out_credentials(self) -> None:
        """To the processes that start from now on, and through the URL's file to those that read it again."""
        login, names, port = self.place.service, self.topology, self.proxy.port
        url = self.place.url(login, LOOPBACK, port)
        self.rig.secrets.add(login.password)
        write_atomically(self._url_file, url)
        drill = self.rig.scenario.drill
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
            **({"WORKBENCH_PREFETCH": "1"} if drill and drill.name == "rolling-deploy" else {}),
            **{
                name: values[part]
                for part, name in self.service.variables.to_table().items()
                if part in values
            },
        }

    def _record(self, link: Link[Conversation]) -> None:
        now_ms, talk, is_live = self.rig.load_time_ms, link.conversation, link in self.proxy.links
        if link.number not in self._dialled:
            self._dialled[link.number] = Dial(dial=next(self._dials), at_ms=now_ms, outcome="unfinished")
        dial = self._dialled[link.number]
        # A client that has not asked to be told of a refusal is simply hung up on.
        error = talk.habits.broker_error
        was_refused = "ACCESS_REFUSED" in error if error else talk.has_sent_login and not link.is_silenced
        dial.outcome = "opened" if talk.is_open else "login_refused" if was_refused else "unfinished"
        dial.prefetch = talk.prefetch
        self.rig.recorder.note(dial)
        habits = dataclasses.asdict(talk.habits)
        self.rig.recorder.note(
            ConnectionRecord(
                connection=dial.dial, opened_ms=dial.at_ms, closed_ms=None if is_live else now_ms, **habits
            )
        )
