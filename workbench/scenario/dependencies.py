"""`[dependencies.NAME]`: a server that the services use, beside the broker."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from workbench.errors import InputError
from workbench.scenario.discovery import dependency_kinds, dependency_module
from workbench.scenario.validation import Table, choose, fold


class Dependency(Table):
    """A server's folder has a subclass named `Settings`, which adds its keys and makes its part."""

    kind: str
    # Where its commands run, and where its paths start.
    folder: str = "."

    def part(self, name: str, scenario: Any) -> Any:
        raise NotImplementedError


@cache
def _settings_type(kind: str) -> type[Dependency]:
    settings: type[Dependency] = dependency_module(kind).Settings
    return settings


def _parse(table: object) -> Dependency:
    if isinstance(table, Dependency):
        return table
    key = next((key for key in table if fold(key) == "kind"), None) if isinstance(table, Mapping) else None
    if not isinstance(table, Mapping) or key is None:
        raise InputError(f"a dependency is a table with a `kind`: one of {', '.join(dependency_kinds())}")
    try:
        kind = choose("dependency kind", table[key], dependency_kinds())
    except InputError as error:
        hint = "" if "did you mean" in str(error) else '. Any other server is kind = "tcp", with a `command`'
        raise InputError(f"{error}{hint}") from None
    return _settings_type(kind).model_validate({**table, key: kind})


AnyDependency = SerializeAsAny[Annotated[Dependency, BeforeValidator(_parse)]]
