"""One run of a sweep, on a worker. All that it needs comes in the job, and all that it makes goes back."""

import tempfile
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.engine.interrupts import Interrupts
from workbench.evidence import layout
from workbench.explore.launch import launch, plan_run, write_scenario
from workbench.explore.stored_run import StoredRun
from workbench.infra.shared import Shared
from workbench.judge.results import Summary
from workbench.scenario.model import Scenario
from workbench.search.sweeps.code import Code

if TYPE_CHECKING:
    from workbench.parts.expectations import Briefing

# Users' modules are swapped in and out of the process, and a run keeps one core busy anyway.
_ONE_AT_A_TIME = threading.Lock()
# A worker that the sweep owns keeps its broker from run to run. The reaper ends it with the worker.
_KEPT = Shared()


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    code: Code
    keeps_passes: bool
    # Given only to the sweep's own workers. The sweep empties it, however they end.
    scratch: Path | None
    # What a search has learned from its clean runs.
    briefing: "Briefing | None" = None


@dataclass(frozen=True)
class JobResult:
    summary: Summary
    files: dict[str, bytes]


def perform(job: Job) -> JobResult:
    with (
        _ONE_AT_A_TIME,
        tempfile.TemporaryDirectory(prefix="workbench-", dir=job.scratch) as scratch,
        job.code.unpacked(job.scenario, Path(scratch)) as (scenario, objects),
        nullcontext(_KEPT) if job.scratch else Shared() as shared,
    ):
        plan = plan_run(scenario, objects)
        if job.briefing:
            from workbench.explore.learning import briefed

            plan = briefed(plan, job.briefing)
        folder, summary = launch(plan, shared, Path(scratch), None, Interrupts(), lambda _: None)
        kept = filter(Path.is_file, folder.rglob("*")) if job.keeps_passes or not summary.passed else ()
        return JobResult(summary, {path.relative_to(folder).as_posix(): path.read_bytes() for path in kept})


def keep(result: JobResult, scenario: Scenario, output_dir: Path, name: str) -> Summary:
    """Makes a run's folder of what a worker has sent back."""
    folder = layout.create_folder(output_dir, name)
    # The evidence comes last, because it is what makes the folder a run.
    for file in sorted(result.files, key=lambda file: file in (layout.EVIDENCE, layout.JOURNAL)):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        layout.write_atomically(folder / file, result.files[file])
    write_scenario(scenario, folder)
    result.summary.run_dir = str(folder)
    StoredRun(folder).save(result.summary)
    return result.summary
