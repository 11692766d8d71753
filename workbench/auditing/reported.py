"""What the JUnit reports show: files that never ran, ran nothing, or passed on a retry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from workbench.auditing.attribution import Attribution
from workbench.auditing.inventory import SCRIPT
from workbench.auditing.kinds import Outcome
from workbench.auditing.reports import ReportedTest, read_report
from workbench.auditing.repository import Repository
from workbench.auditing.text import brief, line_of
from workbench.errors import InputError
from workbench.judge.findings import Found


def audit_reports(repository: Repository, tests: list[str], reports: list[Path]) -> Outcome:
    if not reports:
        said = "no JUnit reports were given, so orphans, skipped files, empty suites and retries were not looked for"
        return Outcome([Found("orphan_test", ".", said, None, "note")] if tests else [], {}, {})
    attribution = Attribution(repository, tests)
    findings: list[Found] = []
    ran: dict[str, list[ReportedTest]] = defaultdict(list)
    unsure: dict[str, str] = {}
    blind = ""
    names: list[str] = []
    retriable = 0
    for report in reports:
        inside = report.is_relative_to(repository.root)
        name = (report.relative_to(repository.root) if inside else report).as_posix()
        names.append(name)
        try:
            reported = read_report(report)
        except InputError as error:
            repository.refuse(name, error)
            blind = f"{name} could not be read"
            continue
        groups = list(attribution.files_of(name, reported))
        if not reported:
            findings.append(Found("empty_suite", name, "this report has no tests"))
        elif not any(files for files, _ in groups):
            blind = f"{name} names no test file of this repository"
            said = "names no test file of this repository; have the runner write file names, or set `tests`"
            findings.append(Found("orphan_test", name, said, None, "doubt"))
        for files, group in groups:
            if len(files) == 1:
                ran[files[0]] += group
            else:
                why = (
                    f"{name} names a file that could be this or {len(files) - 1} more; keep it in its package"
                )
                unsure |= dict.fromkeys(files, why)
            # JavaScript's runners leave retries out of their reports.
            if not any(map(SCRIPT.search, files)):
                retriable += sum(not test.skipped for test in group)
            findings += _flakes(repository, files[0] if len(files) == 1 else name, group)
    for path in tests:
        if path in ran:
            findings += _skipped_whole(repository, path, ran[path])
        elif why := unsure.get(path, blind):
            findings.append(Found("orphan_test", path, f"cannot tell whether it ran: {why}", 1, "doubt"))
        else:
            findings.append(
                Found("orphan_test", path, "appears in no report, so nothing shows that it runs", 1)
            )
    examined = {
        "orphan_test": len(tests),
        "silent_skip": len(ran),
        "empty_suite": len(set(names) - repository.unreadable.keys()),
        "masked_flake": retriable,
    }
    return Outcome(findings, examined, dict.fromkeys(examined, names))


def _skipped_whole(repository: Repository, path: str, tests: list[ReportedTest]) -> Iterator[Found]:
    if all(test.skipped for test in tests):
        text = repository.text(path)
        if ".todo(" in text and not re.search(r"\b(?:it|test)(?!\.todo)[.(]", text):
            yield Found("silent_skip", path, "holds only todos", 1, "note")
        else:
            yield Found("silent_skip", path, f"every test was skipped ({len(tests):,} reported)", 1)


def _flakes(repository: Repository, path: str, tests: list[ReportedTest]) -> Iterator[Found]:
    attempts: dict[str, list[ReportedTest]] = defaultdict(list)
    for test in tests:
        attempts[test.name].append(test)
    for name, (*earlier, last) in attempts.items():
        # pytest's names are unique, and its reruns are bare repeats. In JavaScript, two tests may share a title.
        repeats = sum(
            test.failed or (test.suite == "pytest" and test.run == last.run and not test.skipped)
            for test in earlier
        )
        retries = last.retries + (0 if SCRIPT.search(path) else repeats)
        if retries and not (last.failed or last.skipped):
            text = repository.text(path) if path in repository.known else ""
            line = line_of(text, re.split(r"[\[(/]", name)[0])
            yield Found("masked_flake", path, f"{brief(name)} passed only on attempt {retries + 1}", line)
