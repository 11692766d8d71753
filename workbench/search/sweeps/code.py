"""The user's code, packed to travel to a worker that shares no disk with this process."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import msgspec

from workbench.errors import InputError
from workbench.evidence.layout import time_of
from workbench.explore.launch import Plan
from workbench.infra.node import QUALIFIED, version_in
from workbench.scenario.limits import MAX_FILE_BYTES
from workbench.scenario.model import Scenario
from workbench.scenario.modules import is_code_file, is_javascript, is_path
from workbench.subjects.user_code import IN_MEMORY, Neighbours


class Code(msgspec.Struct, frozen=True):
    release: str
    # For each folder that holds some of the code, its files by their relative paths.
    folders: dict[str, dict[str, bytes]]
    checks: dict[str, str]
    objects: bytes
    # Services and JavaScript are never sent. These stand for them, so that a change is not resumed over.
    unsent: list[str]

    @contextmanager
    def unpacked(self, scenario: Scenario, scratch: Path) -> Iterator[tuple[Scenario, dict[str, Any]]]:
        """The scenario with paths that hold here, and fresh copies of the objects."""
        if (here := version("fault-workbench")) != self.release:
            raise InputError(f"a worker has fault-workbench {here}, and the sweep has {self.release}")
        places = {folder: self._place(folder, scratch / f"code-{n}") for n, folder in enumerate(self.folders)}

        def moved(name: str | None) -> str | None:
            return (
                str(places[str(Path(name).parent)] / Path(name).name)
                if name and is_path(name, ".py") and not is_javascript(name)
                else name
            )

        # The numbers keep the checks in their order.
        _write(
            scratch / "checks",
            {f"{n:04}_{name}.sql": t.encode() for n, (name, t) in enumerate(self.checks.items())},
        )
        paths = {
            "pipeline": moved(scenario.pipeline),
            "adapter": moved(scenario.adapter),
            "monitor": scenario.monitor.model_copy(update={"module": moved(scenario.monitor.module)}),
            "checks": (str(scratch / "checks"),) if self.checks else (),
        }
        neighbours = Neighbours()
        neighbours.folders += map(str, places.values())
        with neighbours.importable():
            yield scenario.model_copy(update=paths), cloudpickle.loads(self.objects)

    def _place(self, folder: str, spare: Path) -> Path:
        """The folder itself if it is here and unchanged, because the code may read data beside it."""
        files = self.folders[folder]
        with suppress(OSError):
            if all(Path(folder, name).read_bytes() == content for name, content in files.items()):
                return Path(folder)
        _write(spare, files)
        return spare


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def pack_code(plan: Plan) -> Code:
    scenario = plan.scenario
    folders: dict[str, dict[str, bytes]] = {}
    on_the_path = [folder for entry in sys.path if not _is_installed(folder := Path(entry).absolute())]
    for name in (scenario.pipeline, scenario.adapter, scenario.monitor.module):
        if name and name != IN_MEMORY and not is_javascript(name):
            is_file = is_path(name, ".py")
            roots = list(dict.fromkeys([Path(name).parent if is_file else Path.cwd(), *on_the_path]))
            _collect([(roots[0], Path(name))] if is_file else _files_of(name, roots), roots, folders)
    checks = {check.name: check.text for check in plan.checks}
    unsent = [_digest_of(scenario.service.folder, scenario.service.command)] if scenario.service else []
    for name in filter(
        is_javascript, filter(None, (scenario.pipeline, scenario.adapter, scenario.monitor.module))
    ):
        unsent.append(_digest_of(str(Path(name).parent), []) if is_code_file(name) else name)
    if scenario.stack == "npm":
        unsent += [str(version_in(Path.cwd(), package)) for package in QUALIFIED]
    return Code(version("fault-workbench"), folders, checks, _pickled(plan.objects), unsent)


def _digest_of(home: str, command: Sequence[str]) -> str:
    """The code can be in any language, so all that is in its folder counts, and each file that its command names."""
    paths = [Path(home, word) for word in command]
    for folder, inner, names in os.walk(home):
        inner[:] = sorted(
            name
            for name in inner
            if name[0] != "." and name not in ("__pycache__", "node_modules") and not time_of(Path(name))
        )
        paths += [Path(folder, name) for name in sorted(names) if name[0] != "."]
    digest = hashlib.sha256()
    for path in paths:
        with suppress(OSError):
            found = path.stat()
            is_read = path.is_file() and found.st_size < MAX_FILE_BYTES
            digest.update(
                bytes(path)
                + (
                    path.read_bytes()
                    if is_read
                    else f"{found.st_size} {path.is_file() and found.st_mtime_ns}".encode()
                )
            )
    return digest.hexdigest()


def _files_of(module: str, roots: list[Path]) -> list[tuple[Path, Path]]:
    """Each with the folder that it is imported from."""
    top = module.partition(".")[0]
    for root in () if top == "workbench" else roots:
        if found := [*root.glob(f"{top}.py"), *sorted(root.glob(f"{top}/**/*.py"))]:
            return [(root, path) for path in found]
    return []


def _collect(paths: list[tuple[Path, Path]], roots: list[Path], folders: dict[str, dict[str, bytes]]) -> None:
    """These files, and the user's own that they import, however deep in a function."""
    while paths:
        root, path = paths.pop()
        files = folders.setdefault(str(root), {})
        if (name := path.relative_to(root).as_posix()) in files:
            continue
        files[name] = path.read_bytes()
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(files[name])):
                if isinstance(node, ast.Import):
                    paths += [file for alias in node.names for file in _files_of(alias.name, roots)]
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    paths += _files_of(node.module, roots)


def _is_installed(path: Path) -> bool:
    homes = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    return "site-packages" in path.parts or any(map(path.is_relative_to, homes))


def _pickled(objects: dict[str, Any]) -> bytes:
    members = [
        m for held in objects.values() for m in (held.values() if isinstance(held, Mapping) else [held])
    ]
    homes = {
        m if isinstance(m, ModuleType) else sys.modules.get(getattr(m, "__module__", "")) for m in members
    }
    with ExitStack() as stack:
        for module in homes:
            if module and _is_the_users(module):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(objects))
        except Exception as error:  # Whatever an object's own pickling raises.
            raise InputError(
                f"the stages cannot be sent to a worker ({error}); open files and connections inside the factory"
            ) from None


def _is_the_users(module: ModuleType) -> bool:
    """Whether a worker may lack it."""
    file = Path(getattr(module, "__file__", None) or sysconfig.get_path("stdlib"))
    return (
        not _is_installed(file)
        and module.__name__.partition(".")[0] != "workbench"
        and module.__name__ in sys.modules
    )
