"""The outbox-versions drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        faults = [fault("version_change", 2, 3), fault("version_mismatch", 6)]
        return {"duration": "8s", "faults": faults, "outbox": {}, "contract": {"recover_within": "15s"}}
