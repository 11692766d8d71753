"""The outbox-relays drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        slow = fault("database_latency", 1, 8, delay="15ms")
        return {"duration": "10s", "faults": [slow], "outbox": {"relays": 2}}
