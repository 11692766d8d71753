"""The drain-gate drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import Keys, Pattern
from workbench.drills.drain_gate.sampling import Gate
from workbench.drills.drain_gate.subject import GateSubject
from workbench.drills.inspection import OnAnyBroker
from workbench.scenario.model import Scenario


class Recipe(Gate, OnAnyBroker):
    queues: Pattern | None = None

    def keys(self, options: Mapping[str, Any]) -> Keys:
        return {"duration": f"{self.within_ms + self.quiet_ms + self.lag_ms + 60_000}ms"}

    def subject(self, scenario: Scenario) -> GateSubject:
        return GateSubject(scenario, self)
