"""From a name, a file and options to a scenario, and back to a file."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from workbench.errors import InputError
from workbench.scenario.catalogue import built_in
from workbench.scenario.dependencies import Dependency
from workbench.scenario.drills import path_keys
from workbench.scenario.files import read_toml
from workbench.scenario.model import Scenario
from workbench.scenario.modules import is_code_file, is_javascript, is_path
from workbench.scenario.outbox import OUTBOX_DEFAULTS
from workbench.scenario.overrides import apply_options, merge
from workbench.scenario.profile import read_profile
from workbench.scenario.references import variables_of, with_references
from workbench.scenario.service import SERVICE_DEFAULTS, SERVICE_PROFILE, Service
from workbench.scenario.several import main_key, with_a_main_service
from workbench.scenario.validation import fold, respell, validate

ScenarioSource = str | os.PathLike[str] | Scenario | Mapping[str, Any] | None
# By the file that this process stored without them, so that it can shrink a run that it has just made.
_LITERALS: dict[Path, Mapping[str, str]] = {}


def load_scenario(source: ScenarioSource = None, /, **options: Any) -> Scenario:
    """A built-in scenario, a TOML file, a table or another scenario, with options applied.

    Options that are None are left out.
    """
    table, label = _table_of(source)
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    table, flags = apply_options(table, given, label)
    if table.get("outbox") is not None:
        table = merge(OUTBOX_DEFAULTS, table)
    if table.get("service") is not None:
        table = {"profile": SERVICE_PROFILE, **merge(SERVICE_DEFAULTS, table)}
    scenario = validate(Scenario, table, label, flags, {"service": main_key(table)})
    paths = _moved_paths(scenario, lambda path: _resolved(Path(path)))
    scenario = scenario.model_copy(update=paths | _implied_by_javascript(scenario))
    return with_references(scenario, _literals_of(source))


def remember_literals(scenario: Scenario, stored_as: Path) -> None:
    if scenario.literals:
        _LITERALS[stored_as.resolve()] = scenario.literals


def _literals_of(source: ScenarioSource) -> Mapping[str, str]:
    if isinstance(source, Scenario):
        return source.literals
    stored = _LITERALS.get(Path(source).resolve(), {}) if isinstance(source, str | os.PathLike) else {}
    return {name: value for name, value in stored.items() if not os.environ.get(name)}


def _resolved(path: Path) -> str:
    try:
        path.exists()  # Raises for a name that is too long, as every later use would.
        return str(path.resolve())
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{str(path)[:200]!r} cannot be used as a path: {reason}") from None


def _implied_by_javascript(scenario: Scenario) -> dict[str, Any]:
    """As in the npm harness, it runs on the real packages, and an adapter runs in real time."""
    stages = [name for name in (scenario.pipeline, scenario.monitor.module) if name]
    has_adapter = bool(scenario.adapter and is_javascript(scenario.adapter))
    is_npm = any(map(is_javascript, stages)) if stages else has_adapter
    implied: dict[str, Any] = {"stack": "npm"} if is_npm and not scenario.stack else {}
    return implied | ({"time_scale": 1.0} if has_adapter and not scenario.time_scale else {})


def scenario_text(scenario: Scenario, folder: Path) -> str:
    """The whole scenario, as a file to keep in this folder."""
    return heading(scenario) + tomli_w.dumps(relative_table(scenario, folder))


def heading(scenario: Scenario) -> str:
    variables = variables_of(scenario)
    return f"# To run this, set {', '.join(variables)} in the environment.\n" if variables else ""


def relative_table(scenario: Scenario, folder: Path) -> dict[str, Any]:
    """With paths that are relative to the folder, so that a project can move."""

    def relative(path: str) -> str:
        with suppress(ValueError):  # On another Windows drive there is no relative path.
            path = os.path.relpath(path, folder.resolve())
            path = path if path.startswith(os.curdir) else f"./{path}"
        return path.replace(os.sep, "/")

    return scenario.model_copy(update=_moved_paths(scenario, relative)).to_table()


def _moved_paths(scenario: Scenario, move: Callable[[str], str]) -> dict[str, Any]:
    def module(name: str | None) -> str | None:
        return move(name) if name and is_code_file(name) else name

    def moved(part: Service | Dependency) -> object:
        return part.model_copy(update={"folder": move(part.folder)})

    return {
        "pipeline": module(scenario.pipeline),
        "adapter": module(scenario.adapter),
        "monitor": scenario.monitor.model_copy(update={"module": module(scenario.monitor.module)}),
        "service": scenario.service and moved(scenario.service),
        "services": scenario.services and {name: moved(one) for name, one in scenario.services.items()},
        "dependencies": scenario.dependencies
        and {name: moved(one) for name, one in scenario.dependencies.items()},
        "checks": tuple(map(move, scenario.checks)),
        "drill": scenario.drill
        and scenario.drill.model_copy(
            update={
                key: tuple(map(move, paths))
                for key, paths in scenario.drill
                if key in scenario.drill.path_keys
            }
        ),
    }


def _table_of(source: ScenarioSource) -> tuple[dict[str, Any], str]:
    if isinstance(source, Scenario):
        return source.to_table(), source.name
    if isinstance(source, Mapping):
        return own_table(source, Path(), "custom", "scenario"), "scenario"
    name = "default" if source is None else os.fspath(source)
    if isinstance(source, os.PathLike) or is_path(name, ".toml"):
        path = Path(name)
        return own_table(read_toml(path), path.parent, path.stem, name), name
    table = built_in(name).table
    return table, table["name"]


def own_table(given: Mapping[str, Any], folder: Path, name: str, label: str) -> dict[str, Any]:
    """A user's table, with what it extends filled in and its paths taken from its folder."""
    try:
        table = respell(given, [*Scenario.file_keys(), "extends"])
        base = built_in(str(table.pop("extends"))).table if "extends" in table else {}
    except InputError as error:
        raise InputError(f"{label}: {error}") from None

    def beside(value: object, suffix: str) -> object:
        is_file = isinstance(value, str) and (
            is_code_file(value) if suffix == ".py" else is_path(value, suffix)
        )
        return _resolved(folder / str(value)) if is_file else value

    def in_its_folder(part: object) -> object:
        if not isinstance(part, Mapping):
            return part
        own = next((value for key, value in part.items() if fold(key) == "folder"), ".")
        return merge(part, {"folder": beside(own, "")})

    for key in table.keys() & {"pipeline", "adapter"}:
        table[key] = beside(table[key], ".py")
    if isinstance(monitor := table.get("monitor"), Mapping):
        table["monitor"] = {
            key: beside(v, ".py") if fold(key) == "module" else v for key, v in monitor.items()
        }
    if isinstance(drill := table.get("drill"), Mapping):
        table["drill"] = {
            key: [beside(path, "") for path in ([v] if isinstance(v, str) else v)]
            if fold(key) in path_keys() and isinstance(v, str | list)
            else v
            for key, v in drill.items()
        }
    table = with_a_main_service(table, label)
    if isinstance(service := table.get("service", {} if "outbox" in table else None), Mapping):
        table["service"] = in_its_folder(service)
    if isinstance(services := table.get("services"), Mapping):
        table["services"] = {name: in_its_folder(one) for name, one in services.items()}
    if isinstance(dependencies := table.get("dependencies"), Mapping):
        table["dependencies"] = {name: in_its_folder(one) for name, one in dependencies.items()}
    if isinstance(checks := table.get("checks"), str | list):
        table["checks"] = [beside(path, "") for path in ([checks] if isinstance(checks, str) else checks)]
    if isinstance(profile := table.get("profile"), str) and is_path(profile, ".json"):
        table["profile"] = read_profile(folder / profile)
    return merge(base, {"name": name, **table})
