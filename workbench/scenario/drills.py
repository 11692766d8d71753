"""The `[drill]` table: what a drill is told, beyond the load and the faults of its scenario."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from workbench.errors import InputError
from workbench.scenario.discovery import drill_module, drill_names
from workbench.scenario.validation import Table, choose, fold


class Drill(Table):
    """Each drill's folder has a subclass named `Recipe`, which adds its keys and says what it does."""

    is_read_only: ClassVar[bool] = False
    # The keys that hold paths, which start at the scenario's folder.
    path_keys: ClassVar[tuple[str, ...]] = ()

    name: str

    def why_unsupported(self, fault_kind: str) -> str | None:
        return None


def drill_type(name: str) -> type[Drill]:
    recipe: type[Drill] = drill_module(name, "recipe").Recipe
    return recipe


def path_keys() -> set[str]:
    """Of any drill, because a file's `[drill]` may leave its name to the command."""
    return {key for name in drill_names() for key in drill_type(name).path_keys}


def _parse(table: object) -> Drill:
    if isinstance(table, Drill):
        return table
    key = next((key for key in table if fold(key) == "name"), None) if isinstance(table, Mapping) else None
    if not isinstance(table, Mapping) or key is None:
        raise InputError(f"a drill is a table with a `name`: one of {', '.join(drill_names())}")
    name = choose("drill", table[key], drill_names())
    return drill_type(name).model_validate({**table, key: name})


AnyDrill = SerializeAsAny[Annotated[Drill, BeforeValidator(_parse)]]
