"""The base for everything that users write in files: forgiving about spelling, strict about meaning."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from workbench.errors import InputError, unknown
from workbench.scenario.durations import format_duration, parse_duration
from workbench.secrets.hiding import Secrets


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise InputError(f"expected a number, not {str(value).lower()}")
    return value


def _some_time(value: object) -> int:
    if duration_ms := parse_duration(value):
        return duration_ms
    raise InputError("must be at least 1ms")


def _split_commas(value: object) -> object:
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value


# For a list that may be given as its only member.
listed = BeforeValidator(lambda value: [value] if isinstance(value, str | Mapping) else value)
Names = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
Length = Annotated[int, BeforeValidator(_some_time), PlainSerializer(format_duration)]
Chance = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(ge=1e-6, le=1e9), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(gt=0, lt=2**53), BeforeValidator(_not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_not_boolean)]


def fold(name: object) -> str:
    """What is left of a name once case and word separators are ignored."""
    return re.sub(r"[\s_-]", "", str(name)).lower()


def choose(what: str, name: object, valid: Iterable[str]) -> str:
    """The valid name that `name` is a spelling of."""
    by_fold = {fold(choice): choice for choice in valid}
    if fold(name) not in by_fold:
        raise unknown(what, name, by_fold.values())
    return by_fold[fold(name)]


def one_of(what: str, valid: Iterable[str]) -> BeforeValidator:
    """For a field that takes one of these names, however it is spelt."""
    return BeforeValidator(lambda name: choose(what, name, valid))


def respell(table: Mapping[Any, Any], valid: Iterable[str]) -> dict[str, Any]:
    """The table with each key in its one valid spelling."""
    keys = list(valid)
    respelt: dict[str, Any] = {}
    for key, value in table.items():
        if (name := choose("key", key, keys)) in respelt:
            raise InputError(f"the key {name!r} is given twice")
        respelt[name] = value
    return respelt


class Table(BaseModel):
    """A frozen table of a file. The field `retry_after_ms` is the key `retry_after`, a duration."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        str_strip_whitespace=True,
        alias_generator=lambda name: name.removesuffix("_ms"),
    )

    @classmethod
    def file_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _respell_keys(cls, data: object) -> object:
        return respell(data, cls.file_keys()) if isinstance(data, Mapping) else data

    def to_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def _require_order(self, low: str, high: str) -> None:
        if getattr(self, low) > getattr(self, high):
            fields = type(self).model_fields
            raise InputError(f"{fields[low].alias} is above {fields[high].alias}")


T = TypeVar("T", bound=Table)


def validate(
    kind: type[T],
    data: object,
    source: str,
    flags: Mapping[str, str] | None = None,
    moved: Mapping[str, str] | None = None,
) -> T:
    """Build a table, or say in one line what is wrong and where.

    `flags` names keys that an option set, and `moved` says where the file had a table that is now elsewhere.
    """
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part + 1) if isinstance(part, int) else part for part in first["loc"] if part != "[key]"]
        key = ".".join([*((moved or {}).get(top, top) for top in path[:1]), *path[1:]])
        # Hidden before it is cut short, and beside its key, which may be what marks it as a secret.
        given = Secrets().hide(f"{key}={first['input']!r}").removeprefix(f"{key}=")[:60]
        if first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            problem = "this key is required"
        elif first["type"] in ("tuple_type", "list_type"):
            problem = f"must be a list, not {given}"
        elif first["type"] in ("model_type", "dict_type"):
            problem = f"expected a table of keys and values, not {given}"
        else:
            problem = f"{first['msg'].replace('Input should', 'must')}, not {given}"
        flag = (flags or {}).get(key)
        raise InputError(
            ": ".join(filter(None, [flag, problem] if flag else [source, key, problem]))
        ) from None
