"""A part that watches an unknown application start, and points the load at what it consumes."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from workbench.evidence.steps import Step
from workbench.explore.first_look.guesses import Way, choose_ways
from workbench.parts.expectations import CleanRun, Effect, is_a_line
from workbench.parts.fleet import Fleet
from workbench.parts.part import NotStarted, Part
from workbench.parts.system import Parts
from workbench.scenario.inputs import Input
from workbench.servers.rabbitmq.names import Names
from workbench.servers.rabbitmq.part import BrokerPart
from workbench.subjects.system.readiness import wants_to_run
from workbench.wire.link import Link

# One that has hardly run for so long, and consumes nothing, is waiting for something that will not come.
IDLE_S, _WORK_S = 10, 0.3
_LOOK_EVERY_S = 0.2


class Scout(Part):
    def __init__(self, samples: Sequence[Path], waits_for_an_idler: bool) -> None:
        super().__init__("the first look")
        self._samples, self._waits_for_an_idler = samples, waits_for_an_idler
        self.consumed: dict[str, None] = {}
        # Where each sample was sent, and the keys of `input` that say so.
        self.ways: list[Way] = []
        self.input_keys: dict[str, Any] = {}
        # By the number of the sample, from 1.
        self.steps: dict[int, list[Step]] = defaultdict(list)
        self.clean_run = CleanRun()
        self._before_the_stop: dict[int, int] = {}
        self.calls: dict[str, None] = {}
        self.ports: set[int] = set()
        self.peers: set[tuple[str, int]] = set()
        self.proxy_ports: set[int] = set()
        self._is_idle = False
        self._looking: asyncio.Task[bool] | None = None

    def join(self, parts: Parts) -> None:
        self.broker, self.fleet = parts.one(BrokerPart, "broker"), parts.one(Fleet, "service")
        self.broker.topology.inputs = []  # So any queue that it consumes is one.
        parts.add(self)

    async def start(self) -> None:
        self.system.listen(self._note)
        own = psutil.Process().net_connections("tcp")
        self.proxy_ports = {one.laddr[1] for one in own if one.status == psutil.CONN_LISTEN}
        self._looking = self.system.rig.spawn(self._keep_looking(), "watching the application")

    def why_hopeless(self) -> str | None:
        if not self.fleet.history[0].is_alive:
            return "it exited"
        return f"it was idle for {IDLE_S} s, and consumed no queue" if self._is_idle else None

    async def prepare(self) -> None:
        self._look()
        if not (ways := [way for queue in self.consumed for way in self._ways_into(queue)]):
            if self.consumed:
                raise NotStarted("it consumes only queues of its own, which nothing is bound to")
            return
        self.ways = choose_ways(self._samples, ways)
        self.input_keys = self._keys_for(self.ways)
        given, samples, service = (
            Input(**self.input_keys),
            self.system.samples,
            self.system.rig.scenario.service,
        )
        assert service
        self.broker.names = Names.of(service.model_copy(update={"input": given}), self.broker.names.prefix)
        for index, sample in enumerate(given.samples):
            samples.kinds[index] = samples.kinds[index]._replace(sample=sample)

    async def stop(self) -> None:
        if self._looking:
            self._looking.cancel()
        self._before_the_stop = {number: len(effects) for number, effects in self.clean_run.effects.items()}

    def effects_of(self, number: int) -> list[Effect]:
        """What it prints as it stops is no sample's doing. Rows are read only then."""
        effects, count = self.clean_run.effects.get(number, []), self._before_the_stop.get(number, 0)
        return [one for index, one in enumerate(effects) if index < count or not is_a_line(one.name)]

    def bindings_of(self, queue: str) -> list[tuple[str, str]]:
        """Each exchange and key."""
        bound = (one for one in self.broker.topology.bindings if one.destination == queue)
        return [(one.source, one.routing_key) for one in bound if one.destination_type == "queue"]

    def _ways_into(self, queue: str) -> list[Way]:
        topology = self.broker.topology
        bound = [
            (exchange, key)
            for exchange, key in self.bindings_of(queue)
            if getattr(topology.exchanges.get(exchange), "type", "topic") in ("direct", "topic", "fanout")
        ]
        own = topology.queues.get(queue)
        # A name that goes with its connection is often made up at each start.
        is_passing = queue.startswith("amq.") or bool(own and bound and (own.exclusive or own.auto_delete))
        ways = [Way("" if is_passing else queue, exchange, key) for exchange, key in bound]
        return ways or [Way(queue)] * (not is_passing)

    def _keys_for(self, ways: Sequence[Way]) -> dict[str, Any]:
        def keys(way: Way) -> dict[str, str]:
            return {key: value for key, value in (("queue", way.queue), ("routing_key", way.key)) if value}

        shared = {"exchange": ways[0].exchange} if ways[0].exchange else {}
        if len(set(ways)) > 1:
            return shared | {"samples": list(map(keys, ways))}
        return {} if ways[0] == Way(self.broker.names.input_queue) else keys(ways[0]) | shared

    def _note(self, step: Step, link: Link | None) -> None:
        if step.kind == "consume":
            self.consumed[step.address] = None
        elif link and step.kind == "request":
            self.calls[f"{link.server} {step.detail}"] = None
        if step.event_id:
            self.steps[self.system.ids.sequence_of(step.event_id)].append(step)

    async def _keep_looking(self) -> None:
        worked_s = idle_s = 0.0
        while True:
            self._look()
            idle_s += 0 if wants_to_run(self.fleet) else _LOOK_EVERY_S
            if (used_s := self.fleet.history[0].processor_seconds()) > worked_s + _WORK_S:
                worked_s, idle_s = used_s, 0
            self._is_idle = idle_s > IDLE_S and not (self.consumed or self._waits_for_an_idler)
            await asyncio.sleep(_LOOK_EVERY_S)

    def _look(self) -> None:
        sockets = []
        for process in (process for replica in self.fleet.alive for process in replica.family()):
            with suppress(psutil.Error):
                sockets += process.net_connections("tcp")
        own = {one.laddr[1] for one in sockets}  # Some libraries connect to themselves.
        self.peers |= {
            (one.raddr[0], one.raddr[1])
            for one in sockets
            if one.raddr and one.raddr[1] not in own and one.laddr[1] not in self.ports
        }
        if sockets:
            self.ports = {one.laddr[1] for one in sockets if one.status == psutil.CONN_LISTEN}
