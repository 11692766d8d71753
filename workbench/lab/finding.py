"""Finding what a person may want to run: scenario files and stages near the notebook, and in it."""

import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.scenario.files import read_text
from workbench.scenario.model import Scenario
from workbench.scenario.validation import fold

STAGES = ("monitor", "dedupe", "order")
_FACTORY = re.compile(
    r"^(?:def (monitor|dedupe|order|adapter)\(\s*context\b|class (monitor|dedupe|order|adapter)\b)", re.M
)
_MOST_FILES = 500


def _nearby(suffix: str) -> Iterator[tuple[str, str]]:
    """Notebooks often have a folder of their own, so the project is one level up."""
    root = Path("..") if Path.cwd().name == "notebooks" else Path()
    paths = (path for depth in range(3) for path in sorted(root.glob("[!.]*/" * depth + f"*{suffix}")))
    skipped = {"runs", "node_modules", "tests", "workbench", "site-packages"}
    for _, path in zip(range(_MOST_FILES), (p for p in paths if skipped.isdisjoint(p.parts)), strict=False):
        with suppress(InputError):
            yield path.as_posix(), read_text(path)


def scenario_files() -> Iterator[str]:
    keys = set(map(fold, [*Scenario.file_keys(), "extends"]))
    for name, text in _nearby(".toml"):
        with suppress(ValueError, RecursionError):
            if (table := tomllib.loads(text)) and keys.issuperset(map(fold, table)):
                yield name


def subject_files() -> Iterator[tuple[str, str]]:
    """Each as the option that takes it, and its path. They are read, not run."""
    for name, text in _nearby(".py"):
        defined = {function or kind for function, kind in _FACTORY.findall(text)}
        if defined.intersection(STAGES):
            yield "pipeline", name
        if "adapter" in defined:
            yield "adapter", name


def shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def notebook_factories() -> dict[str, Any]:
    """The stages and the adapter that the notebook's cells define now."""
    names = shell().user_ns if shell() else {}
    return {name: names[name] for name in (*STAGES, "adapter") if callable(names.get(name))}


def as_options(factories: dict[str, Any]) -> dict[str, Any]:
    stages = {name: factory for name, factory in factories.items() if name != "adapter"}
    return {"pipeline": stages or None, "adapter": factories.get("adapter")}
