"""The migration drill."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from workbench.drills.base import BaseRecipe, Keys, fault
from workbench.drills.drain_gate.sampling import Gate, QueueWatch, gate_settings
from workbench.engine.subject import PlannedPhase
from workbench.errors import InputError
from workbench.parts.fleet import Fleet
from workbench.parts.part import Part
from workbench.parts.system import Parts
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled
from workbench.scenario.validation import Duration, Length, one_of
from workbench.servers.rabbitmq.load import Publisher
from workbench.servers.rabbitmq.part import BrokerPart


class Recipe(Gate, BaseRecipe):
    """The new site is a virtual host whose input is a quorum queue, or another broker. Names stay as they were."""

    quiet_ms: Length = 3_000
    within_ms: Duration = 10_000
    consumers: Annotated[int, Field(ge=0)] | None = 0
    to: Annotated[str, one_of("destination", ("quorum", "broker"))] = "quorum"
    retire: Annotated[str, one_of("rule", ("when_drained", "at_once"))] = "when_drained"

    def keys(self, options: Mapping[str, Any]) -> Keys:
        classic = {"input": {"queue_type": "classic", "dead_letter_strategy": "at-most-once"}}
        return {
            "duration": "10s",
            "faults": [fault("migrate", 2)],
            "service": classic if self.to == "quorum" else {},
            "contract": {"recover_within": "15s"},
        }

    def why_unsupported(self, fault_kind: str) -> str | None:
        return None if fault_kind == "migrate" else "the migration drill has one fault, the move itself"

    def rearrange(self, parts: Parts, scenario: Scenario) -> None:
        """Each part that talks to the broker gets a twin, which stands by at the new one."""
        if not scenario.service or "producer" in parts or "service" not in parts:
            raise InputError("the migration drill moves a consumer; give a service.command, and no producer")
        service, old = filled(scenario.service, scenario), parts.one(BrokerPart, "broker")
        new = parts.add(BrokerPart("new broker", scenario, service, 2 if self.to == "broker" else 1))
        new.topology.routes = old.topology.routes
        if self.to == "quorum":
            new.topology.retype_input("quorum")
        if isinstance(parts["load"], Publisher):
            parts.add(Publisher(new, service.input, "new load"))
        for fleet in parts.of(Fleet):
            servers = [new.name if name == old.name else name for name in fleet.servers]
            twin = parts.add(Fleet(f"new {fleet.name}", fleet.role, fleet.program, fleet.size, servers))
            twin.variables, twin.stands_by = fleet.variables, True
        parts.add(_OldQueueGate(old, self))


class _OldQueueGate(Part):
    def __init__(self, old: BrokerPart, gate: Gate) -> None:
        super().__init__("drain gate")
        self._old, self._gate = old, gate

    def settings(self) -> Mapping[str, object]:
        return gate_settings(self._gate)

    def phases_before_stop(self) -> list[PlannedPhase]:
        return [PlannedPhase("drain_gate", self._watch)]

    async def _watch(self) -> None:
        old, rig = self._old, self.system.rig
        if not rig.ended_by:
            pattern = f"^{re.escape(old.names.input_queue)}$"
            await QueueWatch(old.managed.management(), old.host.name, pattern, self._gate).watch(rig)
