"""The dead-letter drill."""

from collections.abc import Mapping
from typing import Any

from workbench.drills.base import BaseRecipe, Keys, fault


class Recipe(BaseRecipe):
    def keys(self, options: Mapping[str, Any]) -> Keys:
        faults = [
            fault("poison_stream", 0.5, 11),
            fault("service_freeze", 1, 1.5),
            fault("dead_letters_full", 1, 11, overflow=options.get("overflow", "reject-publish")),
            fault("memory_alarm", 3.5, 1),
            fault("leader_kill", 7),
        ]
        service = {"input": {"dead_letter_strategy": "at-least-once"}}
        return {
            "duration": "13s",
            "faults": faults,
            "service": service,
            "contract": {"recover_within": "20s"},
        }
