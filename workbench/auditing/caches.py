"""Broker suites whose result a build cache can replay. The cache's key holds the sources, not the broker."""

import posixpath
import re
from collections.abc import Collection, Iterator

from workbench.auditing.repository import Repository, listed, table
from workbench.auditing.shell import Command
from workbench.auditing.text import line_of
from workbench.judge.findings import Found

_BROKER_TASK = re.compile(r"(?i)integration|e2e|broker|rabbit|amqp|containers|\b(?:tc|int)\b")
_BYPASS = re.compile(r"--skip-?nx-?cache|SKIP_NX_CACHE|--force\b|TURBO_FORCE", re.I)


def _replayed(path: str, line: int | None, task: str, tool: str) -> Found:
    said = f"{task} needs a broker, but {tool} can replay its result from a cache without starting one"
    return Found("non_blocking_gate", path, said, line)


def cached_suites(
    repository: Repository, broker_tests: list[str], reached: Collection[Command]
) -> list[Found]:
    if not broker_tests:
        return []

    def is_exposed(task: str) -> bool:
        uses = [command.text for command in reached if task in command.text]
        return bool(_BROKER_TASK.search(task)) and not (uses and all(map(_BYPASS.search, uses)))

    found = [
        _replayed(path, line_of(repository.text(path), f'"{task}"'), task, tool)
        for tool, tasks in (("Nx", _nx(repository, broker_tests)), ("Turborepo", _turbo(repository)))
        for path, task in tasks
        if is_exposed(task)
    ]
    if any(path.endswith(".go") for path in broker_tests):
        found += _go(repository, reached)
    if any(path.endswith((".java", ".kt")) for path in broker_tests):
        found += _gradle(repository)
    return list(dict.fromkeys(found))


def _nx(repository: Repository, broker_tests: list[str]) -> Iterator[tuple[str, str]]:
    workspace = repository.table("nx.json")
    options = table(table(table(workspace.get("tasksRunnerOptions")).get("default")).get("options"))
    defaults = {str(task) for task in listed(options.get("cacheableOperations"))}
    defaults |= {
        task for task, about in table(workspace.get("targetDefaults")).items() if table(about).get("cache")
    }
    folders = {"/".join(path.split("/")[:n]) for path in broker_tests for n in range(path.count("/") + 1)}
    for folder in sorted(folders):
        project, package = (posixpath.join(folder, name) for name in ("project.json", "package.json"))
        scripts = table(repository.table(package).get("scripts")) if workspace else {}
        for task, about in (scripts | table(repository.table(project).get("targets"))).items():
            if table(about).get("cache"):
                yield project, task
            elif task in defaults and "cache" not in table(about):
                yield "nx.json", task


def _turbo(repository: Repository) -> Iterator[tuple[str, str]]:
    for path in ("turbo.json", "turbo.jsonc"):
        settings = repository.table(path)
        for task, about in table(settings.get("tasks") or settings.get("pipeline")).items():
            if table(about).get("cache", True):
                yield path, task


def _go(repository: Repository, reached: Collection[Command]) -> Iterator[Found]:
    """actions/setup-go keeps Go's cache, test results included, unless it is told not to."""
    texts = [repository.text(path) for path in repository.paths if path.startswith(".github/workflows/")]
    if any("actions/setup-go" in text and "cache: false" not in text for text in texts):
        for command in sorted(reached, key=lambda command: (command.path, command.line)):
            text = command.text
            if "go test" in text and _BROKER_TASK.search(text) and "-count" not in text and "./" in text:
                yield _replayed(command.path, command.line, "this suite", "go test, without -count=1,")


def _gradle(repository: Repository) -> Iterator[Found]:
    if "gradle.properties" in repository.known:
        text = repository.text("gradle.properties")
        if re.search(r"^org\.gradle\.caching *= *true", text, re.M):
            said = "cannot tell whether Gradle's build cache can replay the broker tests: its tasks are code"
            yield Found(
                "non_blocking_gate", "gradle.properties", said, line_of(text, "org.gradle.caching"), "note"
            )
