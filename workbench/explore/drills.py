"""A drill is a scenario. Here each is put together from its recipe, the user's file and the options."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.backoff import backoff
from workbench.errors import InputError, unknown
from workbench.scenario.drill_options import DRILLS
from workbench.scenario.drills import DRILL_TABLES, DrainGate, Drill, Migration, Reconnect, TopologyDrill
from workbench.scenario.files import read_toml
from workbench.scenario.loading import load_scenario, own_table
from workbench.scenario.model import Scenario
from workbench.scenario.options import OPTIONS
from workbench.scenario.overrides import merge
from workbench.scenario.service import REFERENCE
from workbench.scenario.validation import choose, validate

Table = dict[str, Any]
# Of a user's file, a drill takes the subject and what it is held to. The load and the faults are the drill's own.
_FROM_THE_FILE = ("service", "outbox", "contract", "checks", "broker", "drill")
_LONGEST_OUTAGE_MS = 40_000


def _fault(kind: str, at_s: float, for_s: float | None = None, **keys: Any) -> Table:
    return {"kind": kind, "at": f"{at_s:.3f}s", **({"for": f"{for_s:.3f}s"} if for_s else {}), **keys}


def _drain_gate(drill: DrainGate, _options: Table) -> Table:
    return {"duration": f"{drill.within_ms + drill.quiet_ms + drill.lag_ms + 60_000}ms"}


def _topology(_drill: TopologyDrill, _options: Table) -> Table:
    return {"duration": "10m"}


def _rotation(_drill: Drill, options: Table) -> Table:
    fault = _fault("rotate_credentials", 3, side=options.get("side", "both"))
    return {"duration": "10s", "faults": [fault], "contract": {"recover_within": "10s"}}


def _migration(drill: Migration, _options: Table) -> Table:
    old = {"input": {"queue_type": "classic"}} if drill.to == "quorum" else {}
    return {
        "duration": "10s",
        "faults": [_fault("migrate", 2)],
        "service": old,
        "contract": {"recover_within": "15s"},
    }


def _dead_letter(_drill: Drill, options: Table) -> Table:
    faults = [
        _fault("poison_stream", 0.5, 11),
        _fault("service_freeze", 1, 1.5),
        _fault("dead_letters_full", 1, 11, overflow=options.get("overflow", "reject-publish")),
        _fault("memory_alarm", 3.5, 1),
        _fault("leader_kill", 7),
    ]
    service = {"input": {"dead_letter_strategy": "at-least-once"}}
    return {"duration": "13s", "faults": faults, "service": service, "contract": {"recover_within": "20s"}}


def _rolling_deploy(_drill: Drill, _options: Table) -> Table:
    faults = [_fault("rolling_deploy", 2)]
    return {
        "duration": "12s",
        "faults": faults,
        "service": {"replicas": 3},
        "contract": {"duplicates": "never"},
    }


def _reconnect(drill: Reconnect, _options: Table) -> Table:
    """The first outage lasts until the cap, or the stated limit, has been met. The second shows the reset."""

    def latest_s(attempts: int) -> float:
        delays = (
            backoff(n, base=drill.base_ms, cap=drill.cap_ms) + drill.jitter_ms + 20 for n in range(attempts)
        )
        return sum(delays) / 1_000

    attempts = drill.attempts or 2
    while not drill.attempts and drill.base_ms << (attempts - 1) < drill.cap_ms:
        if latest_s(attempts + 2) * 1_000 > _LONGEST_OUTAGE_MS:
            break
        attempts += 1
    second_s = 2 + latest_s(attempts + 1) + 3
    longest_s = latest_s(attempts + 1) - latest_s(attempts)
    return {
        "duration": f"{second_s + latest_s(2) + 3:.3f}s",
        "rate": 10,
        "service": {"replicas": 1},
        "faults": [
            _fault("refuse", 2, latest_s(attempts) + 0.6),
            _fault("refuse", second_s, latest_s(1) + 0.6),
        ],
        "contract": {"recover_within": f"{longest_s + 8:.0f}s"},
    }


def _outbox(_drill: Drill, _options: Table) -> Table:
    faults = [
        _fault("relay_kill", 1, after="publish"),
        _fault("service_kill", 4, after="effect"),
        _fault("service_kill", 7, after="commit"),
        # At a publish, since a relay that polls seldom may send nothing in a fixed second.
        _fault("lose_confirms", 10, 1, after="publish"),
        _fault("half_open", 14.5, 0.5, connections="publishing"),
        _fault("database_restart", 20),
    ]
    return {"duration": "24s", "faults": faults, "outbox": {}, "contract": {"recover_within": "20s"}}


def _outbox_relays(_drill: Drill, _options: Table) -> Table:
    return {
        "duration": "10s",
        "faults": [_fault("database_latency", 1, 8, delay="15ms")],
        "outbox": {"relays": 2},
    }


def _outbox_lock(_drill: Drill, options: Table) -> Table:
    fault = _fault("neighbour_relay", 1, 8, lock_id=options.get("neighbour_lock_id", 900_002))
    return {"duration": "10s", "faults": [fault], "outbox": {}}


def _outbox_versions(_drill: Drill, _options: Table) -> Table:
    faults = [_fault("version_change", 2, 3), _fault("version_mismatch", 6)]
    return {"duration": "8s", "faults": faults, "outbox": {}, "contract": {"recover_within": "15s"}}


_RECIPES: dict[str, Callable[[Any, Table], Table]] = {
    "drain-gate": _drain_gate,
    "topology": _topology,
    "credential-rotation": _rotation,
    "migration": _migration,
    "dead-letter": _dead_letter,
    "rolling-deploy": _rolling_deploy,
    "reconnect": _reconnect,
    "outbox": _outbox,
    "outbox-relays": _outbox_relays,
    "outbox-lock": _outbox_lock,
    "outbox-versions": _outbox_versions,
}


def drill_scenario(name: str, file: str | os.PathLike[str] | None, options: Table) -> Scenario:
    name = choose("drill", name, DRILLS)
    own = {option.name: option for option in DRILLS[name].options}
    given = {key: value for key, value in options.items() if value is not None and value != ()}
    for key in given.keys() - {*own, *OPTIONS, *Scenario.file_keys()}:
        raise unknown(f"option of the {name} drill", key, [*own, "broker", "seed", "duration"])
    mine = _from_the_file(Path(file)) if file else {}
    chosen: Table = {}
    for key in given.keys() & own.keys():
        value = os.fspath(given[key]) if isinstance(given[key], os.PathLike) else given[key]
        for step in reversed(own[key].key.split(".")) if own[key].key else ():
            value = {step: value}
        chosen = merge(chosen, value) if own[key].key else chosen
    settings = merge(merge(mine.pop("drill", {}), chosen.pop("drill", {})), {"name": name})
    drill = validate(DRILL_TABLES[name], settings, name, {key: option.flag for key, option in own.items()})
    recipe = _RECIPES[name](drill, given)
    if drill.is_read_only:
        base: Table = {"time_scale": 1, "rate": 0.001}
        mine = {key: mine[key] for key in mine.keys() & {"broker", "checks"}}
    else:
        is_the_users = "service" in mine or "outbox" in {*mine, *recipe}
        # These judge what happens to each message, which a busy machine that is late with the load does not change.
        base = {"contract": {"real_time": False}}
        base |= {} if is_the_users else {"service": {"command": [REFERENCE, "worker"]}}
    # The user's terms stand, but the recipe decides what the drill is about.
    table = merge(merge(merge(base, {"contract": recipe.pop("contract", {})}), mine), recipe)
    table = merge(table, chosen) | {
        "name": name,
        "description": DRILLS[name].proves,
        "drill": drill.to_table(),
    }
    return load_scenario(table, **{key: value for key, value in given.items() if key not in own})


def _from_the_file(path: Path) -> Table:
    table = own_table(read_toml(path), path.parent, path.stem, str(path))
    if not table.keys() & {"service", "outbox", "drill"}:
        raise InputError(f"{path} has no [service], [outbox] or [drill] for the drill to use")
    return {key: table[key] for key in _FROM_THE_FILE if key in table}
