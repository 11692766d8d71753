"""Values that the settings say must agree, or be unique, across files."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from workbench.auditing.kinds import Outcome
from workbench.auditing.repository import Repository
from workbench.auditing.settings import Rule, Settings, Source
from workbench.auditing.text import blanked, brief, glob_pattern, line_of
from workbench.auditing.time_limit import processor_time_limit
from workbench.errors import InputError
from workbench.judge.findings import Found
from workbench.secrets.shapes import HIDDEN

MAX_PATTERN_SECONDS = 5.0
_SECRET_WORDS = (
    r"passw|passphrase|pwd|(?<![a-z])pass(?![a-z])"
    r"|secret|token|credential|cookie|(?:api|private|access)[ _-]?key"
)
_SECRET = re.compile(_SECRET_WORDS, re.I)
_SECRET_SETTING = re.compile(rf"""(?:{_SECRET_WORDS})\w{{0,40}}["']? ?[:=]""", re.I)
_WHOLE_NUMBER = re.compile(r"(-?\d[\d_]*|0x[\da-fA-F_]+)(?:[nL]|\.0+)")


class Value(NamedTuple):
    text: str
    path: str
    line: int | None
    # What the `{placeholders}` in the file's pattern matched.
    owner: str
    source: int
    # Whether its own line calls it a secret, whatever the rule calls it.
    is_secret: bool

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


def _canonical(value: object) -> str:
    """900_007 in source is the same as "900007" in a chart."""
    text = str(value).strip()
    with suppress(ValueError):
        return str(int(found[1] if (found := _WHOLE_NUMBER.fullmatch(text)) else text, 0))
    return text.lower() if text.lower() in ("true", "false") else text


def _shown(rule: Rule, values: list[Value]) -> Callable[..., str]:
    """One secret among a rule's values makes secrets of all."""
    names = [rule.name, *(source.key or source.pattern or "" for source in rule.values)]
    is_secret = any(map(_SECRET.search, names)) or any(value.is_secret for value in values)
    return lambda *texts: HIDDEN if is_secret else brief(", ".join(sorted(texts)))


def _at(value: Any, keys: list[str]) -> Iterator[Any]:
    """Lists are passed through, and `*` is every key of a table."""
    if isinstance(value, list):
        for item in value:
            yield from _at(item, keys)
    elif isinstance(value, dict):
        if not keys:
            yield from value
        elif keys[0] == "*":
            yield from _at(list(value.values()), keys[1:])
        for length in range(1, len(keys) + 1):  # A key may itself have dots.
            if (key := ".".join(keys[:length])) in value:
                yield from _at(value[key], keys[length:])
    elif not keys and value not in (None, ""):
        yield value


def _read(repository: Repository, path: str, source: Source) -> Iterator[tuple[object, int | None]]:
    text = repository.text(path)
    if source.key:
        keys = source.key.split(".")
        for value in _at(repository.documents(path), keys):
            yield value, getattr(value, "line", None) or line_of(text, *keys, str(value))
    elif source.pattern:
        code = blanked(path, text)
        try:
            with processor_time_limit(MAX_PATTERN_SECONDS):
                matches = _matches(source.pattern, source.within, code)
        except TimeoutError:
            patterns = " within ".join(filter(None, (source.pattern, source.within)))
            raise InputError(
                f"the pattern {patterns} took over {MAX_PATTERN_SECONDS:g} s on {path};"
                " look for a repeat inside a repeat"
            ) from None
        line_ends = [found.start() for found in re.finditer("\n", code)]
        for found in matches:
            yield found[1], bisect_left(line_ends, found.start(1)) + 1


def _matches(pattern: str, within: str | None, code: str) -> list[re.Match[str]]:
    spans = [found.span(1) for found in re.finditer(within, code, re.S)] if within else [(0, len(code))]
    search = re.compile(pattern, re.M).finditer
    return [found for span in spans for found in search(code, *span) if found[1] is not None]


def _files(repository: Repository, source: Source) -> Iterator[re.Match[str]]:
    return filter(None, map(glob_pattern(source.file).fullmatch, repository.paths))


def _gather(repository: Repository, rule: Rule, kind: str, findings: list[Found]) -> list[Value]:
    values: list[Value] = []
    for index, source in enumerate(rule.values):
        before = len(values)
        for file in _files(repository, source):
            owner = "/".join(name for _, name in sorted(file.groupdict().items()))
            lines = enumerate(repository.text(file[0]).split("\n"), 1)
            secret_lines = {number for number, line in lines if _SECRET_SETTING.search(line)}
            try:
                values += [
                    Value(_canonical(text), file[0], line, owner, index, line in secret_lines)
                    for text, line in _read(repository, file[0], source)
                ]
            except InputError:
                raise
            except ValueError:
                repository.refuse(file[0], "has a number with too many digits")
        if len(values) == before:
            said = f"{rule.name}: nothing matches {source.key or source.pattern}, so nothing was compared"
            findings.append(Found(kind, source.file, said, None, "doubt"))
    return values


def _drift(rule: Rule, values: list[Value]) -> Iterator[Found]:
    """Each place's values are a set, and are compared with the first place that has the same owner."""
    owners: dict[str, dict[tuple[int, str], dict[str, Value]]] = defaultdict(lambda: defaultdict(dict))
    shown = _shown(rule, values)
    for value in values:
        owners[value.owner][value.source, value.path][value.text] = value
    shared = list(owners.pop("", {}).values()) if len(owners) > 1 else []
    for owner, places in owners.items():
        first, *others = [*places.values(), *shared]
        here = next(iter(first.values()))
        name = f"{rule.name} of {owner}" if owner else rule.name
        if not others:
            yield Found("drift", here.path, f"{name}: found nowhere else to compare with", here.line, "doubt")
        for other in others:
            there = next(iter(other.values()))
            if len(first) == len(other) == 1:
                said = f"is {shown(here.text)} here, but {shown(there.text)} in {there.place}"
            else:
                sides = (("here", first.keys() - other), (f"in {there.place}", other.keys() - first))
                said = "; ".join(f"only {at}: {shown(*only)}" for at, only in sides if only)
            if first.keys() != other.keys():
                yield Found("drift", here.path, f"{name}: {said}", here.line)


def _collisions(rule: Rule, values: list[Value]) -> Iterator[Found]:
    """One owner may state its value in several places."""
    firsts: dict[str, Value] = {}
    shown = _shown(rule, values)
    for value in values:
        first = firsts.setdefault(value.text, value)
        same_spot = value.place == first.place and value.source != first.source
        if value is not first and not same_spot and not (value.owner and value.owner == first.owner):
            said = f"{rule.name}: {shown(value.text)} is also used in {first.place}"
            yield Found("collision", value.path, said, value.line)


def audit_values(repository: Repository, settings: Settings) -> Outcome:
    needed: dict[str, list[str]] = defaultdict(list)
    outcome = Outcome([], {"drift": 0, "collision": 0}, needed)
    for kind, rules, judge in (
        ("drift", settings.agree, _drift),
        ("collision", settings.unique, _collisions),
    ):
        for rule in rules:
            values = _gather(repository, rule, kind, outcome.findings)
            outcome.findings.extend(judge(rule, values))
            outcome.examined[kind] += len(values)
            needed[kind] += (file[0] for source in rule.values for file in _files(repository, source))
    return outcome
