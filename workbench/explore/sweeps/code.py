"""The user's code, packed to travel to a worker that shares no disk with this process."""

import ast
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import msgspec

from workbench.errors import InputError
from workbench.explore.launch import Plan
from workbench.scenario.loading import is_path
from workbench.scenario.model import Scenario
from workbench.subjects.user_code import IN_MEMORY, Neighbours


class Code(msgspec.Struct, frozen=True):
    release: str
    # For each folder that holds some of the code, its files by their relative paths.
    folders: dict[str, dict[str, bytes]]
    checks: dict[str, str]
    objects: bytes

    @contextmanager
    def unpacked(self, scenario: Scenario, scratch: Path) -> Iterator[tuple[Scenario, dict[str, Any]]]:
        """The scenario with paths that hold here, and fresh copies of the objects."""
        if (here := version("fault-workbench")) != self.release:
            raise InputError(f"a worker has fault-workbench {here}, and the sweep has {self.release}")
        places = {folder: self._place(folder, scratch / f"code-{n}") for n, folder in enumerate(self.folders)}

        def moved(name: str | None) -> str | None:
            return (
                str(places[str(Path(name).parent)] / Path(name).name)
                if name and is_path(name, ".py")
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
        neighbours.folders += [] if scenario.service else map(str, places.values())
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
    for name in (scenario.pipeline, scenario.adapter, scenario.monitor.module):
        if name and name != IN_MEMORY:
            folder = Path(name).parent if is_path(name, ".py") else Path.cwd()
            first = [Path(name)] if is_path(name, ".py") else _files_of(name, folder)
            _collect(first, folder, folders.setdefault(str(folder), {}))
    if service := scenario.service:
        # A service is never sent. Its files are read so that a change to them is not resumed over.
        named = (Path(service.folder, word) for word in service.command if "/" not in word[:1])
        _collect(
            [path for path in named if path.exists()],
            Path(service.folder),
            folders.setdefault(service.folder, {}),
        )
    checks = {check.name: check.text for check in plan.checks}
    return Code(version("fault-workbench"), folders, checks, _pickled(plan.objects))


def _files_of(module: str, folder: Path) -> list[Path]:
    top = module.partition(".")[0]
    return [] if top == "workbench" else [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))]


def _collect(paths: list[Path], folder: Path, files: dict[str, bytes]) -> None:
    """These files, and those in the folder that they import, however deep in a function."""
    while paths:
        path = paths.pop()
        if not path.is_file() or (name := path.relative_to(folder).as_posix()) in files:
            continue
        files[name] = path.read_bytes()
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(files[name])) if path.suffix == ".py" else ():
                if isinstance(node, ast.Import):
                    paths += [file for alias in node.names for file in _files_of(alias.name, folder)]
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    paths += _files_of(node.module, folder)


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
    is_installed = any(
        file.is_relative_to(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")
    )
    return (
        not is_installed
        and module.__name__.partition(".")[0] != "workbench"
        and module.__name__ in sys.modules
    )
