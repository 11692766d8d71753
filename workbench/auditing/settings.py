"""`workbench-audit.toml`: what cannot be read from the repository itself."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from workbench.auditing.kinds import CLAIMS, STALE
from workbench.errors import InputError
from workbench.scenario.files import read_toml
from workbench.scenario.validation import Table, one_of, validate

SETTINGS_FILE = "workbench-audit.toml"


def _compiles(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"is not a regular expression: {error}") from None
    if groups != 1:
        raise InputError(f"needs exactly one group in parentheses, and has {groups}")
    return pattern


Text = Annotated[str, Field(min_length=1)]
Pattern = Annotated[Text, AfterValidator(_compiles)]
Globs = Annotated[tuple[Text, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class Source(Table):
    file: Text
    key: Text | None = None
    pattern: Pattern | None = None
    within: Pattern | None = None

    @model_validator(mode="after")
    def _one_way_to_read(self) -> Self:
        if (self.key is None) == (self.pattern is None):
            raise InputError("give either key or pattern")
        if self.within and not self.pattern:
            raise InputError("within needs a pattern")
        return self


class Rule(Table):
    name: Text
    values: Annotated[tuple[Source, ...], Field(min_length=1)]


class Acceptance(Table):
    kind: Annotated[str, one_of("kind", [kind for kind in CLAIMS if kind != STALE])]
    path: Text
    contains: str = ""
    reason: Text


class Settings(Table):
    exclude: Globs = ()
    tests: Globs = ()
    not_unit: Globs = ()
    drills: Globs = ()
    test_commands: Globs = ()
    agree: tuple[Rule, ...] = ()
    unique: tuple[Rule, ...] = ()
    accept: tuple[Acceptance, ...] = ()


def read_settings(path: Path) -> Settings:
    return validate(Settings, read_toml(path, may_be_empty=True), str(path))
