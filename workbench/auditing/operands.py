"""The values of GitHub Actions expressions, and how they are coerced and compared."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

UNKNOWN = object()
_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|-?Infinity", re.ASCII)
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,8}|0o[0-7]{1,11}")
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# Inputs that repeat each other could double their length at each call.
_MAX_TEXT = 1 << 16


class Placeholder(str):
    """Stands for text that is not empty, but that the files do not spell, such as a branch's name."""


SOME_TEXT = Placeholder("?")


class Value(NamedTuple):
    # None is GitHub's null.
    known: object = UNKNOWN
    # Whether a pull request's labels decide it.
    by_label: bool = False

    @property
    def truth(self) -> bool | None:
        if self.known is UNKNOWN:
            return None
        if isinstance(self.known, float) and math.isnan(self.known):
            return False
        return is_collection(self.known) or bool(self.known)


def is_collection(known: object) -> bool:
    return isinstance(known, list | dict)


def to_number(known: object) -> float:
    if isinstance(known, str):
        text = known.strip() or "0"
        if _OTHER_BASE.fullmatch(text):
            return int(text, 0)
        return float(text) if _DECIMAL.fullmatch(text) else math.nan
    return float(known) if isinstance(known, int | float) else 0 if known is None else math.nan


def to_text(known: object) -> str:
    match known:
        case str():
            return known
        case bool():
            return str(known).lower()
        case int() | float():
            return f"{known:.15G}"
    return "" if known is None else "Array" if isinstance(known, list) else "Object"


def applied(function: Callable[..., object], *values: Value) -> Value:
    """Unknown if any of the values is."""
    is_known = all(value.known is not UNKNOWN for value in values)
    known = function(*(value.known for value in values)) if is_known else UNKNOWN
    return Value(known, any(value.by_label for value in values))


def concatenate(parts: Iterable[object]) -> object:
    texts = [SOME_TEXT if part is UNKNOWN else to_text(part) for part in parts]
    if sum(map(len, texts)) > _MAX_TEXT:
        return UNKNOWN
    return (Placeholder if any(isinstance(text, Placeholder) for text in texts) else str)("".join(texts))


def depends_on_spelling(left: object, right: object) -> bool:
    return bool(left and right) and (isinstance(left, Placeholder) or isinstance(right, Placeholder))


def compare(how: str, left: object, right: object) -> object:
    """Two strings are compared without case. Anything else is compared as numbers, where 'true' is NaN."""
    if depends_on_spelling(left, right):
        return UNKNOWN
    if isinstance(left, str) and isinstance(right, str):
        return _COMPARISONS[how](left.upper(), right.upper())
    return _COMPARISONS[how](to_number(left), to_number(right))


def as_type(value: Value, name: object) -> Value:
    """As an input of this type receives it. Outputs, `env` and an action's inputs are all strings."""
    if name in ("boolean", "number") and isinstance(value.known, Placeholder):
        return value._replace(known=UNKNOWN)
    if name == "boolean" and isinstance(value.known, str):
        return value._replace(known={"true": True, "false": False}.get(value.known.lower(), UNKNOWN))
    return value if name == "boolean" else applied(to_number if name == "number" else to_text, value)


def both(left: Value, right: Value) -> Value:
    if left.truth is False or right.truth is False:
        return left if left.truth is False else right
    # A label that is only there to switch a job off does not gate it.
    return right if left.truth else Value(UNKNOWN, left.by_label or (right.by_label and not right.truth))


def either(left: Value, right: Value) -> Value:
    if left.truth or (left.truth is None and right.truth):
        # With an unknown on the left, the result is true but its value is not known.
        return left if left.truth else right if right.known is True else Value(SOME_TEXT)
    if any(side.truth is None and not side.by_label for side in (left, right)):
        return Value()  # It may well be true with no label.
    return Value(right.known if left.truth is False else UNKNOWN, left.by_label or right.by_label)
