"""Runs every part of the audit, and applies the acceptances."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from workbench.auditing.caches import cached_suites
from workbench.auditing.gates import Gates, Job
from workbench.auditing.inventory import find_tests, needs_a_broker
from workbench.auditing.kinds import CLAIMS, FROM_REPORTS, STALE, UNREADABLE, Outcome
from workbench.auditing.reported import audit_reports
from workbench.auditing.repository import Repository
from workbench.auditing.settings import SETTINGS_FILE, Acceptance, Settings, read_settings
from workbench.auditing.sources import audit_sources
from workbench.auditing.text import line_of, matches
from workbench.auditing.values import audit_values
from workbench.auditing.wiring import audit_wiring
from workbench.errors import InputError
from workbench.judge.findings import Found, Kind
from workbench.scenario.files import read_text


class Audited(NamedTuple):
    kinds: list[Kind]
    findings: list[Found]
    jobs: list[Job]


def audit_repository(root: Path, report_globs: list[str], settings_file: Path | None) -> Audited:
    if not os.path.isdir(root):  # noqa: PTH112
        raise InputError(f"there is no folder {root}")
    if not settings_file and (root / SETTINGS_FILE).exists():
        settings_file = root / SETTINGS_FILE
    settings = read_settings(settings_file) if settings_file else Settings()
    reports = sorted({report for glob in report_globs for report in _reports(root, glob)})
    repository = Repository(root, settings.exclude)
    tests = find_tests(repository, settings)
    # Each is named like a test file, and may be one.
    maybe_tests = set(repository.unreadable)
    gates = Gates(repository, settings.test_commands)
    gate_outcome = _gate_outcome(repository, gates, tests, settings)
    ci_files = repository.unreadable.keys() - maybe_tests
    needed = dict.fromkeys(("orphan_test", "silent_skip", "real_sleep"), maybe_tests)
    outcomes = [
        Outcome([], {}, needed | dict.fromkeys(("non_blocking_gate", "unwired_script"), ci_files)),
        audit_reports(repository, tests, reports),
        audit_sources(repository, tests, settings),
        gate_outcome,
        audit_wiring(repository, tests, gates.reached, settings.drills),
        audit_values(repository, settings),
    ]
    findings = [found for outcome in outcomes for found in outcome.findings]
    findings += repository.unreadable.values()
    examined = sum((Counter(outcome.examined) for outcome in outcomes), Counter[str]())
    if settings_file:
        judged = [
            one
            for one in settings.accept
            if reports or one.kind not in FROM_REPORTS or any(_covers(one, found) for found in findings)
        ]
        # An acceptance is not evidence, so it cannot make an audit of nothing pass.
        examined[STALE] = len(judged) if examined else 0
        findings = list(_accepted(findings, judged, settings_file))
    findings += _unread_claims(outcomes, findings, examined)
    findings.sort(key=lambda found: (list(CLAIMS).index(found.kind), found.path, found.line or 0))
    kinds = [Kind(name, *about, examined[name]) for name, about in CLAIMS.items()]
    return Audited(kinds, findings, list(gates.jobs.values()))


def _reports(root: Path, glob: str) -> list[Path]:
    """A glob is tried in the repository and then in the current folder. A folder means its XML files."""
    pattern = Path(glob).expanduser()
    for base in (root, Path()):
        whole = base.absolute() / pattern
        try:
            start = Path(pattern.anchor) if pattern.anchor else base
            hits = [whole] if whole.exists() else list(start.glob(str(pattern.relative_to(pattern.anchor))))
            files = [file for hit in hits for file in (hit.rglob("*.xml") if hit.is_dir() else [hit])]
            if glob and (found := [file.resolve() for file in files if file.is_file()]):
                return found
        except (OSError, ValueError) as error:
            raise InputError(f"cannot look for reports at {glob!r}: {error}") from None
    raise InputError(f"no report matches {glob!r}, in {root} or the current folder")


def _gate_outcome(repository: Repository, gates: Gates, tests: list[str], settings: Settings) -> Outcome:
    broker_tests = [path for path in tests if needs_a_broker(path, repository.text(path), settings)]
    findings = gates.findings() + cached_suites(repository, broker_tests, gates.reached)
    if tests and not gates.jobs:
        why = "no job runs a known test command" if gates.workflows else "there is no GitHub Actions workflow"
        said = f"cannot tell what blocks a merge: {why}"
        findings.append(Found("non_blocking_gate", ".github/workflows", said, None, "note"))
    return Outcome(findings, {"non_blocking_gate": sum(job.is_decided for job in gates.jobs.values())}, {})


def _unread_claims(outcomes: list[Outcome], findings: list[Found], examined: Counter[str]) -> list[Found]:
    """A doubt for each kind that would otherwise hold without a file that it needs."""
    grave = [found for found in findings if found.severity != "note"]
    unread = {found.path for found in grave if found.kind == UNREADABLE}
    doubts = []
    for kind in examined.keys() - {found.kind for found in grave}:
        missed = unread.intersection(path for outcome in outcomes for path in outcome.needed.get(kind, ()))
        if missed and examined[kind]:
            doubts.append(Found(kind, min(missed), "cannot tell: this file could not be read", None, "doubt"))
    return doubts


def _covers(one: Acceptance, found: Found) -> bool:
    return one.kind == found.kind and matches(found.path, (one.path,)) and one.contains in found.message


def _accepted(findings: list[Found], acceptances: list[Acceptance], file: Path) -> Iterator[Found]:
    used: set[Acceptance] = set()
    for found in findings:
        own = [one for one in acceptances if _covers(one, found)]
        used.update(own)
        yield (
            replace(found, severity="note", message=f"{found.message}. Accepted: {own[0].reason}")
            if own
            else found
        )
    for one in acceptances:
        if one not in used:
            said = f"no {one.kind} finding matches {one.path} any more; remove the acceptance"
            yield Found(STALE, file.name, said, line_of(read_text(file), "accept", one.path))
