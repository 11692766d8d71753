"""Running a scenario or a suite."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from workbench.api.reading import PathLike
from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError
from workbench.evidence import layout
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.explore.launch import Plan, launch, plan_run
from workbench.infra.shared import Shared
from workbench.judge.results import to_json
from workbench.scenario import loading
from workbench.scenario.loading import ScenarioSource
from workbench.search.suites import SuitePlan, plan_suite
from workbench.search.unstartable import as_unstartable
from workbench.views.many import Suite
from workbench.views.progress import Draw, of_a_run, progress_bar
from workbench.views.run import Run
from workbench.views.scenario import Scenario


def load_scenario(source: ScenarioSource = None, /, **options: Any) -> Scenario:
    """A built-in scenario, a TOML file, a table or another scenario, with the options of `run` applied."""
    return Scenario.of(loading.load_scenario(source, **options))


def run(
    scenario: ScenarioSource = None,
    *,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    run_name: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Run one scenario: a built-in name, a TOML file, a table or a `Scenario`.

    Options are the command's flags (`duration="20m"`, `late_policy="drop"`) or keys of a scenario file
    (`faults=[...]`). `pipeline` and `adapter` may also be objects. Raises `InputError` before any load if the
    run is refused. An interrupt ends the run in order, as `invalid_run`.
    """
    with Shared() as shared:
        return run_plan(plan_run(scenario, options), shared, output_dir, run_name, progress, Interrupts())


def suite(
    name_or_file: PathLike,
    *,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    progress: bool | Draw = True,
    all_faults: bool = False,
    only: str | Sequence[str] | None = None,
    skip: str | Sequence[str] | None = None,
    fail_fast: bool = False,
    dry_run: bool = False,
    executor: Executor | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Suite:
    """Search a service's steps, or run `qualification`, `monitor` or the scenarios that a file lists.

    The options apply to each run. `all_faults` makes a search deeper. `only` and `skip` take kinds of fault, or parts
    of the names of trials. With `executor`, or the Dask cluster at `scheduler`, trials run there.
    """
    choices = {
        "all_faults": all_faults,
        "only": only,
        "skip": skip,
        "fail_fast": fail_fast,
        "dry_run": dry_run,
    }
    with Shared() as shared:
        if scheduler:
            from workbench.search.sweeps.workers import dask_workers

            executor = shared.enter_context(dask_workers(scheduler))
        return run_suite(
            name_or_file, shared, Interrupts(), output_dir, progress, executor=executor, **choices, **options
        )


def run_suite(
    name_or_file: PathLike,
    shared: Shared,
    interrupts: Interrupts,
    output_dir: PathLike,
    progress: bool | Draw,
    **options: Any,
) -> Suite:
    """As `suite`, on servers that may outlast it."""
    choices = {name: options.pop(name, None) for name in ("only", "skip", "executor")}
    choices |= {name: bool(options.pop(name, False)) for name in ("all_faults", "dry_run")}
    fail_fast = options.pop("fail_fast", False)
    planned = plan_suite(name_or_file, options)
    with interrupts.from_signals():
        if planned.kind == "service":
            return _search(
                name_or_file,
                planned,
                shared,
                output_dir,
                progress,
                interrupts,
                choices | {"fail_fast": fail_fast},
            )
        if any(choices.values()):
            raise InputError("--all, --only, --skip, --dry-run and --scheduler need a file with a [service]")
        done: list[Run] = []
        for plan in planned.members:
            try:
                done.append(run_plan(plan, shared, output_dir, None, progress, interrupts))
            except InputError as error:
                if not done and planned.kind != "list":
                    raise  # The subject that every member has is refused, and so is the command.
                unstartable = as_unstartable(plan, str(error))
                done.append(run_plan(unstartable, shared, output_dir, None, progress, interrupts))
            if interrupts.requests or (fail_fast and not done[-1].passed):
                break
    return Suite(os.fspath(name_or_file), done, len(planned.members), [])


def _search(
    file: PathLike,
    planned: SuitePlan,
    shared: Shared,
    output_dir: PathLike,
    progress: bool | Draw,
    interrupts: Interrupts,
    choices: dict[str, Any],
) -> Suite:
    """Its runs go in a folder of their own."""
    from workbench.search.steps.searching import Choices, Search
    from workbench.views.search import SearchedSuite

    names: dict[str, Any] = {key: _names(choices[key]) for key in ("only", "skip")}
    [plan], wanted = planned.members, Choices(**choices | names, timed_load=planned.timed_load)
    folder = layout.create_folder(Path(output_dir), f"search-{plan.scenario.name}")
    layout.write_atomically(folder / layout.SEARCH, "{}\n")
    try:
        with progress_bar(progress) as draw:
            findings = Search(plan, wanted, shared, folder, interrupts, draw).run()
    except InputError:
        if not layout.run_folders(folder):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    done = SearchedSuite.of(os.fspath(file), findings, plan.scenario.contract.accept or {}, wanted.dry_run)
    layout.write_atomically(
        folder / layout.SEARCH,
        to_json({"verdict": done.verdict, "coverage": done.coverage, "causes": done.causes}),
    )
    return done


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [
        name.strip() for name in (given.split(",") if isinstance(given, str) else given or ()) if name.strip()
    ]


def run_plan(
    plan: Plan,
    shared: Shared,
    output_dir: PathLike,
    name: str | None,
    progress: bool | Draw,
    interrupts: Interrupts,
) -> Run:
    with progress_bar(progress) as draw:
        show = of_a_run(plan.scenario.name, draw)
        return Run(*launch(plan, shared, Path(output_dir), name, interrupts, show), plan.objects)
