"""From `[services.NAME]` tables to the one service that gets the load, and the others."""

from collections.abc import Mapping
from typing import Any

from workbench.errors import InputError
from workbench.scenario.validation import fold

# These describe the load and its effects, whichever service causes them.
_OF_THE_LOAD = (
    "input",
    "output",
    "effects",
    "expect",
    "ignore",
    "quiet",
    "producer",
    "definitions",
    "pacts",
    "capture",
)


def with_a_main_service(table: dict[str, Any], label: str) -> dict[str, Any]:
    """The one with `input` becomes `service`."""
    services = table.get("services")
    if not isinstance(services, Mapping) or not all(isinstance(one, Mapping) for one in services.values()):
        return table
    others, main = {name: {**one, "name": name} for name, one in services.items()}, table.get("service")
    if main is None:
        fed = [name for name, one in others.items() if len(others) == 1 or "input" in map(fold, one)]
        if len(fed) != 1:
            found = f"{' and '.join(fed)} have" if fed else "none has"
            raise InputError(f"{label}: the load goes to the one service that has `input`, and {found} it")
        main = others.pop(fed[0])
    for name, one in others.items():
        if key := next((key for key in one if fold(key) in _OF_THE_LOAD), None):
            raise InputError(f"{label}: services.{name}.{key}: only the service with `input` takes this key")
    return {**table, "service": main, "services": others or None}


def without_the_load(service: dict[str, Any]) -> dict[str, Any]:
    """The table of another service, as a file may give it."""
    return {key: value for key, value in service.items() if key not in _OF_THE_LOAD}
