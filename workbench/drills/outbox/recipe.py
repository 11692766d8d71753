"""The outbox drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        faults = [
            fault("relay_kill", 1, after="publish"),
            fault("service_kill", 4, after="effect"),
            fault("service_kill", 7, after="commit"),
            # At a publish, since a relay that polls seldom may send nothing in a fixed second.
            fault("lose_confirms", 10, 1, after="publish"),
            fault("half_open", 14.5, 0.5, connections="publishing"),
            fault("database_restart", 20),
        ]
        return {"duration": "24s", "faults": faults, "outbox": {}, "contract": {"recover_within": "20s"}}
