"""A run's folder, read. DuckDB is imported only when a question needs more than the summary."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.errors import InputError, unknown
from workbench.evidence import layout
from workbench.judge.results import Summary, Verdict, to_json

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from workbench.evidence.database import Connection
    from workbench.judge.check import Check

CheckPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class StoredRun:
    def __init__(self, folder: Path, summary: Summary | None = None) -> None:
        self.folder = folder.absolute()
        self._shown_folder = folder
        self._summary = summary

    @property
    def summary(self) -> Summary:
        """What `summary.json` holds. A run that has none is judged first."""
        if self._summary is None:
            try:
                summary = msgspec.json.decode((self.folder / layout.SUMMARY).read_bytes(), type=Summary)
            except (OSError, msgspec.DecodeError):
                summary = self.judge()
                with suppress(OSError):
                    self.save(summary)
            summary.run_dir = str(self._shown_folder)
            if summary.status == "running":
                return summary
            self._summary = summary
        return self._summary

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def reasons(self) -> list[str]:
        return self.summary.reasons

    @property
    def counts(self) -> dict[str, int]:
        return self.summary.counts

    @property
    def digest(self) -> str:
        return self.summary.digest

    @cached_property
    def connection(self) -> Connection:
        from workbench.evidence.store import open_evidence

        return open_evidence(self.folder)

    def sql(self, query: str, *parameters: object) -> DuckDBPyRelation:
        """Query the evidence, which is read-only. Each `?` takes one of the parameters."""
        return self.connection.sql(query, params=parameters or None)

    def rows(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        """The result of a query, as one dictionary a row."""
        from workbench.evidence.database import dicts

        return dicts(self.connection, query, *parameters)

    def findings(self, check: str) -> DuckDBPyRelation:
        """Every finding of one check, where the summary keeps only the first few."""
        from workbench.evidence.store import open_evidence
        from workbench.judge.check import checks_for
        from workbench.judge.judging import prepare

        checks = {known.name: known for known in (*checks_for(self.summary.settings), *self._kept_checks())}
        if check not in checks:
            raise unknown("check", check, checks)
        connection = open_evidence(self.folder)
        prepare(connection)
        found = "kind is not null" if checks[check].applies(connection) else "false"
        return checks[check].rows(connection).filter(found).order("at_ms, event_id, detail")

    def judge(
        self, check: CheckPaths = (), *, save: bool = False, is_called_off: Callable[[], bool] = lambda: False
    ) -> Summary:
        """Judge the evidence again, with today's checks, the run's own and any more that are given.

        Only with `save` do the result and the added checks become the run's own.
        """
        from workbench.evidence.store import open_evidence
        from workbench.judge.check import read_checks
        from workbench.judge.judging import judge, vet

        added = read_checks(map(Path, [check] if isinstance(check, str | os.PathLike) else check))
        vet(added)
        checks = list({check.name: check for check in (*self._kept_checks(), *added)}.values())
        with open_evidence(self.folder) as connection:
            summary = judge(connection, self._shown_folder, checks, is_called_off)
        if save:
            try:
                self.keep_checks(added)
                self.save(summary)
            except OSError as error:
                raise InputError(f"cannot save to {self.folder}: {error.strerror}") from None
        return summary

    def save(self, summary: Summary) -> None:
        if summary.status != "running":
            self._summary = summary
            layout.write_atomically(self.folder / layout.SUMMARY, to_json(summary))

    def keep_checks(self, checks: Iterable[Check]) -> None:
        """A run keeps copies of its user's checks, so that it is judged the same way anywhere."""
        for check in checks:
            (self.folder / layout.USER_CHECKS).mkdir(exist_ok=True)
            layout.write_atomically(self.folder / layout.USER_CHECKS / f"{check.name}.sql", check.text)

    def _kept_checks(self) -> list[Check]:
        from workbench.judge.check import read_checks

        return read_checks(sorted((self.folder / layout.USER_CHECKS).glob("*.sql")))
