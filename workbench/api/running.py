"""Running a scenario or a suite."""

import os
from pathlib import Path
from typing import Any

from workbench.api.reading import PathLike
from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.explore.launch import Plan, launch, plan_run
from workbench.infra.shared import Shared
from workbench.scenario import loading
from workbench.scenario.loading import ScenarioSource
from workbench.search.suites import plan_suite, why_moot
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
    progress: bool = True,
    all_faults: bool = False,
    **options: Any,
) -> Suite:
    """Run `qualification`, `monitor`, the scenarios that a file lists, or a service against the standard faults.

    The options apply to each run. `all_faults` adds every other kind of fault to a service's suite.
    """
    planned, interrupts = plan_suite(name_or_file, options, all_faults), Interrupts()
    done: list[Run] = []
    left_out: list[str] = []
    with interrupts.from_signals(), Shared() as shared:
        for plan in planned.members:
            if done and planned.kind == "service" and (reason := why_moot(plan, done[0])):
                left_out.append(reason)
                continue
            try:
                done.append(run_plan(plan, shared, output_dir, None, progress, interrupts))
            except InputError as error:
                if not done and planned.kind != "list":
                    raise  # The subject that every member has is refused, and so is the command.
                unstartable = as_unstartable(plan, str(error))
                done.append(run_plan(unstartable, shared, output_dir, None, progress, interrupts))
            # A service that cannot start once would only make the user wait for the same error again.
            if interrupts.requests or (planned.kind == "service" and done[0].summary.status == "not_started"):
                break
    return Suite(os.fspath(name_or_file), done, len(planned.members) - len(left_out), left_out)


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
