"""Opening, comparing and removing stored runs. Imports nothing heavy."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.views.many import Runs, Suite
from workbench.views.run import Run

if TYPE_CHECKING:
    from workbench.views.comparison import Comparison
    from workbench.views.sweep import Sweep

PathLike = str | os.PathLike[str]


def open(run: Run | PathLike = "latest", *, output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Run:
    """A stored run: its folder, a unique prefix of its name, or `latest`."""
    return run if isinstance(run, Run) else Run(layout.find_run(run, Path(output_dir)))


def open_sweep(sweep: PathLike = "latest", *, output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Sweep:
    """A stored sweep: its folder, or `latest`."""
    from workbench.views.sweep import Sweep

    return Sweep(layout.find_sweep(sweep, Path(output_dir)))


def runs(output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Runs:
    """Every stored run, oldest first."""
    return Runs(map(Run, layout.run_folders(Path(output_dir))))


def compare(
    a: Run | PathLike | None,
    b: Run | PathLike,
    *,
    tolerance: float = 0.2,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
) -> Comparison:
    """Whether two runs are comparable, what differs, and whether `b` is a regression from `a`.

    If `a` is None, it is the stored run before `b`. `tolerance` is the share by which latency and recovery may rise.
    """
    from workbench.explore.compare import compare as find_differences
    from workbench.views.comparison import Comparison

    second = open(b, output_dir=output_dir)
    earlier = (run for run in reversed(runs(output_dir)) if run.folder.name < second.folder.name)
    if (first := next(earlier, None) if a is None else open(a, output_dir=output_dir)) is None:
        raise InputError(f"{output_dir} has no run before {second.folder.name}; name the baseline")
    return Comparison(first, second, find_differences(first, second, tolerance))


def prune(
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    *,
    keep: int | None = None,
    older_than: str | None = None,
    dry_run: bool = False,
) -> list[Path]:
    """Remove the runs that are beyond the newest `keep` and older than `older_than`. Returns their folders."""
    from workbench.explore import pruning

    return pruning.prune(Path(output_dir), keep, older_than, dry_run)


def import_runs(folder: PathLike, *, output_dir: PathLike = DEFAULT_OUTPUT_DIR) -> Suite:
    """Judge a run folder of the npm harness, or a folder of them. They are only read."""
    from workbench import importers

    imported = [Run(path) for path in importers.import_runs(Path(folder), Path(output_dir))]
    for run in imported:
        run.judge(save=True)
    return Suite(os.fspath(folder), imported, len(imported), [])
