"""The functions of GitHub Actions expressions, and access to the members of a value."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from workbench.auditing.operands import (
    UNKNOWN,
    Placeholder,
    Value,
    applied,
    compare,
    concatenate,
    depends_on_spelling,
    is_collection,
    to_text,
)


def _text_test(test: Callable[[str, str], bool], text: object, part: object) -> object:
    if is_collection(text) or is_collection(part):
        return False
    return UNKNOWN if depends_on_spelling(text, part) else test(to_text(text).upper(), to_text(part).upper())


def _contains(within: object, item: object) -> object:
    if not isinstance(within, list):
        return _text_test(str.__contains__, within, item)
    equal = {compare("==", one, item) for one in within}
    return True in equal or (UNKNOWN if UNKNOWN in equal else False)


def _join(items: object, separator: object = ",") -> object:
    if isinstance(items, list):
        return concatenate([part for item in items for part in (separator, item)][1:])
    return "" if is_collection(items) else to_text(items)


def _format(form: object, *items: object) -> object:
    parts = re.split(r"(\{\{|\}\}|\{\d+\})", to_text(form))
    fields = {"{{": "{", "}}": "}"} | {f"{{{number}}}": item for number, item in enumerate(items)}
    return concatenate(fields[part] if index % 2 else part for index, part in enumerate(parts))


def _to_json(known: object) -> object:
    if isinstance(known, Placeholder):
        return known
    return to_text(known) if isinstance(known, float) else json.dumps(known, indent=2, ensure_ascii=False)


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "contains": _contains,
    "startswith": partial(_text_test, str.startswith),
    "endswith": partial(_text_test, str.endswith),
    "join": _join,
    "format": _format,
    "tojson": _to_json,
    "fromjson": lambda text: json.loads(to_text(text)),
}


def _case(arguments: Sequence[Value]) -> Value:
    by_label = False
    for test, result in zip(arguments[::2], arguments[1::2], strict=False):
        by_label |= test.by_label
        if test.truth is not False:
            return Value(result.known if test.truth else UNKNOWN, by_label or result.by_label)
    return Value(arguments[-1].known, by_label or arguments[-1].by_label)


def call(name: str, arguments: Sequence[Value]) -> Value:
    """Unknown for a function that reads the runner's disk, and for a call that GitHub would refuse."""
    with suppress(LookupError, TypeError, ValueError):
        return _case(arguments) if name == "case" else applied(_FUNCTIONS[name], *arguments)
    return applied(lambda *_: UNKNOWN, *arguments)


def _members(known: object, key: str) -> list[object]:
    items = known.items() if isinstance(known, dict) else enumerate(known) if isinstance(known, list) else ()
    return [item for name, item in items if key == "*" or str(name).lower() == key.lower()]


def member(known: object, keys: Sequence[str]) -> object:
    """What is missing is null. After a `*`, the result is an array of whatever is there."""
    if keys and isinstance(known, Placeholder):
        return UNKNOWN
    found = [known]
    for key in keys:
        found = [item for one in found for item in _members(one, key)]
    return found if "*" in keys else next(iter(found), None)
