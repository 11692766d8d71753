"""Finding an event's id in what a system says."""

import json
import re
from typing import Any

from workbench.scenario.event import SEQUENCE_DIGITS
from workbench.scenario.model import Scenario

NO_ID = "(no id)"


def canary_id(scenario: Scenario) -> str:
    return f"{scenario.nodes[0]}-canary"


def any_id(scenario: Scenario) -> re.Pattern[bytes]:
    """Matches the id of any event of this run, wherever it stands."""
    nodes = "|".join(map(re.escape, scenario.nodes))
    return re.compile(rf"(?:{nodes})-(?:\d{{{SEQUENCE_DIGITS}}}|canary)".encode())


def json_value(text: bytes, path: str) -> Any:
    try:
        value = json.loads(text)
        for step in path.removeprefix("$.").split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value
