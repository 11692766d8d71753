"""Searching for a failure, and reducing it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from workbench.api import reading
from workbench.api.reading import PathLike
from workbench.engine.interrupts import Interrupts
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.scenario.loading import ScenarioSource
from workbench.search.shrinking import Shrinker
from workbench.search.sweeps.running import Conduct, run_sweep
from workbench.search.sweeps.trials import Trials
from workbench.views.progress import Draw, progress_bar
from workbench.views.run import Run
from workbench.views.scenario import Scenario, room_for_scenario
from workbench.views.shrunk import Shrunk
from workbench.views.sweep import Sweep


def sweep(
    scenario: ScenarioSource = None,
    *,
    seeds: int | Iterable[int] = 20,
    grid: Mapping[str, Sequence[Any]] | None = None,
    random_faults: int | None = None,
    fault_kinds: str | Sequence[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    fail_fast: bool = False,
    keep_all: bool = False,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    progress: bool = True,
    **options: Any,
) -> Sweep:
    """Run a scenario for each seed and each point of the grid, and keep the evidence of those that do not pass.

    `seeds` is a list, or a count from the scenario's seed on. `grid` maps options of `run`, or keys such as
    `dedupe.window`, to their values. With `random_faults`, each seed draws up to that many faults in place of the
    scenario's. Runs go to local processes, to `executor`, or to the Dask cluster at `scheduler`.
    """
    trials = Trials(scenario, options, seeds, grid or {}, random_faults, fault_kinds)
    conduct = Conduct(workers, executor, scheduler, resume, fail_fast, keep_all)
    with progress_bar(progress) as draw:
        folder, notes = run_sweep(trials, conduct, Path(output_dir), Interrupts(), draw)
    return Sweep(folder, notes, [cell.objects for cell in trials.cells])


def shrink(
    run: Run | PathLike = "latest",
    *,
    failing: str | None = None,
    budget: str = "5m",
    repeats: int = 3,
    to: PathLike | None = None,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    progress: bool | Draw = True,
    interrupts: Interrupts | None = None,
    **options: Any,
) -> Shrunk:
    """Replay a failing run, then reduce it to the fewest faults, nodes and events that fail the same check.

    `failing` names the check, where the first that is violated is not the one. On the wall clock, each scenario
    gets `repeats` tries. The result goes to `to`, or to `minimal.toml` in the smallest run's folder.
    """
    original = reading.open(run, output_dir=output_dir)
    given = {name: value for name, value in options.items() if value is not None}
    shrinker = Shrinker(original, original.objects | given, failing, budget, repeats)
    to = to and room_for_scenario(to)
    with progress_bar(progress) as draw:
        found = shrinker.shrink(Path(output_dir), interrupts or Interrupts(), draw)
    smallest = Run(Path(found.smallest.run_dir), found.smallest, shrinker.objects)
    if not found.scenario:
        return Shrunk(found, smallest, None)
    return Shrunk(
        found, smallest, Scenario.of(found.scenario).save(to or Path(found.smallest.run_dir, "minimal.toml"))
    )
