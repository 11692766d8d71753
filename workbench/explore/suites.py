"""Many scenarios, all through preflight before the first one runs."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from workbench.errors import InputError
from workbench.explore.launch import Plan, plan_run
from workbench.scenario.catalogue import SUITES
from workbench.scenario.files import read_toml
from workbench.scenario.loading import is_path
from workbench.scenario.validation import Table, choose, validate


class _SuiteFile(Table):
    scenarios: Annotated[list[str], Field(min_length=1)]


def plan_suite(source: str | os.PathLike[str], options: dict[str, Any]) -> list[Plan]:
    """`source` is a built-in suite, or a file that lists scenarios. The options apply to each."""
    name = os.fspath(source)
    if is_path(name, ".toml"):
        listed = validate(_SuiteFile, read_toml(Path(name)), name).scenarios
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
    return plans
