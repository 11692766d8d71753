"""GitHub Actions expressions, evaluated as far as the files allow. What is left is unknown."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from workbench.auditing.functions import call, member
from workbench.auditing.operands import (
    UNKNOWN,
    Value,
    applied,
    both,
    compare,
    concatenate,
    either,
    to_number,
    to_text,
)

_STRING = r"'(?:[^']|'')*+'"
_TOKEN = re.compile(rf"{_STRING}|[+-]?\d[\w.+-]*|\w[\w-]*|&&|\|\||[=!<>]=|\S")
_BRACES = re.compile(r"\$\{\{((?:'[^']*+'|[^'}$])*+)\}\}")
_LITERALS: dict[str, object] = {"true": True, "false": False, "null": None}
_STATUS = {"always": True, "failure": False, "cancelled": False}
_HAS_STATUS = re.compile(rf"{_STRING}|\b(always|success|failure|cancelled) *\(", re.I)
_TRUE = Value(True)
# From a context's name and the keys after it.
LookUp = Callable[[tuple[str, ...]], Value]


class _Parser:
    def __init__(self, text: str, look_up: LookUp, success: Value) -> None:
        self._tokens, self._look_up, self._success = ["", *_TOKEN.findall(text)[::-1]], look_up, success

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in wanted else ""

    def whole(self) -> Value:
        with suppress(IndexError, OverflowError, RecursionError):
            value = self._any()
            if self._tokens == [""]:
                return value
        return Value()

    def _any(self) -> Value:
        value = self._all()
        while self._take("||"):
            value = either(value, self._all())
        return value

    def _all(self) -> Value:
        value = self._equality()
        while self._take("&&"):
            value = both(value, self._equality())
        return value

    def _equality(self) -> Value:
        return self._compared(partial(self._compared, self._term, "<", ">", "<=", ">="), "==", "!=")

    def _compared(self, operand: Callable[[], Value], *operators: str) -> Value:
        value = operand()
        while how := self._take(*operators):
            value = applied(partial(compare, how), value, operand())
        return value

    def _term(self) -> Value:
        token = self._tokens.pop()
        if token == "!":
            value = self._term()
            return Value(UNKNOWN if value.truth is None else not value.truth, value.by_label)
        if token.startswith("'"):
            return Value(token[1:-1].replace("''", "'"))
        if token.lower() in _LITERALS:
            return Value(_LITERALS[token.lower()])
        if token == "NaN" or not math.isnan(to_number(token)):
            return Value(to_number(token))
        if token == "(":
            value = self._any()
            self._take(")")
        elif self._take("("):
            value = self._call(token.lower())
        else:
            return Value() if (keys := self._keys()) is None else self._look_up((token, *keys))
        return Value() if (keys := self._keys()) is None else applied(partial(member, keys=keys), value)

    def _keys(self) -> list[str] | None:
        """Of `.name` and `[index]`. None if one is not known."""
        keys: list[object] = []
        while how := self._take(".", "["):
            keys.append(self._tokens.pop() if how == "." else self._take("*") or self._any().known)
            if how == "[":
                self._take("]")
        return None if UNKNOWN in keys else list(map(to_text, keys))

    def _call(self, name: str) -> Value:
        arguments = []
        while not self._take(")"):
            arguments.append(self._any())
            self._take(",")
        if name == "success":
            return self._success
        return Value(_STATUS[name]) if name in _STATUS else call(name, arguments)


def template(text: object, look_up: LookUp, success: Value = _TRUE) -> Value:
    """The value of a key. Text outside the braces is literal, and makes the whole a string."""
    parts = _BRACES.split(str(text).strip())
    if any("${{" in literal for literal in parts[::2]):
        return Value()
    values = [
        _Parser(part, look_up, success).whole() if index % 2 else Value(part)
        for index, part in enumerate(parts)
        if part
    ]
    if len(values) == 1:
        return values[0]
    known = concatenate(value.known for value in values)
    is_bare = not any(parts[::2]) and any(value.known is UNKNOWN for value in values)
    return Value(UNKNOWN if is_bare else known, any(value.by_label for value in values))


def condition(text: object, look_up: LookUp, success: Value = _TRUE) -> Value:
    """The value of an `if`, where the braces are optional. With no status function, it demands `success`."""
    source = str(text).strip() or "true"
    is_braced = "${{" in source
    value = template(source, look_up, success) if is_braced else _Parser(source, look_up, success).whole()
    return value if any(_HAS_STATUS.findall(source)) else both(value, success)
