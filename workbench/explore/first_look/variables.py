"""The environment variables that an application seems to read, going by its files and its complaints."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

_SOURCES = frozenset(
    {".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".java", ".kt", ".rb", ".rs", ".cs", ".php", ".ex", ".exs"}
)
_EXAMPLE = re.compile(r"\.?env[.-](example|sample|template|dist)|(example|sample)\.env")
_SPRING = re.compile(r"application.*\.(properties|ya?ml)")
_NOT_ITS_OWN = frozenset(
    {"node_modules", "vendor", "site-packages", "target", "runs", "test", "tests", "__tests__", "__pycache__"}
)
_MAX_FOLDERS, _MAX_FILES, _MAX_BYTES = 2_000, 2_000, 1 << 18

_NAME = r"(?P<name>[A-Z][A-Z0-9_]+)"
_VALUE = r"""(?:["'`](?P<text>[^"'`\n]{0,300})["'`]|(?P<number>\d+))"""
_DEFAULT = rf"(?:\s*[)\]]?\s*(?:,|\|\||\?\?|or\b)\s*(?:default\s*=\s*)?{_VALUE})?"
_READS = [
    # As in getenv("A"), environ["A"], ENV.fetch("A"), env::var("A"), and an application's own helper.
    re.compile(rf"""(?i:env)\w{{0,30}}(?:(?:\.|::)\w+)?\s*[(\[]\s*["']{_NAME}["']{_DEFAULT}"""),
    re.compile(rf"\benv\.{_NAME}\b{_DEFAULT}"),
    re.compile(rf'\benv(?:config)?:"{_NAME}'),
]
_UNPACKED = re.compile(r"\{([^{}]{1,2000})\}\s*=\s*process\.env\b")
_MEMBER = re.compile(rf"(?:^|,)\s*{_NAME}\b(?:\s*:\s*\w+)?(?:\s*=\s*{_VALUE})?")
_SETTINGS = re.compile(r"^class \w+\(BaseSettings\):\n((?:[ \t].*\n|\n)*)", re.M)
_FIELD = re.compile(rf"^    (?P<name>[A-Za-z]\w*): *[^=\n]+(?:= *(?:Field\((?:default=)?)?{_VALUE})?", re.M)
_PREFIX = re.compile(r"""env_prefix\s*=\s*["'](\w*)""")
_PROPERTY = re.compile(rf"\$\{{{_NAME}(?::(?P<text>[^}}\n]*))?\}}")
_ASSIGNED = re.compile(rf"""^(?:export +)?{_NAME} *= *["']?(?P<text>[^\s"'#]*)""", re.M)
_COMPLAINT = re.compile(
    r"KeyError|missing|required|not (set|defined|found)|unset|undefined|must be|please set|is empty", re.I
)
_IN_A_COMPLAINT = re.compile(r"""\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b|(?<=KeyError: ['"])[A-Z]+\b""")
_ERROR_CODE = re.compile(r"ERR_.*|.*(NOT_FOUND|_FAILED|_REFUSED|NOT_ALLOWED)")


class Variable(NamedTuple):
    # A file, or its output.
    found_in: str
    # Its default, or the value in an example.
    example: str = ""


def variables_in(folder: Path, command: Sequence[str]) -> dict[str, Variable]:
    """The files that the command names come first. Of `.env`, which holds real secrets, only names are kept."""
    found: dict[str, Variable] = {}
    named = [folder / word for word in command if Path(word).suffix in _SOURCES]
    for path in [*named, *islice(_files(folder), _MAX_FILES)]:
        for name, example in _read_by(path):
            if name not in found or (example and not found[name].example):
                found[name] = Variable(os.path.relpath(path, folder), example)
    return found


def set_for_it(folder: Path) -> set[str]:
    return {*os.environ, *(name for name, _ in _read_by(folder / ".env"))}


def missed_in(output: str) -> list[str]:
    """Those that it says it lacks."""
    lines = filter(_COMPLAINT.search, output.splitlines())
    names = (name for line in lines for name in _IN_A_COMPLAINT.findall(line))
    return [name for name in dict.fromkeys(names) if not _ERROR_CODE.fullmatch(name)]


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in islice(os.walk(folder), _MAX_FOLDERS):
        folders[:] = sorted(
            name
            for name in folders
            if name not in _NOT_ITS_OWN
            and name[0] != "."
            and not os.path.lexists(Path(parent, name, "pyvenv.cfg"))
        )
        for name in sorted(names):
            if (
                Path(name).suffix in _SOURCES
                or name == ".env"
                or _EXAMPLE.fullmatch(name)
                or _SPRING.fullmatch(name)
            ):
                yield Path(parent, name)


def _read_by(path: Path) -> Iterator[tuple[str, str]]:
    text = ""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_MAX_BYTES)
    if path.suffix in _SOURCES:
        found = [one for pattern in _READS for one in pattern.finditer(text)]
        found += [one for members in _UNPACKED.findall(text) for one in _MEMBER.finditer(members)]
    else:
        found = list((_PROPERTY if _SPRING.fullmatch(path.name) else _ASSIGNED).finditer(text))
    for one in found:
        yield one["name"], "" if path.name == ".env" else _example(one)
    for body in _SETTINGS.findall(text):
        prefix = "".join(_PREFIX.findall(body)[:1])
        yield from (((prefix + one["name"]).upper(), _example(one)) for one in _FIELD.finditer(body))


def _example(found: re.Match[str]) -> str:
    groups = found.groupdict()
    return groups.get("text") or groups.get("number") or ""
