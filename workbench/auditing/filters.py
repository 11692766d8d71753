"""A trigger's branch and path filters, in GitHub's pattern syntax."""

import re
from functools import lru_cache
from typing import Any

from workbench.auditing.repository import listed

_PART = re.compile(r"\\.|(?:\*\*/)+|\*+|\[[A-Za-z0-9._-]+\]|.", re.S)


@lru_cache(4096)
def _pattern(text: str) -> re.Pattern[str]:
    """Unlike in a glob, `?` and `+` count the character before them."""
    pieces, can_repeat = [], False
    for part in _PART.findall(text):
        if part.startswith("*"):
            pieces.append("[^/]*" if part == "*" else "(?:.*/)?" if part.endswith("/") else ".*")
        elif (part in "?+" and can_repeat) or (part.startswith("[") and part.endswith("]")):
            pieces.append(part)
        else:
            pieces.append(re.escape(part[-1]))
        can_repeat = not part.startswith("*") and pieces[-1] not in "?+"
    return re.compile("".join(pieces))


def patterns(filters: dict[str, Any], key: str) -> list[str]:
    return list(map(str, listed(filters.get(key))))


def _selects(texts: list[str], name: str) -> bool:
    """The last pattern that matches decides."""
    matching = (text for text in reversed(texts) if _pattern(text.removeprefix("!")).fullmatch(name))
    return not next(matching, "!").startswith("!")


def admits(filters: dict[str, Any], key: str, name: str) -> bool:
    """`key` is `branches` or `paths`, and stands for its `-ignore` too."""
    wanted = patterns(filters, key)
    return (not wanted or _selects(wanted, name)) and not _selects(patterns(filters, f"{key}-ignore"), name)
