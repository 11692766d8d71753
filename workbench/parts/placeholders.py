"""`{NAME.url}` and its like, in a command, a variable or an input."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from workbench.errors import InputError, unknown

FIELDS = ("url", "host", "port", "user", "password", "name")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(?:([A-Za-z][\w-]*)\.(\w+)|(port))\}")
_Address = Callable[[str], Mapping[str, str]]


def parts_named(texts: Iterable[str], key: str, known: Mapping[str, Collection[str]], own: str) -> set[str]:
    """`known` has the fields of each part. `{port}` names the part `own`. Raises InputError for an unknown one."""
    named = set()
    for found in (found for text in texts for found in _PLACEHOLDER.finditer(text)):
        name, field = found[1] or own, found[2] or "port"
        if name in known and field in known[name]:
            named.add(name)
        elif name in known or field in FIELDS:  # Other braces may be a script's own.
            valid = [f"{{{part}.{one}}}" for part, fields in known.items() for one in fields]
            raise InputError(f"{key}: {unknown('placeholder', found[0], valid)}")
    return named


def names_in(text: str) -> list[str]:
    return [found[1] for found in _PLACEHOLDER.finditer(text) if found[2] in FIELDS]


def with_addresses(text: str, address: _Address, own: str) -> str:
    """`address` gives nothing for a name that is no part's."""
    return _PLACEHOLDER.sub(lambda found: address(found[1] or own).get(found[2] or "port", found[0]), text)
