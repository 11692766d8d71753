"""`{NAME.url}` and its like, in a command, a variable or an input."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from workbench.errors import InputError, unknown

FIELDS = ("url", "host", "port", "user", "password", "name")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(?:([A-Za-z][\w-]*)\.(\w+)|(port))\}")
# Also as other tools spell theirs.
_LOOSE = re.compile(r"\$?\{(?:\{\s*([A-Za-z][\w-]*)\.(\w+)\s*\}|\s*([A-Za-z][\w-]*)\.(\w+)\s*)\}")
_Address = Callable[[str], Mapping[str, str]]


def parts_named(
    texts: Iterable[str],
    key: str,
    known: Mapping[str, Collection[str]],
    own: str,
    telling: Collection[str] = FIELDS,
) -> set[str]:
    """`known` has the fields of each part. `{port}` names the part `own`. Raises InputError for an unknown one.

    Braces may be a script's or a message's own, unless they hold a part's name or a `telling` field.
    """
    named, valid = set(), [f"{{{part}.{one}}}" for part, fields in known.items() for one in fields]
    for text in texts:
        if meant := _misspelt(text, valid):
            raise InputError(f"{key}: unknown placeholder {meant[0]!r}; did you mean {meant[1]!r}?")
        for found in _PLACEHOLDER.finditer(text):
            name, field = found[1] or own, found[2] or "port"
            if name in known and field in known[name]:
                named.add(name)
            elif name in known or field in telling:
                raise InputError(f"{key}: {unknown('placeholder', found[0], valid)}")
    return named


def _misspelt(text: str, valid: Collection[str]) -> tuple[str, str] | None:
    """What was written and what was meant, where it would otherwise be passed on as it is."""
    by_case = {one.lower(): one for one in valid}
    if meant := by_case.get(f"{text.lower().removesuffix('}')}.url}}" if text.endswith("}") else ""):
        return text, meant
    for found in _LOOSE.finditer(text):
        plain = f"{{{'.'.join(filter(None, found.groups()))}}}".lower().replace(".vhost}", ".name}")
        if found[0] not in valid and plain in by_case:
            return found[0], by_case[plain]
    return None


def names_in(text: str) -> list[str]:
    return [found[1] for found in _PLACEHOLDER.finditer(text) if found[2] in FIELDS]


def with_addresses(text: str, address: _Address, own: str) -> str:
    """`address` gives nothing for a name that is no part's."""
    return _PLACEHOLDER.sub(lambda found: address(found[1] or own).get(found[2] or "port", found[0]), text)
