"""What the text of tests, and of their runners' settings, shows."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator

from workbench.auditing import other_source, python_source
from workbench.auditing.inventory import SCRIPT, is_unit
from workbench.auditing.kinds import Outcome
from workbench.auditing.repository import Repository
from workbench.auditing.settings import Settings
from workbench.auditing.text import blanked, brief, line_at
from workbench.judge.findings import Found

_MAY_SKIP = re.compile(r"importorskip|find_spec|except[^\n]*(?:Import|ModuleNotFound|Exception)|except:")
_MAY_SLEEP = re.compile(r"leep|setTimeout|[dD]elay\(|await wait\(")
# Marks that skip are often defined beside the tests that use them.
_PYTHON_HELPER = re.compile(r"(?:^|/)(?:conftest|tests?/.*)\.py$")
_RUNNER_SETTINGS = re.compile(
    r"(?:^|/)(?:(?:package|project|nx|workspace|angular)\.json|(?:vite|vitest|jest)[\w.-]*\.(?:[cm]?[jt]s|json)"
    r"|[Mm]akefile|[Jj]ustfile|tox\.ini|pytest\.ini|setup\.cfg|pyproject\.toml|conftest\.py|noxfile\.py"
    r"|\.gitlab-ci\.yml)$|\.(?:sh|mk)$|^\.github/(?:workflows|actions)/.*\.ya?ml$|^\.ci/[^.]*$"
)
_ALLOWS_NOTHING = re.compile(
    r"--pass-?[wW]ith-?[nN]o-?[tT]ests\b(?![= ]false)|passWithNoTests[\"']?\s*[:=]\s*true"
    r"|--suppress-no-test-exit-code|--no-tests[= ](?:pass|ignore)|failIfNoTests=false"
)
_FORGIVES_FIVE = re.compile(
    r"(?:\$\?|\$\{?\w+\}?|exitstatus|exit_?code|returncode)\"? *(?:-eq|-ne|==?|!=) *\"?"
    r"(?:5\b|[\w.]*NO_TESTS_COLLECTED)|success_codes *= *[\[(]0, *5"
)
_FAILS_ANYWAY = re.compile(r"[^\n]*(?:\n[^\n]*){0,2}?\bexit [1-9]")
_RETRIES = re.compile(r"\bretry\s*:(?!\s*0\s*[,}\n])[^,}\n]+|\bretryTimes\(\s*[1-9]\d*\)?")
Spots = Iterable[tuple[int, str]]


def audit_sources(repository: Repository, tests: list[str], settings: Settings) -> Outcome:
    findings: list[Found] = []
    units = {path for path in tests if is_unit(path, repository.text(path), settings)}
    runners = list(filter(_RUNNER_SETTINGS.search, repository.paths))
    sources = sorted({*tests, *filter(_PYTHON_HELPER.search, repository.paths)})
    for path in sources:
        skips, sleeps = _spots(repository, path, path in units)
        for line, what in sorted(skips):
            findings.append(Found("silent_skip", path, f"{what}: a broken import skips, and is green", line))
        for line, what in sleeps:
            findings.append(Found("real_sleep", path, f"{what} waits in real time in a unit test", line))
    for path in runners:
        findings += _runner_findings(path, repository.text(path))
    # The reports settle the other half of the claims on skips and empty suites, so only they count for those.
    examined = {"real_sleep": sum(map(_has_known_sleeps, units - repository.unreadable.keys()))}
    return Outcome(findings, examined, {"silent_skip": sources, "real_sleep": units, "empty_suite": runners})


def _has_known_sleeps(path: str) -> bool:
    return path.endswith(".py") or bool(other_source.LANGUAGES.search(path))


def _spots(repository: Repository, path: str, unit: bool) -> tuple[Spots, Spots]:
    """Import skips and sleeps. Most files have neither word, and are not parsed."""
    text = repository.text(path)
    may_sleep = unit and _MAY_SLEEP.search(text)
    if not path.endswith(".py"):
        may_skip = SCRIPT.search(path) and "catch" in text and ("skip" in text or "runIf" in text)
        return (
            other_source.import_skips(path, text) if may_skip else (),
            other_source.sleeps(path, text) if may_sleep else (),
        )
    if not may_sleep and not ("skip" in text.lower() and _MAY_SKIP.search(text)):
        return (), ()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        return list(python_source.import_skips(tree)), list(
            python_source.sleeps(tree, text) if may_sleep else ()
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        why = getattr(error, "msg", "it is nested too deeply")
        repository.refuse(path, f"cannot be parsed by this Python: {why}", getattr(error, "lineno", None))
        return (), ()


def _runner_findings(path: str, text: str) -> Iterator[Found]:
    code = blanked(path, text)
    allowed = list(_ALLOWS_NOTHING.finditer(code))
    if "pytest" in code or path.endswith("conftest.py"):
        allowed += [
            found
            for found in _FORGIVES_FIVE.finditer(code)
            if re.search(r"-ne|!=", found[0]) or not _FAILS_ANYWAY.match(code, found.end())
        ]
    for found in allowed:
        what = brief(found[0].replace('"', ""))
        yield Found(
            "empty_suite", path, f"{what} lets a suite with no tests pass", line_at(code, found.start())
        )
    if SCRIPT.search(path):
        for found in _RETRIES.finditer(code):
            said = f"cannot tell what {brief(found[0])} hides: this runner's JUnit reports leave retries out"
            yield Found("masked_flake", path, said, line_at(code, found.start()), "note")
