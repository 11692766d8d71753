"""The migration drill: consumers start at a second site, the load moves there, and the first is retired.

The second site is a virtual host whose queues are quorum queues, or another broker. Names stay as they were.
"""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, Step
from workbench.engine.witness import Witness
from workbench.errors import InputError
from workbench.infra.brokers import shared_broker
from workbench.infra.brokers.base import BrokerError
from workbench.infra.brokers.managed import ManagedBroker
from workbench.infra.shared import Shared
from workbench.scenario.drills import Migration
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.subjects.sampling import QueueWatch, gate_terms
from workbench.subjects.service import ServiceSubject
from workbench.subjects.service.faults.base import ServiceFault, Testimony
from workbench.subjects.service.faults.conditions import Holding
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.session import ServiceSession

# Deliveries are held for this long before the move, so that the old queue has a backlog.
_BACKLOG_S = 1.5


class MigrationSubject(ServiceSubject):
    def __init__(self, scenario: Scenario, service: Service, drill: Migration) -> None:
        if service.producer or not service.command or scenario.outbox:
            raise InputError(
                "the migration drill moves a consumer; give a service.command, and no producer or outbox"
            )
        super().__init__(scenario, service)
        self._drill = drill

    def why_unsupported(self, fault_kind: str) -> str | None:
        return None if fault_kind == "migrate" else "the migration drill has one fault, the move itself"

    def terms(self) -> Mapping[str, object]:
        return {**super().terms(), **gate_terms(self._drill)}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        with Shared() as own, super().provisioned(shared):
            assert self._whereabouts
            broker = self._whereabouts[0]
            try:
                if self._drill.to == "broker":
                    broker = shared_broker(shared, self._choice, 2)
                self._destination = broker, own.enter_context(broker.place(self._new_type))
            except BrokerError as error:
                raise InputError(str(error)) from None
            yield

    @property
    def _new_type(self) -> str:
        return "quorum" if self._drill.to == "quorum" else self._service.input.queue_type

    def _make_session(self, rig: Rig, service: Service) -> ServiceSession:
        assert self._whereabouts
        old = Parts(rig, service, self._definitions, *self._whereabouts)
        moved = service.model_copy(
            update={"input": service.input.model_copy(update={"queue_type": self._new_type})}
        )
        definitions = self._definitions
        if self._drill.to == "quorum":
            retyped = [
                queue | {"arguments": {**(queue.get("arguments") or {}), "x-queue-type": "quorum"}}
                if queue.get("name") == old.topology.input_queue
                else queue
                for queue in definitions.get("queues", ())
            ]
            definitions = definitions and definitions | {"queues": retyped}
        return _MigrationSession(
            old, Parts(rig, moved, definitions, *self._destination, sibling=old), self._drill
        )


class _MigrationSession(ServiceSession):
    def __init__(self, old: Parts, new: Parts, drill: Migration) -> None:
        super().__init__(old)
        self.old, self.new, self.drill = old, new, drill
        self._sites.append(new)

    def injection(self, witness: Witness) -> Injection:
        return _Migrate(self, witness)

    def send_to_the_new_site(self) -> None:
        self._parts = self.new

    def shutdown_steps(self) -> list[Step]:
        draining, *rest = super().shutdown_steps()
        return [draining, Step("drain_gate", self._gate), *rest]

    async def _gate(self) -> None:
        old = self.old
        assert isinstance(old.broker, ManagedBroker)
        if not self._rig.ended_by:
            pattern = f"^{re.escape(old.topology.input_queue)}$"
            await QueueWatch(old.broker.management(), old.place.vhost, pattern, self.drill).watch(self._rig)


class _Migrate(ServiceFault):
    def __init__(self, session: _MigrationSession, witness: Witness) -> None:
        super().__init__(session.old, witness)
        self._session = session

    async def start(self) -> None:
        old, new, service = self._session.old, self._session.new, self.parts.service
        old.proxy.conditions.append(held := Holding("to_service", "consuming"))
        await asyncio.sleep(_BACKLOG_S)
        old.proxy.conditions.remove(held)
        self.touched = len(old.ledger.missing)
        self._session.send_to_the_new_site()
        new.fleet.start()
        held.lifted.set()
        if self._session.drill.retire == "when_drained":
            patience_ms = old.rig.clock.now_ms + (old.rig.scenario.contract.recover_within_ms or 0)
            while old.rig.clock.now_ms < patience_ms and not old.rig.ended_by:
                if not old.sender.pending and await old.observer.ready_inputs() == 0 == old.unacknowledged:
                    break
                await asyncio.sleep(0.05)
        await old.fleet.stop()
        await self.soon(lambda: new.consumers >= service.replicas)

    async def stop(self) -> Testimony:
        return self.touched, "events waiting in the old queue when the load moved"
