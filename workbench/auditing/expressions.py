"""GitHub Actions expressions, evaluated as far as the files allow. What is left is unknown."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

_TOKEN = re.compile(r"'(?:[^']|'')*+'|[\w*][\w.*-]*(?:\[[^\]]*\][\w.*-]*)*|&&|\|\||[=!<>]=|\S")
_LITERALS: dict[str, object] = {"true": True, "false": False, "null": ""}
_STATUS = {"always": True, "success": True, "failure": False, "cancelled": False}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "==": str.__eq__,
    "!=": str.__ne__,
}


class Value(NamedTuple):
    # None when the files do not say.
    known: object = None
    # Whether a pull request's labels decide it.
    by_label: bool = False

    @property
    def truth(self) -> bool | None:
        return None if self.known is None else bool(self.known)


def both(left: Value, right: Value) -> Value:
    if left.truth is False or right.truth is False:
        return left if left.truth is False else right
    # A label that is only there to switch a job off does not gate it.
    return right if left.truth else Value(None, left.by_label or (right.by_label and not right.truth))


def _either(left: Value, right: Value) -> Value:
    if left.truth or (left.truth is None and right.truth):
        # With an unknown on the left, the result is true but its value is not known.
        return left if left.truth else right if right.known is True else Value()
    if any(side.truth is None and not side.by_label for side in (left, right)):
        return Value()  # It may well be true with no label.
    return Value(right.known if left.truth is False else None, left.by_label or right.by_label)


def _compare(how: str, values: list[Value]) -> Value:
    by_label = any(value.by_label for value in values)
    if how not in _TEXT_TESTS or len(values) != 2 or any(value.known is None for value in values):
        return Value(None, by_label)
    return Value(_TEXT_TESTS[how](*(str(value.known).lower() for value in values)), by_label)


class _Parser:
    def __init__(self, text: str, look_up: Callable[[str], Value]) -> None:
        self._tokens, self._look_up = ["", *_TOKEN.findall(text)[::-1]], look_up

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens[-1] in wanted else ""

    def whole(self) -> Value:
        value = self._any()
        return value if self._tokens == [""] else Value()

    def _any(self) -> Value:
        value = self._all()
        while self._take("||"):
            value = _either(value, self._all())
        return value

    def _all(self) -> Value:
        value = self._comparison()
        while self._take("&&"):
            value = both(value, self._comparison())
        return value

    def _comparison(self) -> Value:
        value = self._term()
        while how := self._take("==", "!=", "<", ">", "<=", ">="):
            value = _compare(how, [value, self._term()])
        return value

    def _term(self) -> Value:
        token = self._tokens.pop()
        if token == "!":
            value = self._term()
            return Value(None if value.truth is None else not value.truth, value.by_label)
        if token == "(":
            value = self._any()
            self._take(")")
            return value
        if token.startswith("'"):
            return Value(token[1:-1].replace("''", "'"))
        if self._take("("):
            return self._call(token.lower())
        if token.isdecimal():
            return Value(int(token[:18]))
        return Value(_LITERALS[token.lower()]) if token.lower() in _LITERALS else self._look_up(token)

    def _call(self, name: str) -> Value:
        arguments = []
        while not self._take(")"):
            arguments.append(self._any())
            self._take(",")
        if name in ("fromjson", "tojson", "join") and arguments:
            first = arguments[0]
            return first._replace(known=_LITERALS.get(str(first.known), first.known))
        return Value(_STATUS[name]) if name in _STATUS else _compare(name, arguments)


def condition(text: object, look_up: Callable[[str], Value]) -> Value:
    """The value of an `if`, where the braces are optional."""
    source = str(text).strip()
    with suppress(IndexError, RecursionError):
        return _Parser(source.removeprefix("${{").removesuffix("}}"), look_up).whole()
    return Value()


def template(text: object, look_up: Callable[[str], Value]) -> Value:
    """The value of any other key, where text outside braces is literal."""
    source = str(text)
    return condition(source, look_up) if "${{" in source else Value(_LITERALS.get(source.lower(), source))
