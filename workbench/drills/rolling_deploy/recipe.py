"""The rolling-deploy drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault
from workbench.parts.fleet import Fleet
from workbench.parts.system import Parts
from workbench.scenario.model import Scenario


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        return {
            "duration": "12s",
            "faults": [fault("rolling_deploy", 2)],
            "service": {"replicas": 3},
            "contract": {"duplicates": "never"},
        }

    def rearrange(self, parts: Parts, scenario: Scenario) -> None:
        for fleet in parts.of(Fleet):
            fleet.variables["WORKBENCH_PREFETCH"] = "1"
