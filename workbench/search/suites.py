"""Many scenarios, all through preflight before the first one runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from workbench.errors import InputError
from workbench.explore.launch import Plan, plan_run
from workbench.scenario.catalogue import SUITES
from workbench.scenario.files import read_toml
from workbench.scenario.modules import is_path
from workbench.scenario.validation import Table, choose, fold, validate


class _SuiteFile(Table):
    scenarios: Annotated[list[str], Field(min_length=1)]


@dataclass(frozen=True)
class SuitePlan:
    """Only the members of a list can differ in their subject. A service has one, which its search starts from."""

    kind: Literal["built-in", "list", "service"]
    members: list[Plan]
    timed_load: dict[str, Any] | None = None


_KEYS_OF_A_SCENARIO = {"description", "duration", "extends", "faults", "profile"}


def _plan_search(path: Path, table: dict[str, Any], options: dict[str, Any]) -> SuitePlan:
    """The file's own faults and load are for `workbench run`. A rate or a duration sets the load of a deploy."""
    given = {name: value for name, value in options.items() if value is not None}
    plan = plan_run(path, {**given, "faults": []})
    is_timed = "rate" in map(fold, table) or given.keys() & {"rate", "events_per_second", "duration"}
    return SuitePlan("service", [plan], {"duration": given.get("duration", "4s")} if is_timed else None)


def plan_suite(source: str | os.PathLike[str], options: dict[str, Any]) -> SuitePlan:
    """`source` is a built-in suite, a file that lists scenarios, or a file with a service."""
    name = os.fspath(source)
    table = read_toml(Path(name)) if is_path(name, ".toml") else None
    if table and {"service", "services", "outbox"} & set(map(fold, table)):
        return _plan_search(Path(name), table, options)
    if table is not None:
        if set(map(fold, table)) & _KEYS_OF_A_SCENARIO:
            raise InputError(f"{name} is one scenario, with no [service]; use `workbench run`")
        listed = validate(_SuiteFile, table, name).scenarios
        members = [
            str(Path(name).parent / member) if is_path(member, ".toml") else member for member in listed
        ]
    else:
        members = SUITES[choose("suite", name, SUITES)]
    plans = []
    for member in members:
        try:
            plans.append(plan_run(member, options))
        except InputError as error:
            raise InputError(str(error) if member in str(error) else f"{member}: {error}") from None
    return SuitePlan("built-in" if table is None else "list", plans)
