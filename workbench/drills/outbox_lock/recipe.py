"""The outbox-lock drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        neighbour = fault("neighbour_relay", 1, 8, lock_id=options.get("neighbour_lock_id", 900_002))
        return {"duration": "10s", "faults": [neighbour], "outbox": {}}
