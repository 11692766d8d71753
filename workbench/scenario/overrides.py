"""Applying options to the table of a scenario."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import InputError, unknown
from workbench.scenario.catalogue import MONITOR_SCENARIOS, built_in
from workbench.scenario.faults import PIPELINE_FAULTS, Dark, Fault, Faults
from workbench.scenario.model import Scenario
from workbench.scenario.options import OPTIONS
from workbench.scenario.profile import read_profile
from workbench.scenario.settings import read_dedupe_config
from workbench.scenario.validation import Duration, Names, Table, fold, validate

_DARK_STAGGER_MS = 180_000
_COMPOUND_KEYS = {"dedupe_preset": "dedupe.preset", "profile": "profile"}


class _Compound(Table):
    """The options that do more than set one key."""

    check: tuple[Path, ...] = ()
    profile_file: Path | None = None
    monitor_scenario: str | None = None
    dedupe_preset: str | None = None
    dedupe_config: Path | None = None
    disallow_unknown_order: bool | None = None
    dark_nodes: Names | None = None
    dark_start_after_ms: Duration | None = None
    dark_stagger_ms: Duration | None = None
    jitter_nodes: Names | None = None


class _FaultList(Table):
    faults: Faults = ()


def merge(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The table with these changes. Tables inside it are merged too, however their keys are spelt."""
    merged = dict(table)
    for key, value in changes.items():
        old = next((merged.pop(name) for name in table if name in merged and fold(name) == fold(key)), None)
        merged[key] = merge(old, value) if isinstance(old, Mapping) and isinstance(value, Mapping) else value
    return merged


def apply_options(
    table: dict[str, Any], options: Mapping[str, Any], source: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """The changed table, and the flag behind each key that was set, for error messages.

    An option is a flag's name or a key of the scenario file.
    """
    for name in options.keys() - OPTIONS.keys() - set(Scenario.file_keys()):
        raise unknown("option", name, [*OPTIONS, *Scenario.file_keys()])
    compound = _read_compound(options)
    table = _apply_compound(table, compound, options)
    flags = {key: OPTIONS[name].flag for name, key in _COMPOUND_KEYS.items() if name in options}
    for name, value in options.items():
        option = OPTIONS.get(name)
        if option is None or (isinstance(value, Mapping) and name != "profile"):
            table = merge(table, {name: value})
        elif option.key and option.key.partition(".")[0] not in PIPELINE_FAULTS:
            section, _, key = option.key.partition(".")
            value = f"{value}ms" if name.endswith("_ms") else value
            table = merge(table, {section: {key: value} if key else value})
            flags[option.key] = option.flag
    faults = list(validate(_FaultList, {"faults": table.get("faults", ())}, source).faults)
    faults = _apply_node_faults(faults, "jitter", compound.jitter_nodes, options)
    faults = _apply_node_faults(faults, "dark", compound.dark_nodes, options)
    return {**table, "faults": _stagger(faults, compound)}, flags


def _read_compound(options: Mapping[str, Any]) -> _Compound:
    given = {name: options[name] for name in _Compound.file_keys() if name in options}
    if isinstance(given.get("check"), str | Path):
        given["check"] = [given["check"]]
    return validate(_Compound, given, "", {name: OPTIONS[name].flag for name in given})


def _apply_compound(table: dict[str, Any], compound: _Compound, options: Mapping[str, Any]) -> dict[str, Any]:
    table = dict(table)
    if compound.dedupe_preset and compound.dedupe_config:
        raise InputError("give either --dedupe-preset or --dedupe-config, not both")
    if compound.dedupe_preset:
        table["dedupe"] = {"preset": compound.dedupe_preset}
    if compound.dedupe_config:
        table["dedupe"] = read_dedupe_config(compound.dedupe_config)
    if compound.profile_file:
        table["profile"] = read_profile(compound.profile_file)
    elif "profile" in options:
        table["profile"] = options["profile"]
    if compound.check:
        table["checks"] = [*table.get("checks", ()), *(str(path.resolve()) for path in compound.check)]
    if compound.monitor_scenario:
        chosen = built_in(compound.monitor_scenario, MONITOR_SCENARIOS).table
        table = merge(table, {key: chosen[key] for key in ("name", "description", "faults", "monitor")})
    if compound.disallow_unknown_order is not None:
        table = merge(table, {"order": {"allow_unknown_order": not compound.disallow_unknown_order}})
    if "steady_ratio" in options:
        table.pop("steady_for", None)
    if options.get("rejoin") is True:
        table.setdefault("rejoin", {})
    elif options.get("rejoin") is False:
        table.pop("rejoin", None)
    elif not isinstance(options.get("rejoin", {}), Mapping):
        raise InputError(f"rejoin must be True, False or a table, not {options['rejoin']!r}")
    return table


def _apply_node_faults(
    faults: list[Fault], kind: str, nodes: tuple[str, ...] | None, options: Mapping[str, Any]
) -> list[Fault]:
    """Put this kind of fault on the given nodes, and set its keys from the flags that belong to it."""
    own = {
        option.key.removeprefix(f"{kind}."): option
        for option in OPTIONS.values()
        if option.key.startswith(f"{kind}.") and option.name in options
    }
    changes = {key: options[option.name] for key, option in own.items()}
    flags = {key: option.flag for key, option in own.items()}

    def changed(table: dict[str, Any]) -> Fault:
        return validate(PIPELINE_FAULTS[kind], table | changes, f"the --{kind}-* options", flags)

    if nodes is None:
        if not any(fault.kind == kind for fault in faults):
            changed(
                {}
            )  # As in the npm harness these flags then do nothing, but a bad value is still refused.
        return [changed(fault.to_table()) if fault.kind == kind else fault for fault in faults]
    return [fault for fault in faults if fault.kind != kind] + [changed({"node": node}) for node in nodes]


def _stagger(faults: list[Fault], compound: _Compound) -> list[Fault]:
    first_ms, step_ms = compound.dark_start_after_ms, compound.dark_stagger_ms
    dark = [index for index, fault in enumerate(faults) if isinstance(fault, Dark)]
    if not dark or (compound.dark_nodes, first_ms, step_ms) == (None, None, None):
        return faults
    first_ms = (faults[dark[0]].at_ms or 0) if first_ms is None else first_ms
    step_ms = _DARK_STAGGER_MS if step_ms is None else step_ms
    for rank, index in enumerate(dark):
        faults[index] = faults[index].model_copy(update={"at_ms": first_ms + rank * step_ms})
    return faults
