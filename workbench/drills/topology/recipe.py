"""The topology drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import Keys, Pattern
from workbench.drills.inspection import OnAnyBroker
from workbench.drills.topology.subject import TopologySubject
from workbench.scenario.model import Scenario
from workbench.scenario.validation import Names


class Recipe(OnAnyBroker):
    path_keys = ("declared", "history")

    declared: Names = ()
    history: Names = ()
    names: Pattern | None = None
    user: str | None = None

    def keys(self, options: Mapping[str, Any]) -> Keys:
        return {"duration": "10m"}

    def subject(self, scenario: Scenario) -> TopologySubject:
        return TopologySubject(scenario, self)
