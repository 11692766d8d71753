"""Follows a command into the make targets, package scripts and script files that it starts."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache

from workbench.auditing.repository import Repository, table
from workbench.auditing.shell import (
    NO_ERREXIT,
    STARTS_WITH_ERREXIT,
    Command,
    commands,
    does_work,
    is_test_task,
    quoted_paths,
    runs_tests,
)
from workbench.auditing.text import line_at, line_of

_MAX_DEPTH = 20
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*):(?!=)([^\n]*)((?:\n(?:[ \t][^\n]*|#[^\n]*|(?=\n)))*)", re.M)
_RECIPE_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
_FOLDER_FLAG = re.compile(r" (?:-C|--prefix|--cwd|--dir|--directory)[ =](\S+)")
_ROOT_VARIABLE = re.compile(r"^\$\{?\w+\}?/")
_ASSIGNMENT = re.compile(r"^(\w+) *[:?]?= *([^#\n]{0,200})", re.M)
Key = tuple[str, str, str]


def within(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path)).removeprefix("./").strip("/").removesuffix(".")


class Follower:
    def __init__(self, repository: Repository, test_commands: tuple[str, ...]) -> None:
        self._repository, self._test_commands = repository, test_commands
        self._body = cache(self._read_body)

    def reach(self, start: Iterable[Command], folder: str) -> list[tuple[Command, bool]]:
        """Every command that these lead to, and whether it runs tests."""
        return list(self._reach(start, folder, None, set(), 0))

    def _reach(
        self,
        body: Iterable[Command],
        folder: str,
        swallowed: tuple[str, str, int] | None,
        seen: set[tuple[Key, bool]],
        depth: int,
    ) -> Iterator[tuple[Command, bool]]:
        for command in body:
            if moved := re.fullmatch(r"cd ([\w./-]+)", command.text):
                folder = within(folder, moved[1])
            command = command._replace(swallowed=swallowed or command.swallowed, folder=folder)
            inner: list[tuple[Command, bool]] = []
            callees = [key for key in self._callees(command) if self._body(key)]
            for key in callees:
                if (visit := (key, bool(command.swallowed))) not in seen and depth < _MAX_DEPTH:
                    seen.add(visit)
                    inner += self._reach(
                        _as_started(self._body(key), command), key[2], command.swallowed, seen, depth + 1
                    )
            by_name = is_test_task(command.text) and not any(tests for _, tests in inner)
            yield command, by_name or runs_tests(command.text, self._test_commands)
            yield from inner

    def _callees(self, command: Command) -> Iterator[Key]:
        """Each is a file, the target in it, and the folder that it runs in."""
        if not does_work(command.text):
            return
        words = [word.strip("\"'()") for word in command.text.replace("$(MAKE)", "make").split()]
        words += quoted_paths(command.text)
        flag = _FOLDER_FLAG.search(command.text)
        folder = within(command.folder, flag[1]) if flag else command.folder
        for index, word in enumerate(words):
            names = [name for name in words[index + 1 :] if not name.startswith("-") and "=" not in name]
            if word in _RECIPE_FILES:
                for file in _RECIPE_FILES[word]:
                    yield from ((within(folder, file), name, folder) for name in names or [""])
            elif word in ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
                yield from ((within(folder, "package.json"), name, folder) for name in names)
            elif word.endswith((".sh", ".bash")) or ("/" in word and not index and "." not in word[-5:]):
                for base in (command.folder, posixpath.dirname(command.path), ""):
                    yield within(base, _ROOT_VARIABLE.sub("", word)), "", command.folder

    def _read_body(self, key: Key) -> list[Command]:
        path, target, _ = key
        if path not in self._repository.known:
            return []
        text = self._repository.text(path)
        name = posixpath.basename(path)
        if name == "package.json":
            script = table(self._repository.table(path).get("scripts")).get(target)
            line = line_of(text, "scripts", f'"{target}"') or 1
            return list(commands(script, path, line, errexit=False)) if isinstance(script, str) else []
        for tool, files in _RECIPE_FILES.items():
            if name in files:
                return list(_recipe(tool, path, text, target))
        is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text)
        errexit = text.startswith("#!") and bool(STARTS_WITH_ERREXIT.search(text.partition("\n")[0]))
        return list(commands(text, path, 1, errexit=errexit)) if is_shell else []


def _as_started(body: list[Command], caller: Command) -> list[Command]:
    """`bash -e script`, or `source`, gives a script the -e that it does not set."""
    if not (STARTS_WITH_ERREXIT.search(caller.text) or caller.text.startswith(("source ", ". "))):
        return body
    return [one._replace(swallowed=None) if NO_ERREXIT in (one.swallowed or ()) else one for one in body]


def _expanded(recipe: str, values: dict[str, str]) -> str:
    return re.sub(r"\$[({](?!MAKE\b)(\w+)[)}]", lambda found: values.get(found[1], found[0]), recipe)


def _recipe(tool: str, path: str, text: str, target: str) -> Iterator[Command]:
    """With no target, the first."""
    for rule in _RULE.finditer(text):
        target = target or ("" if rule[1].startswith(".") else next(iter(rule[1].split()), ""))
        if target in rule[1].split():
            first = line_at(text, rule.start())
            if needs := rule[2].partition("#")[0].strip():
                yield Command(f"{tool} {needs}", path, first)
            values = {name: value.strip().rstrip("\\") for name, value in _ASSIGNMENT.findall(text)}
            script = _expanded(rule[3], values)
            errexit = bool(
                re.search(r"SHELLFLAGS|set shell|set -e", text) or STARTS_WITH_ERREXIT.search(text)
            )
            for command in commands(script, path, first, "pipefail" in text, errexit, apart=True):
                bare = command.text.lstrip("@+-")
                ignored = "-" in command.text.removesuffix(bare)
                how = ("the recipe's leading -", path, command.line) if ignored else command.swallowed
                yield command._replace(text=bare, swallowed=how)
