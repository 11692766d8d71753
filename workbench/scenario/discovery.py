"""Finding faults, drills and servers by where they are, so that no list names them.

They stand in higher layers, beside their behaviour, and are imported only once a scenario asks for one.
This imports nothing heavy, because `workbench --help` reads it.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]
_FAULT_FILES = ("faults/*.py", "servers/*/faults.py", "servers/*/faults/*.py", "subjects/system/*/faults.py")


def import_fault_modules() -> None:
    for pattern in (*_FAULT_FILES, "drills/*/faults.py"):
        for path in _PACKAGE.glob(pattern):
            parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
            import_module(".".join(parts).removesuffix(".__init__"))


def drill_names() -> list[str]:
    return sorted(path.parent.name.replace("_", "-") for path in _PACKAGE.glob("drills/*/recipe.py"))


def drill_module(name: str, module: str = "") -> ModuleType:
    """The drill's package, or a module of it."""
    return import_module(".".join(filter(None, ["workbench.drills", name.replace("-", "_"), module])))


def dependency_kinds() -> list[str]:
    return sorted(path.parent.name for path in _PACKAGE.glob("servers/*/settings.py"))


def dependency_module(kind: str) -> ModuleType:
    return import_module(f"workbench.servers.{kind}.settings")
