"""From `[services.NAME]` tables to the one service that gets the load, and the others."""

from collections.abc import Mapping
from typing import Any

from workbench.errors import InputError
from workbench.scenario.service import Service, key_of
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
    _check_the_shape(table, label)
    if not (services := table.get("services")):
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


def main_key(table: Mapping[str, Any]) -> str:
    service = table.get("service")
    return key_of(str(service.get("name", "service"))) if isinstance(service, Mapping) else "service"


def _check_the_shape(table: Mapping[str, Any], label: str) -> None:
    for key in ("services", "dependencies"):
        named = {} if table.get(key) is None else table[key]
        if not (isinstance(named, Mapping) and all(isinstance(one, Mapping) for one in named.values())):
            raise InputError(f"{label}: give each of the {key} a table with its name, as in [{key}.NAME]")
    for name, one in (table.get("services") or {}).items():
        if one.get("name", name) != name:
            raise InputError(
                f"{label}: services.{name}.name: the table's heading is its name; leave this key out"
            )
    if isinstance(service := table.get("service"), Mapping):
        for name, one in service.items():
            is_a_service = isinstance(one, Mapping) and "command" in one
            if is_a_service and fold(name) not in map(fold, Service.file_keys()):
                raise InputError(f"{label}: a service with a name is [services.{name}], not [service.{name}]")


def without_the_load(service: dict[str, Any]) -> dict[str, Any]:
    """The table of another service, as a file may give it."""
    return {key: value for key, value in service.items() if key not in _OF_THE_LOAD}
