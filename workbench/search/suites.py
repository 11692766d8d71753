"""Many scenarios, all through preflight before the first one runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from workbench.errors import InputError
from workbench.explore.launch import Plan, plan_run
from workbench.explore.stored_run import StoredRun
from workbench.faults.base import SystemFault
from workbench.scenario.catalogue import SUITES
from workbench.scenario.faults import fault_kinds
from workbench.scenario.files import read_toml
from workbench.scenario.modules import is_path
from workbench.scenario.validation import Table, choose, fold, validate


class _SuiteFile(Table):
    scenarios: Annotated[list[str], Field(min_length=1)]


@dataclass(frozen=True)
class SuitePlan:
    """Only the members of a list can differ in their subject."""

    kind: Literal["built-in", "list", "service"]
    members: list[Plan]


_KEYS_OF_A_SCENARIO = {"description", "duration", "extends", "faults", "profile"}
# Those with `after` strike when it is hardest for a service: just as it lets go of a message.
_STANDARD_FAULTS: dict[str, dict[str, Any]] = {
    "reset": {"after": "publish"},
    "half_open": {},
    "lose_confirms": {},
    "broker_restart": {},
    "memory_alarm": {},
    "service_kill": {"after": "ack"},
    "rolling_deploy": {},
    "poison": {},
    "relay_kill": {"after": "publish"},
    "database_restart": {},
}


def _plan_service_suite(path: Path, options: dict[str, Any], all_faults: bool) -> list[Plan]:
    given = {name: value for name, value in options.items() if value is not None}

    def plan(name: str, *faults: dict[str, Any]) -> Plan:
        return plan_run(path, {"duration": "10s", **given, "name": name, "faults": faults})

    baseline = plan("no-fault")
    service = baseline.scenario.service
    assert service
    kinds = [
        kind for kind, shape in fault_kinds().items() if all_faults and getattr(shape, "in_full_suite", False)
    ]
    faults = {kind: _STANDARD_FAULTS.get(kind, {}) for kind in [*_STANDARD_FAULTS, *kinds]}
    if not service.producer and (service.output.file or service.output.sql):
        faults["reset"] = {"after": "deliver"}
    if baseline.scenario.outbox:
        faults["service_kill"] = {"after": "commit"}
    supported = {kind: keys for kind, keys in faults.items() if not baseline.subject.why_unsupported(kind)}
    return [baseline, *(plan(kind, {"kind": kind, **keys}) for kind, keys in supported.items())]


def why_moot(plan: Plan, baseline: StoredRun) -> str | None:
    """Why a run of a service's suite could prove nothing, going by the run with no fault."""
    service = plan.scenario.service
    for fault in plan.scenario.faults if service and (service.command or service.producer) else ():
        if isinstance(fault, SystemFault) and (needed := fault.needs_step):
            query = (
                "from steps where step = ? and list_has_all(marks, ?::text[]) and link is not null limit 1"
            )
            if not baseline.rows(query, needed.step, list(needed.marks)):
                return f"{fault.kind} was left out, because {needed.otherwise}"
    return None


def plan_suite(source: str | os.PathLike[str], options: dict[str, Any], all_faults: bool) -> SuitePlan:
    """`source` is a built-in suite, a file that lists scenarios, or a file with a service."""
    name = os.fspath(source)
    table = read_toml(Path(name)) if is_path(name, ".toml") else None
    if table and {"service", "services", "outbox"} & set(map(fold, table)):
        return SuitePlan("service", _plan_service_suite(Path(name), options, all_faults))
    if all_faults:
        raise InputError("--all needs a file with a [service]")
    if table is not None:
        if set(map(fold, table)) & _KEYS_OF_A_SCENARIO:
            raise InputError(f"{name} is one scenario, with no [service]; use `workbench run`")
        listed = validate(_SuiteFile, table, name).scenarios
        members = [
            str(Path(name).parent / member) if is_path(member, ".toml") else member for member in listed
        ]
    else:
        members = SUITES[choose("suite", name, SUITES)]
    plans = []
    for member in members:
        try:
            plans.append(plan_run(member, options))
        except InputError as error:
            raise InputError(str(error) if member in str(error) else f"{member}: {error}") from None
    return SuitePlan("built-in" if table is None else "list", plans)
