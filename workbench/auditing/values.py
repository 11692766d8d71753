"""Values that the settings say must agree, or be unique, across files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from workbench.auditing.kinds import Outcome
from workbench.auditing.repository import Repository
from workbench.auditing.settings import Rule, Settings, Source
from workbench.auditing.text import blanked, brief, glob_pattern, line_at, line_of
from workbench.judge.findings import Found

_SECRET = re.compile(r"(?i)passw|secret|token|credential|cookie|(?:api|private|access)[ _-]?key")
_WHOLE_NUMBER = re.compile(r"(-?\d[\d_]*|0x[\da-fA-F_]+)(?:[nL]|\.0+)")


class Value(NamedTuple):
    text: str
    path: str
    line: int | None
    # What the `{placeholders}` in the file's pattern matched.
    owner: str
    source: int

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


def _canonical(value: object) -> str:
    """900_007 in source is the same as "900007" in a chart."""
    text = str(value).strip()
    with suppress(ValueError):
        return str(int(found[1] if (found := _WHOLE_NUMBER.fullmatch(text)) else text, 0))
    return text.lower() if text.lower() in ("true", "false") else text


def _shown(rule: Rule, *texts: str) -> str:
    names = [rule.name, *(source.key or source.pattern or "" for source in rule.values)]
    return "***" if any(map(_SECRET.search, names)) else brief(", ".join(sorted(texts)))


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
        spans = (
            [m.span(1) for m in re.finditer(source.within, code, re.S)] if source.within else [(0, len(code))]
        )
        for span in spans:
            for found in re.compile(source.pattern, re.M).finditer(code, *span):
                if found[1] is not None:
                    yield found[1], line_at(code, found.start(1))


def _gather(repository: Repository, rule: Rule, kind: str, findings: list[Found]) -> list[Value]:
    values: list[Value] = []
    for index, source in enumerate(rule.values):
        before = len(values)
        for file in filter(None, map(glob_pattern(source.file).fullmatch, repository.paths)):
            owner = "/".join(name for _, name in sorted(file.groupdict().items()))
            found = _read(repository, file[0], source)
            try:
                values += [Value(_canonical(text), file[0], line, owner, index) for text, line in found]
            except ValueError:
                repository.refuse(file[0], "has a number with too many digits")
        if len(values) == before:
            said = f"{rule.name}: nothing matches {source.key or source.pattern}, so nothing was compared"
            findings.append(Found(kind, source.file, said, None, "doubt"))
    return values


def _drift(rule: Rule, values: list[Value]) -> Iterator[Found]:
    """Each place's values are a set, and are compared with the first place that has the same owner."""
    owners: dict[str, dict[tuple[int, str], dict[str, Value]]] = defaultdict(lambda: defaultdict(dict))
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
                said = f"is {_shown(rule, here.text)} here, but {_shown(rule, there.text)} in {there.place}"
            else:
                sides = (("here", first.keys() - other), (f"in {there.place}", other.keys() - first))
                said = "; ".join(f"only {at}: {_shown(rule, *only)}" for at, only in sides if only)
            if first.keys() != other.keys():
                yield Found("drift", here.path, f"{name}: {said}", here.line)


def _collisions(rule: Rule, values: list[Value]) -> Iterator[Found]:
    """One owner may state its value in several places."""
    firsts: dict[str, Value] = {}
    for value in values:
        first = firsts.setdefault(value.text, value)
        same_spot = value.place == first.place and value.source != first.source
        if value is not first and not same_spot and not (value.owner and value.owner == first.owner):
            said = f"{rule.name}: {_shown(rule, value.text)} is also used in {first.place}"
            yield Found("collision", value.path, said, value.line)


def audit_values(repository: Repository, settings: Settings) -> Outcome:
    outcome = Outcome([], {"drift": 0, "collision": 0})
    for kind, rules, judge in (
        ("drift", settings.agree, _drift),
        ("collision", settings.unique, _collisions),
    ):
        for rule in rules:
            values = _gather(repository, rule, kind, outcome.findings)
            outcome.findings.extend(judge(rule, values))
            outcome.examined[kind] += len(values)
    return outcome
