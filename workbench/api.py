"""The functions behind `import workbench as wb`. The command calls the same ones."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.evidence.layout import DEFAULT_OUTPUT_DIR, find_run, run_folders
from workbench.explore.compare import compare as find_differences
from workbench.views.document import Document
from workbench.views.listings import comparison
from workbench.views.run import Run, Runs, Suite

if TYPE_CHECKING:
    from workbench.engine.interrupts import Interrupts
    from workbench.engine.subject import Shared
    from workbench.explore.launch import Plan
    from workbench.scenario.loading import ScenarioSource

PathLike = str | os.PathLike[str]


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
    from workbench.engine.interrupts import Interrupts
    from workbench.engine.subject import Shared
    from workbench.explore.launch import plan_run

    with Shared() as shared:
        return _launch(plan_run(scenario, options), shared, output_dir, run_name, progress, Interrupts())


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
    from workbench.engine.interrupts import Interrupts
    from workbench.engine.subject import Shared
    from workbench.explore.suites import plan_suite, why_moot

    plans, interrupts = plan_suite(name_or_file, options, all_faults), Interrupts()
    done: list[Run] = []
    left_out: list[str] = []
    with interrupts.from_signals(), Shared() as shared:
        for plan in plans:
            if done and done[0].summary.scenario == "no-fault" and (reason := why_moot(plan, done[0])):
                left_out.append(reason)
                continue
            done.append(_launch(plan, shared, output_dir, None, progress, interrupts))
            # A service that cannot start once would only make the user wait for the same error again.
            if interrupts.requests or (plan.scenario.service and done[0].summary.status == "not_started"):
                break
    return Suite(os.fspath(name_or_file), done, len(plans) - len(left_out), left_out)


def open(run: PathLike = "latest", *, output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Run:
    """A stored run: its folder, a unique prefix of its name, or `latest`."""
    return Run(find_run(run, Path(output_dir)))


def runs(output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Runs:
    """Every stored run, oldest first."""
    return Runs(map(Run, run_folders(Path(output_dir))))


def compare(a: Run | PathLike, b: Run | PathLike, *, output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Document:
    """What differs between two runs, in set-up and in results."""
    first, second = (side if isinstance(side, Run) else open(side, output_dir=output_dir) for side in (a, b))
    return comparison(find_differences(first, second))


def _launch(
    plan: Plan, shared: Shared, output_dir: PathLike, name: str | None, progress: bool, interrupts: Interrupts
) -> Run:
    from workbench.explore.launch import launch
    from workbench.views.progress import progress_bar

    with plan.subject.provisioned(shared), progress_bar(plan.scenario.name, progress) as show:
        return Run(*launch(plan, Path(output_dir), name, interrupts, show))
