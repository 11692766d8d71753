"""A repository's files, each read once. One that cannot be read is noted, and treated as empty."""

import json
import os
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from workbench.auditing.kinds import UNREADABLE
from workbench.auditing.text import blanked, brief, matches
from workbench.errors import InputError
from workbench.judge.findings import Found
from workbench.scenario.files import read_yaml

MAX_SOURCE_BYTES = 4 << 20
_NOT_OURS = {".git", ".nx", ".nox", ".tox", ".venv", "__pycache__", "node_modules", "site-packages", "vendor"}
_BUILT = {"build", "dist", "target"}


class Scalar(str):
    """A YAML value as it was written, with the line on which its text starts."""

    line = 1


class Mapping(dict[str, Any]):
    """A YAML mapping, with the line of each key."""

    lines: dict[str, int]


def _plain(node: yaml.Node, done: dict[int, Any]) -> Any:
    """`done` keeps an alias from being built again wherever it is used."""
    if id(node) in done:
        return done[id(node)]
    value: Any
    if isinstance(node, yaml.MappingNode):
        value = Mapping()
        value.lines = {}
        for key, child in node.value:
            item = _plain(child, done)
            if key.value == "<<":
                for merged in map(table, item if isinstance(item, list) else [item]):
                    value.update(merged | value)
            elif isinstance(key.value, str):
                value[key.value], value.lines[key.value] = item, key.start_mark.line + 1
    elif isinstance(node, yaml.SequenceNode):
        value = [_plain(child, done) for child in node.value]
    else:
        value = Scalar("" if node.tag.endswith(":null") else node.value)
        value.line = node.start_mark.line + 1 + (getattr(node, "style", None) in ("|", ">"))
    done[id(node)] = value
    return value


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def line_of_key(mapping: object, key: str) -> int | None:
    return mapping.lines.get(key) if isinstance(mapping, Mapping) else None


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _known_to_git(root: Path) -> list[str]:
    # A repository's own settings could otherwise name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
    if any((folder / ".git").exists() for folder in (root, *root.parents)):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True)
            return os.fsdecode(done.stdout).split("\0")[:-1]
    return []


def _walked(root: Path) -> list[str]:
    paths = []
    for folder, folders, names in os.walk(root):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in _NOT_OURS and name not in _BUILT]
        prefix = Path(folder).relative_to(root).as_posix()
        paths += names if prefix == "." else [f"{prefix}/{name}" for name in names]
    return paths


class Repository:
    def __init__(self, root: Path, exclude: tuple[str, ...] = ()) -> None:
        self.root = root.resolve()
        # With those that are not audited.
        self.all_paths = set(_known_to_git(self.root) or _walked(root))
        self.paths = sorted(
            path
            for path in self.all_paths
            if _NOT_OURS.isdisjoint(path.split("/"))
            and not matches(path, exclude)
            and path.isprintable()
            and self._is_own_file(self.root / path)
        )
        self.known = set(self.paths)
        self.unreadable: dict[str, Found] = {}
        self._texts: dict[str, str] = {}
        self._documents: dict[str, list[Any]] = {}

    def _is_own_file(self, path: Path) -> bool:
        with suppress(OSError):
            return path.is_file() and (not path.is_symlink() or path.resolve().is_relative_to(self.root))
        return False

    def refuse(self, path: str, why: object, line: int | None = None) -> None:
        said = brief(str(why).removeprefix(f"{self.root / path} "), 240)
        self.unreadable.setdefault(path, Found(UNREADABLE, path, said, line, "doubt"))

    def text(self, path: str) -> str:
        if path not in self._texts:
            data = b""
            try:
                if (file := self.root / path).stat().st_size > MAX_SOURCE_BYTES:
                    self.refuse(path, f"is over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
                else:
                    data = file.read_bytes()
            except OSError as error:
                self.refuse(path, f"cannot be read: {error.strerror}")
            if b"\0" in data:
                data = b""
                self.refuse(path, "is not UTF-8 text")
            # What is looked for is ASCII, so a stray byte in a comment does no harm.
            self._texts[path] = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return self._texts[path]

    def documents(self, path: str) -> list[Any]:
        """Of a JSON, TOML or YAML file."""
        if path not in self._documents:
            self._documents[path] = []
            try:
                self._documents[path] = self._parse(path)
            except InputError as error:
                self.refuse(path, error)
            except (ValueError, RecursionError) as error:
                self.refuse(path, f"is malformed: {error}", getattr(error, "lineno", None))
        return self._documents[path]

    def table(self, path: str) -> dict[str, Any]:
        return table(next(iter(self.documents(path)), None)) if path in self.known else {}

    def _parse(self, path: str) -> list[Any]:
        if path.endswith((".json", ".jsonc")):
            return [json.loads(blanked(path, self.text(path)))]
        if path.endswith(".toml"):
            return [tomllib.loads(self.text(path))]
        return [_plain(node, {}) for node in read_yaml(self.root / path, as_nodes=True)]
