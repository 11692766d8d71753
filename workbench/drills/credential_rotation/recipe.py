"""The credential-rotation drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        rotation = fault("rotate_credentials", 3, side=options.get("side", "both"))
        return {"duration": "10s", "faults": [rotation], "contract": {"recover_within": "10s"}}
