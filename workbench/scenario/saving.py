"""A scenario as a short file, for people to read and to commit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from workbench.scenario.dependencies import Dependency
from workbench.scenario.faults import Fault
from workbench.scenario.loading import heading, load_scenario, relative_table
from workbench.scenario.model import Scenario
from workbench.scenario.profile import built_in_profiles, named_profile

_ALWAYS = ("name", "seed", "duration")


def short_text(scenario: Scenario, folder: Path) -> str:
    """Without the keys that have their default. Paths are relative to the folder."""
    whole = relative_table(scenario, folder)
    parts = [part for part in ("service", "outbox") if part in whole]
    defaults = load_scenario({part: {} for part in parts}).to_table()
    if scenario.service:
        defaults["service"]["folder"] = "."
    table = {key: whole[key] for key in _ALWAYS} | _changes(whole, defaults)
    table.pop("faults", None)
    table |= {part: table.get(part, {}) for part in parts}
    for name in scenario.services or ():
        table["services"][name] = _changes(whole["services"][name], defaults["service"] | {"name": name})
    for name, dependency in (scenario.dependencies or {}).items():
        table["dependencies"][name] = _with_its_kind(dependency, whole["dependencies"][name])
    if "profile" in table:
        name = scenario.profile.name
        is_built_in = name in built_in_profiles() and named_profile(name).to_table() == whole["profile"]
        table["profile"] = name if is_built_in else whole["profile"]
    faults = "".join(
        f"\n[[faults]]\n{tomli_w.dumps(_with_its_kind(fault, fault.to_table()))}" for fault in scenario.faults
    )
    return heading(scenario) + tomli_w.dumps(table) + faults


def _with_its_kind(one: Fault | Dependency, table: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": one.kind, **_changes(table, type(one).model_construct(kind=one.kind).to_table())}


def _changes(table: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _changes(value, defaults[key]) if isinstance(value, Mapping) and key in defaults else value
        for key, value in table.items()
        if value != defaults.get(key)
    }
