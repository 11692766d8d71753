"""A case is tiny evidence, and all that a check or a view must say of it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from workbench.evidence import database
from workbench.judge.check import built_in_checks, header_of

CHECKS = {check.name: check for check in built_in_checks()}
_KINDS = ("violation", "excused", "doubt")


def short(value):
    """`a1` for the id of that event, wherever it stands in a text."""
    return re.sub(r"\b([ab])-0*(\d+)\b", r"\1\2", value) if isinstance(value, str) else value


@dataclass(eq=False)
class Like:
    """A finding as `EVENT@MS: WORDS`. Without an event it must have none; the time and the words are optional.

    Words that end in `$` must be its last.
    """

    pattern: str

    def __eq__(self, finding):
        event_id, at_ms, detail = finding
        place, _, words = self.pattern.partition(": ")
        name, _, time = place.partition("@")
        ending = "$" if words.endswith("$") else r"(?!\w)"
        is_said = re.search(rf"(?<![\w.-]){re.escape(words.rstrip('$'))}{ending}", detail) if words else True
        return name == (event_id or "") and (not time or float(time) == at_ms) and bool(is_said)


class Outcome(NamedTuple):
    status: str
    examined: int
    # Each in the order of event, time and words.
    violations: list
    excused: list
    doubts: list


def _outcome(status, examined, *findings):
    return Outcome(status, examined, *([Like(finding) for finding in kind] for kind in findings))


def held(examined):
    return _outcome("held", examined, (), (), ())


def violated(examined, *violations, excused=(), doubts=()):
    return _outcome("violated", examined, violations, excused, doubts)


def excused(examined, *findings):
    return _outcome("excused", examined, (), findings, ())


def unknown(examined, *doubts):
    return _outcome("unknown", examined, (), (), doubts)


NOT_APPLICABLE = _outcome("not_applicable", 0, (), (), ())


@dataclass
class CheckCase:
    name: str
    title: str
    evidence: list
    expected: Outcome

    def observe(self, connection, check=None):
        check = check or CHECKS[self.name]
        result = check.run(connection, sample_limit=1)
        assert not result.note.startswith("its query failed"), result.note
        counts = (result.violations, result.excused, result.doubts)
        rows = (
            check.rows(connection).order("event_id nulls first, at_ms, detail").fetchall()
            if any(counts)
            else []
        )
        findings = [[tuple(map(short, found)) for its, *found in rows if its == kind] for kind in _KINDS]
        assert tuple(map(len, findings)) == counts
        return Outcome(result.status, result.examined, *findings)


@dataclass
class ViewCase:
    name: str
    title: str
    evidence: list
    query: str
    expected: list

    def observe(self, connection):
        rows = connection.execute(f"from ({self.query}) order by all").fetchall()
        return [tuple(map(short, row)) for row in rows]


@dataclass
class ReportCase:
    """The lines that a script adds to a report. Its name is the script's path."""

    name: str
    title: str
    evidence: list
    expected: list
    parameters: tuple = ()

    def observe(self, connection, text=None):
        text = text or database.scripts(self.name)[0]
        if connection.execute(f"select {header_of(text).get('applies', 'true')}").fetchall() != [(True,)]:
            return []
        return [line for (line,) in connection.execute(text, self.parameters).fetchall()]


def cases(name, common, *rows):
    """Each row is a title, the evidence that follows what is `common`, and the outcome."""
    return [CheckCase(name, title, [common, evidence], expected) for title, evidence, expected in rows]
