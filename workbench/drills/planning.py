"""A drill is a scenario. Here one is put together from its recipe, the user's file and the options."""

import os
from pathlib import Path

from workbench.drills import drills
from workbench.drills.base import BaseRecipe, Keys
from workbench.errors import InputError, unknown
from workbench.scenario.discovery import drill_names
from workbench.scenario.drills import drill_type
from workbench.scenario.files import read_toml
from workbench.scenario.loading import load_scenario, own_table
from workbench.scenario.model import Scenario
from workbench.scenario.options import OPTIONS
from workbench.scenario.overrides import merge
from workbench.scenario.service import REFERENCE
from workbench.scenario.validation import choose, validate

# Of a user's file, a drill takes the subject and what it is held to. The load and the faults are the drill's own.
_FROM_THE_FILE = ("service", "services", "dependencies", "outbox", "contract", "checks", "broker", "drill")


def drill_scenario(name: str, file: str | os.PathLike[str] | None, options: Keys) -> Scenario:
    name = choose("drill", name, drill_names())
    about = drills()[name]
    own = {option.name: option for option in about.options}
    given = {key: value for key, value in options.items() if value is not None and value != ()}
    for key in given.keys() - {*own, *OPTIONS, *Scenario.file_keys()}:
        raise unknown(f"option of the {name} drill", key, [*own, "broker", "seed", "duration"])
    mine = _from_the_file(Path(file)) if file else {}
    chosen: Keys = {}
    for key in given.keys() & own.keys():
        value = os.fspath(given[key]) if isinstance(given[key], os.PathLike) else given[key]
        for step in reversed(own[key].key.split(".")) if own[key].key else ():
            value = {step: value}
        chosen = merge(chosen, value) if own[key].key else chosen
    settings = merge(merge(mine.pop("drill", {}), chosen.pop("drill", {})), {"name": name})
    drill = validate(drill_type(name), settings, name, {key: option.flag for key, option in own.items()})
    assert isinstance(drill, BaseRecipe)
    recipe = drill.keys(given)
    if drill.is_read_only:
        base: Keys = {"time_scale": 1, "rate": 0.001}
        mine = {key: mine[key] for key in mine.keys() & {"broker", "checks"}}
    else:
        is_the_users = "service" in mine or "outbox" in {*mine, *recipe}
        # These judge what happens to each message, which a busy machine that is late with the load does not change.
        base = {"contract": {"real_time": False}}
        base |= {} if is_the_users else {"service": {"command": [REFERENCE, "worker"]}}
    # The user's contract stands, but the recipe decides what the drill is about.
    table = merge(merge(merge(base, {"contract": recipe.pop("contract", {})}), mine), recipe)
    table = merge(table, chosen) | {"name": name, "description": about.proves, "drill": drill.to_table()}
    return load_scenario(table, **{key: value for key, value in given.items() if key not in own})


def _from_the_file(path: Path) -> Keys:
    table = own_table(read_toml(path), path.parent, path.stem, str(path))
    if not table.keys() & {"service", "outbox", "drill"}:
        raise InputError(f"{path} has no [service], [outbox] or [drill] for the drill to use")
    return {key: table[key] for key in _FROM_THE_FILE if key in table}
