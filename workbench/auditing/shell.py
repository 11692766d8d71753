"""Shell text as commands: which of them run tests, and whether a failure gets out."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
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
# Maven and Gradle test on the way to a package.
_BUILD = re.compile(
    r"(?:^|[ /])(?:mvnw?|gradlew?)\b(?!.*(?:skipTests|test\.skip|-x test)).* (?:package|install|build)(?: |$)"
)
_ONLY_REPORTS = re.compile(
    r" (?:-[vq]+|--|--(?:verbose|quiet|ci|coverage|color\S*)"
    r"|--(?:cov[\w-]*|junit-?xml|durations|tb|reporters?|outputFile)(?:[= ][^-\s]\S*)?|-cover\w*(?:=\S+)?)(?= |$)"
)
_SHRUGS = re.compile(r"[{(]? *(?:(?:/usr)?(?:/bin/)?true|:|exit 0|echo\b.*)\)?$")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_DOCUMENT = re.compile(r"\s*cat\b[^|<]*<<-? *[\"']?(\w+)[^|]*$")
_INLINE = re.compile(r"\b(?:ba)?sh ((?:-[a-z]+ )*-[a-z]*c) ([\"'])(.*)\2")
_BRANCH_TALKS = re.compile(r"then|else|(?:then |else )?(?:echo|printf) (?!.*GITHUB_(?:ENV|OUTPUT)).*")
_ENDS_A_BLOCK = re.compile(r"(?:fi|else|elif|esac|done)\b|[})]|(?:exit|return)$|exit [1-9]|$")
_SETS_ERREXIT = re.compile(r"set (?:.* )?(?:([+-])[a-zA-Z]*e|([+-])o errexit)")
_MAY_SET_ERREXIT = re.compile(r"^[ \t]*(?:source |\. |trap .*\bERR\b)", re.M)
STARTS_WITH_ERREXIT = re.compile(r"sh(?: --?[a-zA-Z]+)* -[a-zA-Z]*e")
NO_ERREXIT = "the next command, with no set -e,"
# How far past a command its fate is looked for.
_AHEAD = 30


class Command(NamedTuple):
    text: str
    path: str
    line: int
    # What keeps its failure from failing the job, and where that is.
    swallowed: tuple[str, str, int] | None = None
    folder: str = ""


def runs_tests(text: str, own: tuple[str, ...]) -> bool:
    return any(words in text for words in own) or (
        does_work(text) and bool(_RUNNER.search(text) or _BUILD.search(text))
    )


def quoted_paths(text: str) -> list[str]:
    """Paths that are quoted because they have spaces."""
    return [path for _, path in _QUOTED.findall(text) if " " in path and "/" in path]


def only_builds(text: str) -> bool:
    return bool(_BUILD.search(text)) and not _RUNNER.search(text)


def selection(command: Command) -> tuple[str, str]:
    """What decides which tests run: the command without its reporting options, and its folder."""
    return _ONLY_REPORTS.sub("", command.text), command.folder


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
            return f"|| {after.lstrip('{( ')}" if _SHRUGS.match(after) and not exits else ""
        if operator == "|" and not index and not pipefail:
            return f"| {after}, with no pipefail,"
    return ""


def _without_documents(code: str) -> str:
    """A here-document given to `cat` is text, not commands."""
    lines, end = [], ""
    for line in code.split("\n"):
        lines.append("" if end else line)
        if end:
            end = "" if line.strip() == end else end
        elif found := _DOCUMENT.match(line):
            end = found[1]
    return "\n".join(lines)


def _goes_on(parts: list[tuple[str, str]], stops: bool) -> str:
    """What runs after the first of these commands has failed, and so replaces its status."""
    end = next((index for index, (_, operator) in enumerate(parts) if operator in ("", ";")), len(parts))
    first, operators = parts[0][0], {operator for _, operator in parts[:end]}
    later = [text for text, _ in parts[end + 1 :]]
    if "||" in operators or not later or first.startswith(("exec ", "elif ", "while ", "until ")):
        return ""
    if first.startswith("if "):
        branches = takewhile(lambda text: text != "fi", later)
        only_talks = "fi" in later and all(map(_BRANCH_TALKS.fullmatch, branches))
        return "an if that only prints" if only_talks else ""
    if _ENDS_A_BLOCK.match(later[0]):
        return ""
    # Even with `set -e`, a shell stops only for the last command of an && list.
    return NO_ERREXIT if not stops else "the command after its && list" if "&&" in operators else ""


def _inside_quotes(text: str) -> str:
    """What hides a failure of the tests in `sh -c "…"`."""
    if found := _INLINE.search(text):
        for command in commands(found[3], "", 1, "pipefail" in text, errexit="e" in found[1]):
            if command.swallowed and (runs_tests(command.text, ()) or is_test_task(command.text)):
                return command.swallowed[0]
    return ""


def commands(
    script: str, path: str, first_line: int, pipefail: bool = False, errexit: bool = True, apart: bool = False
) -> Iterator[Command]:
    """`errexit` is whether the shell starts with -e, and `apart` whether each line has a shell of its own."""
    code = _without_documents(blanked("", script)) + "\n"
    pipefail = pipefail or "pipefail" in code or "PIPESTATUS" in code
    errexit = errexit or bool(_MAY_SET_ERREXIT.search(code))
    lines = [(index, line, _split(line)) for index, line in _logical_lines(code) if line]
    reads_status, lenient = "$?" in code or "PIPESTATUS" in code, False
    for position, (index, line, parts) in enumerate(lines):
        ahead = [] if apart else lines[position + 1 : position + _AHEAD]
        below = list(islice((part for *_, more in ahead for part in more), _AHEAD))
        for at, (text, _) in enumerate(parts):
            if found := _SETS_ERREXIT.match(text):
                errexit, lenient = "-" in found.groups(), "+" in found.groups()
            how = _swallower(parts[at : at + _AHEAD], pipefail) or _inside_quotes(text)
            if not how and not reads_status:
                shrugged = lenient and below and "||" not in line
                how = "set +e" if shrugged else _goes_on([*parts[at : at + _AHEAD], *below], errexit)
            if text := re.sub(r"^(?:(?:if|then|else|do|!|\{) +|\()+", "", " ".join(text.split())):
                number = first_line + index
                yield Command(text, path, number, (how, path, number) if how else None)
