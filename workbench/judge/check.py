"""A check is one SELECT, with a row for each thing that it examines. docs/checks.md has the format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb

from workbench.errors import InputError
from workbench.evidence.database import Connection, files_at
from workbench.judge.results import CheckResult, CheckStatus, Finding
from workbench.scenario.files import read_text

_HEADER = re.compile(
    r"^--\s*(subject|needs|claim|examines|failure|degrades|applies|otherwise)\s*:(.+)$", re.I | re.M
)
_COLUMNS = {"event_id": "text", "at_ms": "double", "problem": "text", "excuse": "text", "doubt": "text"}
# By a check's text. Its columns are the same for all evidence, and a search judges dozens of runs.
_QUERIES: dict[str, str] = {}


def header_of(text: str) -> dict[str, str]:
    return {key.lower(): value.strip() for key, value in _HEADER.findall(text)}


@dataclass(frozen=True)
class Check:
    name: str
    text: str
    path: Path

    @property
    def header(self) -> dict[str, str]:
        return header_of(self.text)

    def rows(self, connection: Connection) -> duckdb.DuckDBPyRelation:
        """What the check examines, with every standard column and the `kind` of each finding."""
        return connection.sql(self._query(connection))

    def _query(self, connection: Connection) -> str:
        """As text, because each step of a relation would bind the whole query again."""
        if self.text not in _QUERIES:
            _QUERIES[self.text] = self._wrapped(connection)
        return _QUERIES[self.text]

    def _wrapped(self, connection: Connection) -> str:
        statements = connection.extract_statements(self.text)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise duckdb.InvalidInputException("a check must be one SELECT statement")
        rows = connection.sql(own := _without_semicolon(self.text))
        present = {name.lower(): str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
        if not present.keys() & {"problem", "doubt"}:
            raise duckdb.InvalidInputException(
                "a check needs a column named `problem`: text for a finding, and null for a row that is fine"
            )
        for name in present.keys() & {"problem", "excuse", "doubt"}:
            if present[name] == "BOOLEAN":
                raise duckdb.InvalidInputException(f"`{name}` must be text or null, not true or false")
        if "event_key" in present and "event_id" not in present:
            own, present["event_id"] = _with_ids(own, present.keys() & {"problem", "doubt"}), "VARCHAR"
        standard = ", ".join(
            f"{name if name in present else 'null'}::{t} as {name}" for name, t in _COLUMNS.items()
        )
        # An empty excuse must not excuse anything, nor may an excuse hide a doubt.
        blank = ", ".join(f"nullif(trim({name}), '') as {name}" for name in ("excuse", "doubt"))
        return f"""
            select
                case when problem is not null and excuse is null then 'violation'
                    when doubt is not null then 'doubt' when problem is not null then 'excused' end as kind,
                event_id, at_ms,
                if(kind = 'doubt', doubt, problem || coalesce('; excused: ' || excuse, '')) as detail
            from (select event_id, at_ms, nullif(problem, '') as problem, {blank} from (select {standard} from ({own})))
        """

    def applies(self, connection: Connection) -> bool:
        condition = self.header.get("applies")
        return not condition or connection.values([0]).project(f"({condition})::boolean").fetchall() == [
            (True,)
        ]

    def run(self, connection: Connection, sample_limit: int) -> CheckResult:
        header = self.header
        result = CheckResult(
            name=self.name,
            status="not_applicable",
            claim=header.get("claim", self.name.replace("_", " ")),
            examines=header.get("examines", "rows"),
            note=header.get("otherwise", "its condition does not hold"),
            degrades="degrades" in header,
        )
        try:
            if self.applies(connection):
                self._tally(connection, result, sample_limit)
                result.status, result.note = self._conclude(result)
        except duckdb.Error as error:
            result.status, result.note = "unknown", f"its query failed: {str(error).splitlines()[0]}"
        return result

    def _tally(self, connection: Connection, result: CheckResult, sample_limit: int) -> None:
        rows = self._query(connection)
        samples = (
            f"min((coalesce(at_ms, 0), event_id, detail, at_ms), {sample_limit}) filter (kind is not null)"
        )
        groups = f"select kind, count(*), {samples} from ({rows}) group by kind"
        found = {kind: (count, first) for kind, count, first in connection.execute(groups).fetchall()}
        result.examined = sum(count for count, _ in found.values())
        result.violations, result.doubts, result.excused = (
            found.get(kind, (0,))[0] for kind in ("violation", "doubt", "excused")
        )
        if kind := next((kind for kind in ("violation", "doubt", "excused") if kind in found), None):
            result.findings = [
                Finding(kind, event_id, at_ms, detail)  # type: ignore[arg-type]
                for _, event_id, detail, at_ms in found[kind][1]
            ]
            result.examples = list(dict.fromkeys(f.event_id for f in result.findings if f.event_id))

    def _conclude(self, result: CheckResult) -> tuple[CheckStatus, str]:
        """The header's phrases are plural, so a lone finding is given in its own words."""
        if result.violations > 1 and result.findings[0].event_id:
            failure = self.header.get("failure", f"findings of {self.name}")
            return "violated", f"{result.violations:,} {failure}"
        if result.violations:
            return "violated", _first_of(result.findings, result.violations)
        if result.doubts:
            return "unknown", _first_of(result.findings, result.doubts)
        if result.excused > 1:
            excuses = dict.fromkeys(found.detail.rpartition("; excused: ")[2] for found in result.findings)
            happened = self.header.get("degrades", "findings")
            return "excused", f"{result.excused:,} {happened} ({'; '.join(excuses)})"
        if result.excused:
            return "excused", _first_of(result.findings, result.excused)
        if result.examined:
            return "held", ""
        return "unknown", f"there were no {result.examines} to examine"


def _with_ids(query: str, findings: set[str]) -> str:
    """Only for the rows with a finding, because spelling an id costs more than most checks do."""
    is_found = " or ".join(f"{name} is not null" for name in sorted(findings))
    return f"""
        select checked.*, case when {is_found} then coalesce(named.event_id, id_of(checked.event_key)) end as event_id
        from ({query}) checked left join raw.foreign_ids named using (event_key)
    """


def _without_semicolon(query: str) -> str:
    """The query becomes a subquery, where a semicolon would be an error."""
    data = query.encode()
    ends = (offset for offset, _ in duckdb.tokenize(query) if data[offset : offset + 1] == b";")
    return data[: next(ends, None)].decode() + "\n"


def _first_of(findings: list[Finding], count: int) -> str:
    more = f" (and {count - 1:,} more)" if count > 1 else ""
    return ": ".join(filter(None, [findings[0].event_id, findings[0].detail])) + more


def read_checks(paths: Iterable[Path]) -> list[Check]:
    """From files and folders. A leading number in a file's name only sets its place in the order."""
    checks = []
    for path in paths:
        members = sorted(p for p in path.iterdir() if p.suffix.lower() == ".sql") if path.is_dir() else [path]
        if not members:
            raise InputError(f"there are no .sql files in {path}")
        checks += [Check(re.sub(r"^\d+_", "", file.stem), read_text(file), file) for file in members]
    return checks


@cache
def built_in_checks() -> Sequence[Check]:
    return read_checks(
        sorted(files_at("judge/checks/*.sql", "drills/*/checks/*.sql"), key=lambda path: path.name)
    )


def checks_for(settings: Mapping[str, str]) -> list[Check]:
    """The built-in checks that belong to a run with these settings."""

    def belongs(header: Mapping[str, str]) -> bool:
        name, _, value = (part.strip() for part in header.get("needs", "").partition("="))
        is_there = not name or (name in settings and value in ("", settings[name]))
        return (
            is_there
            and settings.get("subject", "pipeline") in header.get("subject", "pipeline service").split()
        )

    return [check for check in built_in_checks() if belongs(check.header)]
