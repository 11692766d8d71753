"""The drain gate as a drill of its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from workbench.drills.drain_gate.sampling import QueueWatch, gate_settings
from workbench.drills.inspection import Inspection
from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.scenario.model import Scenario
from workbench.servers.rabbitmq.management import Management, path_of

if TYPE_CHECKING:
    from workbench.drills.drain_gate.recipe import Recipe

_REHEARSED = ("rehearsal.orders", "rehearsal.invoices")


class GateSubject(Inspection):
    def __init__(self, scenario: Scenario, drill: "Recipe") -> None:
        super().__init__(scenario, drill)
        if self.is_live != bool(drill.queues):
            raise InputError("give both --queues REGEX and --broker env:NAME, or neither for a rehearsal")
        self._drill, self.is_model = drill, not self.is_live

    @property
    def description(self) -> str:
        if self.is_live:
            return f"the queues that match {self._drill.queues} on {self.broker}"
        return "a rehearsal: two idle queues (model) on a private broker"

    def settings(self) -> Mapping[str, object]:
        return {"subject": "inspection", **gate_settings(self._drill)}

    def furnish(self, api: Management) -> None:
        for name in _REHEARSED:
            api.request("PUT", path_of("queues", "/", name), {"durable": True})

    def prepare(self, api: Management, vhost: str) -> None:
        self._watch = QueueWatch(api, vhost, self._drill.queues or "^rehearsal", self._drill)
        self._watch.require_queues()

    async def look(self, rig: Rig) -> None:
        await self._watch.watch(rig)
