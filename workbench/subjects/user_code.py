"""Finding the factories that users give: in a file, a module, or an object."""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from workbench.engine.stacks import describe
from workbench.errors import InputError
from workbench.scenario.files import require_file
from workbench.scenario.loading import is_path

Factories = dict[str, Callable[..., Any]]

# Stands in a scenario for code that was passed as an object, and so cannot be found again.
IN_MEMORY = "<object>"


def load_factories(source: object, option: str, shapes: Mapping[str, Sequence[str]]) -> Factories:
    """The factories that `source` defines, of those in `shapes`, which gives each one's parameters."""
    holder = _import(source, option) if isinstance(source, str) else source
    label = f"{option} {source}" if isinstance(source, str) else option
    if callable(holder) and (name := getattr(holder, "__name__", "").lower()):
        holder = {next(iter(shapes)) if len(shapes) == 1 else name: holder}
    members = holder if isinstance(holder, Mapping) else {name: getattr(holder, name) for name in dir(holder)}
    factories = {name: members[name] for name in shapes if name in members}
    # In a mapping every key is meant, so a stray one is a mistake that would leave the model in its place.
    strays = [name for name in members if name not in shapes] if members is holder else []
    if strays or not factories:
        near = [found for name in shapes for found in get_close_matches(name, strays or members, n=1)]
        hint = f"; it has {(near or strays)[0]!r}" if near or strays else ""
        raise InputError(f"{label} must define {' or '.join(f'`{name}`' for name in shapes)}{hint}")
    for name, factory in factories.items():
        try:
            signature(factory).bind(*shapes[name])
        except (TypeError, ValueError):
            raise InputError(
                f"{label}: `{name}` must be callable as {name}({', '.join(shapes[name])})"
            ) from None
    return factories


def _import(name: str, option: str) -> ModuleType:
    if name == IN_MEMORY:
        raise InputError(
            f"this run's code was passed as a Python object; pass it again, or give {option} FILE"
        )
    if name.startswith("@") or name.endswith((".js", ".mjs", ".cjs", ".ts")):
        raise InputError(f"{option} takes a Python file or module, and {name} is JavaScript; leave it out")
    path = require_file(Path(name)) if is_path(name, ".py") else None
    try:
        with _importable(path.parent if path else Path.cwd()):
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


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """As when Python runs a script, its neighbours can be imported."""
    sys.path.insert(0, entry := str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        # It stays, at the back, for imports that happen inside functions.
        sys.path.remove(entry)
        if entry not in sys.path:
            sys.path.append(entry)
