"""Which runs a sweep is made of."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import msgspec

from workbench.errors import InputError
from workbench.explore.launch import plan_run
from workbench.scenario.limits import MAX_FAULT_WINDOWS, MAX_GRID_CELLS, MAX_SWEEP_RUNS
from workbench.scenario.loading import ScenarioSource, load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.validation import Count, Names, Seed, Table, validate
from workbench.search.sweeps.code import Code, pack_code
from workbench.search.sweeps.fault_plans import drawable_kinds, with_random_faults
from workbench.secrets.hiding import Secrets


class _Shape(Table):
    count: Count = 1
    seeds: tuple[Seed, ...] = ()
    random_faults: Count | None = None
    fault_kinds: Names | None = None


@dataclass(frozen=True)
class Cell:
    """One point of the grid. It has passed preflight."""

    parameters: dict[str, str]
    scenario: Scenario
    code: Code
    objects: dict[str, Any]
    fault_kinds: list[str]


@dataclass(frozen=True)
class Trial:
    cell_number: int
    cell: Cell
    scenario: Scenario


class Trials:
    """Raises InputError, having written nothing, if any point of the grid must be refused."""

    def __init__(
        self,
        source: ScenarioSource,
        options: Mapping[str, Any],
        seeds: int | Iterable[int],
        grid: Mapping[str, Sequence[Any]],
        random_faults: int | None,
        fault_kinds: str | Sequence[str] | None,
    ) -> None:
        is_listed = isinstance(seeds, Iterable) and not isinstance(seeds, str)
        given = {"seeds": [*islice(seeds, MAX_SWEEP_RUNS + 1)]} if is_listed else {"count": seeds}  # type: ignore[arg-type]
        flags = {"count": "--seeds", "random_faults": "--random-faults", "fault_kinds": "--fault-kinds"}
        shape = validate(
            _Shape, given | {"random_faults": random_faults, "fault_kinds": fault_kinds}, "", flags
        )
        if shape.fault_kinds and not shape.random_faults:
            raise InputError("--fault-kinds needs --random-faults")
        if (shape.random_faults or 0) > MAX_FAULT_WINDOWS:
            raise InputError(f"--random-faults is over the limit of {MAX_FAULT_WINDOWS:,}")
        self.random_faults = shape.random_faults
        self.grid = _checked(grid, options)
        size = math.prod(map(len, self.grid.values()))
        count = len(shape.seeds) if is_listed else shape.count
        if not 0 < size * count <= MAX_SWEEP_RUNS or size > MAX_GRID_CELLS:
            raise InputError(
                f"a sweep takes 1 to {MAX_SWEEP_RUNS:,} runs over at most {MAX_GRID_CELLS:,} points of a grid,"
                f" not {size * count:,} over {size:,}"
            )
        points = (dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values()))
        self._secrets = Secrets()
        self.cells = [self._cell(source, options, point, shape.fault_kinds) for point in points]
        first = self.cells[0].scenario.seed
        self.seeds = list(dict.fromkeys(shape.seeds if is_listed else range(first, first + count)))
        for number in range(len(self.cells)):
            self._trial(number, self.seeds[-1])

    @property
    def fingerprint(self) -> str:
        """All that decides a result but its seed. Results are resumed only where this is the same."""
        cells = [
            (c.parameters, c.scenario.to_table() | {"seed": 0}, c.code, c.fault_kinds) for c in self.cells
        ]
        return hashlib.sha256(msgspec.json.encode([cells, self.random_faults])).hexdigest()

    def without(self, done: set[tuple[int, int]]) -> Iterator[Trial]:
        """Seed by seed, so that a sweep that is cut short has covered the whole grid."""
        for seed, number in product(self.seeds, range(len(self.cells))):
            if (seed, number) not in done:
                yield self._trial(number, seed)

    def _trial(self, number: int, seed: int) -> Trial:
        cell = self.cells[number]
        scenario = load_scenario(cell.scenario, seed=seed)
        if self.random_faults:
            scenario = with_random_faults(scenario, cell.fault_kinds, self.random_faults)
        return Trial(number, cell, scenario)

    def _cell(
        self,
        source: ScenarioSource,
        options: Mapping[str, Any],
        point: dict[str, Any],
        kinds: Sequence[str] | None,
    ) -> Cell:
        chosen = {**options, **({"faults": []} if self.random_faults else {})}
        for name, value in point.items():
            section, dot, key = name.partition(".")
            if dot and (section == "profile" or not isinstance(chosen.get(section), Mapping | None)):
                raise InputError(f"the grid cannot set {name}; give {section} whole")
            chosen[section] = {**(chosen.get(section) or {}), key: value} if dot else value
        plan = plan_run(source, chosen)
        return Cell(
            {name: self._secrets.hide(_label(value)) for name, value in point.items()},
            plan.scenario_as_written,
            pack_code(plan),
            plan.objects,
            drawable_kinds(plan, kinds) if self.random_faults else [],
        )


def _checked(grid: Mapping[str, Sequence[Any]], options: Mapping[str, Any]) -> dict[str, list[Any]]:
    checked = {}
    for spelling, values in grid.items():
        name = spelling.strip().lstrip("-").replace("-", "_").lower()
        if name == "seed":
            raise InputError("seeds are no part of the grid; give them with --seeds")
        if name in checked or (not isinstance(options.get(name), Mapping | None) and options[name] != ()):
            raise InputError(f"{name} is given twice; a key of the grid cannot also be an option")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"the grid's {name} must be a list of values, not {values!r:.60}")
        checked[name] = list(values)
    return checked


def _label(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_label(member)}" for key, member in value.items())
    return str(getattr(value, "__name__", value))
