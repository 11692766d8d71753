"""Small tools for paths and source text."""

import re
from functools import lru_cache

from workbench.infra.passwords import without_url_passwords

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# The closing quote is optional, or a string with none would be scanned again from each escaped quote.
_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_C_LIKE = re.compile(rf"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|{_STRING}|`(?:\\.|[^`\\])*+`?")
_HASHED = re.compile(rf"(?<!\S)#[^\n]*|{_STRING}")
_SQL = re.compile(rf"--[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|{_STRING}")
_C_SUFFIXES = re.compile(r"\.(?:[cm]?[jt]sx?|jsonc?|go|java|kts?|scala|groovy|gradle|cs|php|rs)$")


@lru_cache(4096)
def glob_pattern(glob: str) -> re.Pattern[str]:
    """A folder also matches what is in it. `{name}` matches within one path segment, and is captured."""
    pattern = ""
    seen: set[str] = set()
    # Repeats of `**/` mean no more than one, and each would multiply the ways to fail.
    plain = re.sub(r"(\*\*/)+", "**/", glob.replace("\\", "/").removeprefix("./").rstrip("/"))
    for part in re.split(r"(\*\*/|\*+|\?|\{[A-Za-z]+\})", plain):
        if re.fullmatch(r"\{[A-Za-z]+\}", part):
            pattern += f"(?P={part[1:-1]})" if part in seen else f"(?P<{part[1:-1]}>[^/]+)"
            seen.add(part)
        else:
            pattern += _GLOB_PARTS.get(part) or re.escape(part)
    return re.compile(f"{pattern}(?:/.*)?")


def matches(path: str, globs: tuple[str, ...]) -> bool:
    return any(path == glob or glob_pattern(glob).fullmatch(path) for glob in globs)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_of(text: str, *words: str) -> int | None:
    """The line of the last word, where each is looked for after the one before."""
    at = None
    for word in words:
        if found := re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])").search(text, at or 0):
            at = found.end()
    return None if at is None else line_at(text, at)


def blanked(path: str, text: str, strings: bool = False) -> str:
    """Comments, and strings if asked, replaced by spaces, so that offsets and lines stay."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", found[0]) if strings or found[0][0] in "/#-" else found[0]

    syntax = _C_LIKE if _C_SUFFIXES.search(path) else _SQL if path.endswith(".sql") else _HASHED
    return syntax.sub(blank, text)


def brief(text: str, most: int = 80) -> str:
    """One short line, with no URL's password."""
    text = without_url_passwords(" ".join(text.split()))
    text = text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair.
    return text if len(text) <= most else f"{text[: most - 1]}…"
