"""The audit of tests and gates."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from workbench.auditing.auditor import audit_repository
from workbench.views.audit import Audit

Location = str | PathLike[str]


def audit(
    path: Location = ".",
    *,
    reports: Location | Iterable[Location] | None = None,
    settings: Location | None = None,
) -> Audit:
    """Find the tests and gates of a repository that prove nothing. None of its code is run.

    `reports` are globs of JUnit XML files. `settings` replaces the repository's `workbench-audit.toml`.
    """
    root = Path(path).expanduser()
    globs = [reports] if isinstance(reports, str | PathLike) else reports or []
    audited = audit_repository(root, list(map(str, globs)), Path(settings) if settings else None)
    return Audit(root.resolve().name, audited)
