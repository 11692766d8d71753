"""Handing a sweep's runs to workers, and storing each result as it comes."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError
from workbench.evidence import layout
from workbench.search.sweeps.jobs import Job, JobResult, keep, perform
from workbench.search.sweeps.store import Result, SweepFolder, SweepPlan
from workbench.search.sweeps.trials import Trial, Trials
from workbench.search.sweeps.workers import LocalWorkers, core_count, dask_workers

_TRIES = 3
_IN_FLIGHT_ELSEWHERE = 512


@dataclass(frozen=True)
class Conduct:
    """How a sweep is run. None of it changes a result."""

    workers: int | None
    executor: Executor | None
    scheduler: str | None
    resume: bool
    fail_fast: bool
    keep_all: bool


def run_sweep(
    trials: Trials,
    conduct: Conduct,
    output_dir: Path,
    interrupts: Interrupts,
    show: Callable[[float, str], None],
) -> tuple[Path, list[str]]:
    """The sweep's folder, and notes on how it went."""
    name = trials.cells[0].scenario.name
    plan = SweepPlan(
        name, trials.fingerprint, trials.seeds, [c.parameters for c in trials.cells], trials.random_faults
    )
    with interrupts.from_signals(), ExitStack() as stack:
        executor, width = _choose_workers(trials, conduct, stack)
        earlier = SweepFolder.newest(output_dir, plan.fingerprint) if conduct.resume else None
        store = earlier or SweepFolder(layout.create_folder(output_dir, f"sweep-{name}"))
        with _working_in(store.folder) as scratch:
            # A stored failure must not drop out of the sweep because other seeds are asked for.
            plan.seeds = trials.seeds = list(dict.fromkeys([*store.seeds_run(), *trials.seeds]))
            store.write_plan(plan)
            sweeper = _Sweeper(
                store, plan, conduct, executor, scratch if isinstance(executor, LocalWorkers) else None
            )
            if conduct.resume:
                sweeper.notes.append(
                    f"resumed with {len(sweeper.done):,} runs done"
                    if earlier
                    else "no earlier sweep has this scenario and this code, so nothing was resumed"
                )
            try:
                sweeper.run(trials.without(set(sweeper.done)), width, interrupts, show)
            finally:
                stack.close()
    if sweeper.refusal and not sweeper.done and not earlier:
        shutil.rmtree(store.folder, ignore_errors=True)
        raise sweeper.refusal
    return store.folder, sweeper.notes


def _choose_workers(trials: Trials, conduct: Conduct, stack: ExitStack) -> tuple[Executor, int]:
    """And how many runs to have in flight."""
    if sum(choice is not None for choice in (conduct.workers, conduct.executor, conduct.scheduler)) > 1:
        raise InputError("give one of workers, an executor and a scheduler")
    if conduct.executor:
        return conduct.executor, _IN_FLIGHT_ELSEWHERE
    if conduct.scheduler:
        return stack.enter_context(dask_workers(conduct.scheduler)), _IN_FLIGHT_ELSEWHERE
    if conduct.workers is not None and not 1 <= conduct.workers <= 1_024:
        raise InputError(f"--workers must be 1 to 1,024, not {conduct.workers}")
    # On the wall clock, runs side by side would take each other's time.
    count = conduct.workers or (1 if any(cell.scenario.time_scale for cell in trials.cells) else core_count())
    return stack.enter_context(LocalWorkers(count)), 2 * count


@contextmanager
def _working_in(folder: Path) -> Iterator[Path]:
    scratch = folder.absolute() / ".scratch"
    try:
        with FileLock(folder / layout.LOCK, timeout=1):
            try:
                scratch.mkdir(exist_ok=True)
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise InputError(f"the sweep in {folder} is still running") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


class _Sweeper:
    def __init__(
        self, store: SweepFolder, plan: SweepPlan, conduct: Conduct, executor: Executor, scratch: Path | None
    ) -> None:
        self._store, self._plan, self._conduct = store, plan, conduct
        self._executor, self._scratch = executor, scratch
        self._in_flight: dict[Future[JobResult], tuple[Trial, int]] = {}
        results = store.results(plan)
        self.done = {(result.seed, result.cell) for result in results}
        self._failed = sum(not result.summary.passed for result in results)
        self._is_over = False
        self.notes: list[str] = []
        self.refusal: InputError | None = None

    def run(
        self, trials: Iterator[Trial], width: int, interrupts: Interrupts, show: Callable[[float, str], None]
    ) -> None:
        planned = len(self._plan.seeds) * len(self._plan.cells)
        try:
            while not self._is_over:
                for trial in islice(trials, width - len(self._in_flight)):
                    self._submit(trial, 1)
                if not self._in_flight:
                    return
                ended = wait(self._in_flight, 0.1, FIRST_COMPLETED).done
                if interrupts.requests:
                    self.notes.append(f"interrupted by {interrupts.requests[0]}; --resume goes on from here")
                    return
                for future in ended:
                    self._collect(future)
                text = f"{self._plan.name}: {len(self.done):,} of {planned:,} runs, {self._failed:,} did not pass"
                show(len(self.done) / planned, text)
        except InputError as error:
            self.refusal = error
            self.notes.append(f"a run was refused: {error}")
        except (BrokenExecutor, OSError) as error:
            self.notes.append(f"it could not go on ({error}); --resume goes on from here")
        finally:
            for future in self._in_flight:
                future.cancel()

    def _submit(self, trial: Trial, tries: int) -> None:
        job = Job(trial.scenario, trial.cell.code, self._conduct.keep_all, self._scratch)
        self._in_flight[self._executor.submit(perform, job)] = trial, tries

    def _collect(self, future: Future[JobResult]) -> None:
        trial, tries = self._in_flight.pop(future)
        try:
            outcome = future.result()
            problem = "its worker was told to stop" if outcome.summary.status == "interrupted" else None
        except InputError:
            raise
        except Exception as error:  # Each executor has its own way to say that a worker is gone.
            problem = str(error) or type(error).__name__
        if not problem:
            self._keep(trial, outcome)
        elif tries < _TRIES:
            self._submit(trial, tries + 1)
        else:
            label = ", ".join([f"seed {trial.scenario.seed}", *map("=".join, trial.cell.parameters.items())])
            self.notes.append(f"{label} gave no result in {_TRIES} tries: {problem}")

    def _keep(self, trial: Trial, outcome: JobResult) -> None:
        summary, seed = outcome.summary, trial.scenario.seed
        summary.run_dir = ""
        if outcome.files:
            keep(outcome, trial.scenario, self._store.folder, f"seed-{seed}-{trial.scenario.name}")
        else:
            for check in summary.checks:  # Without evidence, an excused event cannot be looked into.
                check.examples, check.findings = [], []
        self._store.add(Result(seed, trial.cell_number, summary))
        self.done.add((seed, trial.cell_number))
        self._failed += not summary.passed
        if self._conduct.fail_fast and summary.verdict == "fail_contract":
            self._is_over = True
