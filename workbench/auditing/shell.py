"""Shell text as commands: which of them run tests, and whether a failure gets out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from workbench.auditing.text import blanked

_QUOTED_OR_OPERATOR = re.compile(r"""\$\{\{.*?\}\}|"(?:\\.|[^"\\])*+"|'[^']*+'|(\|\||&&|[;|])""")
_ONLY_TALKS = re.compile(
    r"(?:echo|printf|cat|grep|sed|rm|cp|mv|mkdir|ls|chmod|test|\[+|which|command -v|git|gh|export|for|shellcheck"
    r"|ruff|mypy|flake8|black|eslint|prettier)(?: |$)|\w+=\S*$"
)
# Installing, listing or timing tests.
_RUNS_NONE = re.compile(
    r"\b(?:pip3?|pipx|uv|poetry|pdm|conda|apt|apt-get|brew|npm|pnpm|yarn|go|cargo|playwright|cypress|tool)"
    r" (?:-\S+ )*(?:install|add|i|sync|get)\b"
    r"|--(?:version|help|collect-only|notest|listTests|codspeed|benchmark-only)\b"
)
_RUNNER = re.compile(
    r"(?:^|[ /\"'(])(?:py\.?test|vitest|jest|mocha|ava|rspec|phpunit|gotestsum|ctest|bats|tox|nox|nosetests"
    r"|-m unittest|helm unittest|cypress run|node --test|cargo nextest run"
    r"|(?:go|cargo|dotnet|mix|deno|bun|bazel|playwright|swift|sbt|hatch|manage\.py|rake) test"
    r"|(?:mvnw?|gradlew?)\b(?!.*(?:skipTests|-x test)).* [\w:]*(?:[tT]est|verify|check)"
    r"|workbench (?:run|suite|drill|sweep|contracts verify))(?=$|[ \"')])"
)
_LINTS = re.compile(
    r"\b(?:tox|nox)\b.* (?:-e|-s) ?(?:(?:lint|flake8|mypy|docs?|apicheck|pydocstyle|typ\w+),?)+(?: |$)"
)
# A task whose name says that it tests, for when its definition cannot be followed.
_TASK = re.compile(
    r"(?:^|[ /])(?:npm|pnpm|yarn|bun|nx|turbo|lerna|make|just|task)(?: .*)?[ =:,](?:test|e2e)s?(?:[\w:-]*)(?=$|[ ,])"
)
_SHRUGS = re.compile(r"(?:true|:|exit 0|echo\b.*)\)?$")


class Command(NamedTuple):
    text: str
    path: str
    line: int
    # What keeps its failure from failing the job, and where that is.
    swallowed: tuple[str, str, int] | None = None
    folder: str = ""


def runs_tests(text: str, own: tuple[str, ...]) -> bool:
    return any(words in text for words in own) or (does_work(text) and bool(_RUNNER.search(text)))


def is_test_task(text: str) -> bool:
    return does_work(text) and bool(_TASK.search(text))


def does_work(text: str) -> bool:
    return not (_ONLY_TALKS.match(text) or _RUNS_NONE.search(text) or _LINTS.search(text))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    start, held = 0, ""
    for index, line in enumerate(text.split("\n")):
        start = start if held else index
        held += line.strip().removesuffix("\\") + " "
        if not line.rstrip().endswith(("\\", "&&", "|")):
            yield start, held.strip()[:4000]
            held = ""


def _split(line: str) -> list[tuple[str, str]]:
    """Each command, with the operator after it."""
    parts, at = [], 0
    for found in _QUOTED_OR_OPERATOR.finditer(line):
        if found[1]:
            parts.append((line[at : found.start()].strip(), found[1]))
            at = found.end()
    return [*parts, (line[at:].strip(), "")]


def _swallower(parts: list[tuple[str, str]], pipefail: bool) -> str:
    """What hides a failure of the first of these commands."""
    for index, (_, operator) in enumerate(parts[:-1]):
        after = parts[index + 1][0]
        if operator == ";":
            break
        if operator == "||":
            exits = any(re.match(r"exit (?!0)|false", text) for text, _ in parts[index + 1 :])
            return f"|| {after}" if _SHRUGS.match(after) and not exits else ""
        if operator == "|" and not index and not pipefail:
            return f"| {after}, with no pipefail,"
    return ""


def commands(script: str, path: str, first_line: int, pipefail: bool = False) -> Iterator[Command]:
    code = blanked("", script) + "\n"
    pipefail = pipefail or "pipefail" in code or "PIPESTATUS" in code
    lines = [(index, line) for index, line in _logical_lines(code) if line]
    reads_status, lenient = "$?" in code or "PIPESTATUS" in code, False
    for index, line in lines:
        lenient = (lenient or line.startswith("set +e")) and not line.startswith("set -e")
        parts = _split(line)
        for at, (text, _) in enumerate(parts):
            how = _swallower(parts[at:], pipefail)
            if lenient and not reads_status and index != lines[-1][0] and "||" not in line:
                how = how or "set +e"
            if text := re.sub(r"^(?:(?:if|then|else|do|!|\{) +|\()+", "", " ".join(text.split())):
                number = first_line + index
                yield Command(text, path, number, (how, path, number) if how else None)
