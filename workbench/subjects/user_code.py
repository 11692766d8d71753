"""Finding the factories that users give: in a file, a module, or an object."""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import isfunction, signature
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from workbench.engine.stacks import describe
from workbench.errors import InputError
from workbench.scenario.files import require_file
from workbench.scenario.modules import is_path

Factories = dict[str, Callable[..., Any]]

# Stands in a scenario for code that was passed as an object, and so cannot be found again.
IN_MEMORY = "<object>"


def load_factories(
    source: object, option: str, shapes: Mapping[str, Sequence[str]], neighbours: "Neighbours"
) -> Factories:
    """The factories that `source` defines, of those in `shapes`, which gives each one's parameters."""
    holder = _import(source, option, neighbours) if isinstance(source, str) else source
    label = f"{option} {source}" if isinstance(source, str) else option
    if callable(holder) and (name := getattr(holder, "__name__", "").lower()):
        holder = {next(iter(shapes)) if len(shapes) == 1 else name: holder}
    members = holder if isinstance(holder, Mapping) else {name: getattr(holder, name) for name in dir(holder)}
    factories = {name: members[name] for name in shapes if name in members}
    # In a mapping every key is meant, so a stray one is a mistake that would leave the model in its place.
    strays = [name for name in members if name not in shapes] if members is holder else []
    # In a module, only a factory whose name is all but right, with the right one missing.
    for wanted in shapes.keys() - factories.keys():
        functions = [
            name for name, member in members.items() if isfunction(member) and _fits(member, shapes[wanted])
        ]
        strays += get_close_matches(wanted, functions, n=1, cutoff=0.85)
    if strays or not factories:
        near = [found for name in shapes for found in get_close_matches(name, strays or members, n=1)]
        hint = f"; it has {(near or strays)[0]!r}" if near or strays else ""
        raise InputError(f"{label} must define {' or '.join(f'`{name}`' for name in shapes)}{hint}")
    for name, factory in factories.items():
        if not _fits(factory, shapes[name]):
            raise InputError(f"{label}: `{name}` must be callable as {name}({', '.join(shapes[name])})")
    return factories


def _fits(factory: Any, parameters: Sequence[str]) -> bool:
    try:
        signature(factory).bind(*parameters)
    except (TypeError, ValueError):
        return False
    return True


def _import(name: str, option: str, neighbours: "Neighbours") -> ModuleType:
    if name == IN_MEMORY:
        raise InputError(
            f"this run's code was passed as a Python object; pass it again, or give {option} FILE"
        )
    path = require_file(Path(name)) if is_path(name, ".py") else None
    neighbours.folders.append(str(path.parent if path else Path.cwd()))
    try:
        with neighbours.importable():
            return _execute(path) if path else importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if not path and isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"{option}: there is no module {name!r}; for a file, end its name in .py"
            ) from None
        raise InputError(f"{option}: importing {name} raised {describe(error)}") from None


def _execute(path: Path) -> ModuleType:
    """Afresh for each run, so that an edit counts and no state is left from the last one."""
    module = ModuleType(f"{path.stem}_{crc32(bytes(path)):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look classes up by module.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    return module


class Neighbours:
    """The modules beside a user's files. They can be imported while this is entered, and only then.

    So two files can each have their own `helper`, and an edit to one counts in the next run.
    """

    def __init__(self) -> None:
        self.folders: list[str] = []
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def importable(self) -> Iterator[None]:
        folders, before = self.folders[:], set(sys.modules)
        sys.path[:0] = folders
        sys.modules.update({name: module for name, module in self._modules.items() if name not in before})
        importlib.invalidate_caches()
        try:
            yield
        finally:
            for folder in folders:
                sys.path.remove(folder)
            for name in set(sys.modules) - before:
                if any(_is_found_in(folder, name) for folder in folders):
                    self._modules[name] = sys.modules.pop(name)


def _is_found_in(folder: str, module_name: str) -> bool:
    top = module_name.partition(".")[0]
    file = getattr(sys.modules[module_name], "__file__", None) or ""
    is_there = Path(file).is_relative_to(Path(folder, top)) or Path(file) == Path(folder, f"{top}.py")
    return is_there and top != "workbench"
