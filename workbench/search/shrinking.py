"""Reducing a failing run to the fewest faults, nodes and events that fail in the same way."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError, unknown
from workbench.evidence import layout
from workbench.explore.causes import cause_of, violated
from workbench.explore.launch import Plan, launch, plan_run
from workbench.explore.stored_run import StoredRun
from workbench.infra.shared import Shared
from workbench.judge.results import Summary
from workbench.scenario.model import Scenario
from workbench.scenario.validation import Count, Length, Table, validate
from workbench.search.simpler import PASSES, pinned


class _Limits(Table):
    budget_ms: Length
    repeats: Count


@dataclass(frozen=True)
class Reduction:
    failure: str
    original: Summary
    # The smallest run that failed in that way. If none did, the last replay.
    smallest: Summary
    # None if the replay did not fail.
    scenario: Scenario | None
    tries: int
    # How often the smallest scenario failed in that way, and how often it was run.
    reproduced: tuple[int, int]
    # Why the search ended, unless it was that no simpler scenario fails.
    stopped_by: str | None


def size_of(run: Summary) -> tuple[int, int, int, int]:
    """Of two runs, the one with the lower size is the simpler."""
    return (
        len(run.faults),
        int(run.settings.get("nodes", 0)),
        run.counts.get("generated", 0),
        run.duration_ms or 0,
    )


class Shrinker:
    def __init__(
        self, run: StoredRun, options: dict[str, Any], failing: str | None, budget: object, repeats: int
    ) -> None:
        """Raises InputError, having written nothing, if the run cannot be shrunk."""
        flags = {"budget": "--budget", "repeats": "--repeats"}
        self._limits = validate(_Limits, {"budget": budget, "repeats": repeats}, "", flags)
        self._original = run.summary
        self._failure = _failure_to_keep(run.summary, failing)
        self._plan = plan_run(run.folder / layout.SCENARIO, options)
        self.objects = self._plan.objects
        self._repeats = self._limits.repeats if self._plan.scenario.time_scale else 1
        self._tried: set[str] = set()
        self._tries = 0
        self._deadline_s = math.inf

    def shrink(
        self, output_dir: Path, interrupts: Interrupts, show: Callable[[float, str], None]
    ) -> Reduction:
        self._output_dir, self._interrupts, self._show = output_dir, interrupts, show
        self._scenario, self._best = self._plan.scenario_as_written, self._original
        with interrupts.from_signals(), Shared() as self._shared:
            replay = self._run_until_it_fails(self._scenario, keep_last=True)
            assert replay, "the last replay is kept"
            self._best = replay
            if not self._is_the_failure(replay):
                return Reduction(
                    self._failure, self._original, replay, None, self._tries, (0, self._tries), None
                )
            self._deadline_s = monotonic() + self._limits.budget_ms / 1_000
            self._search()
            stopped_by = self._why_stop()
            self._deadline_s = math.inf
            reproduced = self._count_reproductions()
        scenario = self._scenario
        if scenario.checks:  # The run that they were read from may be pruned before this one.
            scenario = scenario.model_copy(
                update={"checks": (str(Path(self._best.run_dir, layout.USER_CHECKS).resolve()),)}
            )
        return Reduction(
            self._failure, self._original, self._best, scenario, self._tries, reproduced, stopped_by
        )

    def _search(self) -> None:
        # The description may speak of faults that are about to go.
        self._scenario, before = pinned(self._scenario).model_copy(update={"description": ""}), None
        while before != size_of(self._best) and not self._why_stop():
            before = size_of(self._best)
            for simpler in PASSES:
                while any(map(self._improves, simpler(self._scenario, self._best))):
                    pass

    def _improves(self, scenario: Scenario) -> bool:
        if self._why_stop() or (text := str(scenario.to_table())) in self._tried:
            return False
        self._tried.add(text)
        try:
            run = self._run_until_it_fails(scenario)
        except InputError:  # A step may leave a scenario that preflight refuses.
            return False
        # With too little load to prove the rest, the scenario could not pass once the bug is mended.
        if run and size_of(run) < size_of(self._best) and _unproved(run) <= _unproved(self._best):
            _discard(self._best)
            self._scenario, self._best = scenario, run
            return True
        _discard(run)
        return False

    def _run_until_it_fails(self, scenario: Scenario, keep_last: bool = False) -> Summary | None:
        for left in reversed(range(self._repeats)):
            run = self._run(plan_run(scenario, self.objects))
            is_last = not left or bool(self._why_stop())
            if self._is_the_failure(run) or (is_last and keep_last):
                return run
            _discard(run)
            if is_last:
                break
        return None

    def _count_reproductions(self) -> tuple[int, int]:
        """On the wall clock, from fresh runs: the one that the search kept was chosen for failing."""
        outcomes = []
        for _ in range(self._repeats if self._scenario.time_scale and not self._interrupts.requests else 0):
            _discard(run := self._run(plan_run(self._scenario, self.objects)))
            if self._interrupts.requests:
                break
            outcomes.append(self._is_the_failure(run))
        return (sum(outcomes), len(outcomes)) if outcomes else (1, 1)

    def _run(self, plan: Plan) -> Summary:
        self._tries += 1
        own = Interrupts(self._interrupts)

        def watch(_progress: object) -> None:
            faults, nodes, events, _ = size_of(self._best)
            spent = 1 - (self._deadline_s - monotonic()) * 1_000 / self._limits.budget_ms
            self._show(
                max(0, spent), f"try {self._tries}; so far faults {faults}, nodes {nodes}, events {events:,}"
            )
            if (cause := self._why_stop()) and not own.requests:
                own.request(cause)

        return launch(plan, self._shared, self._output_dir, f"shrunk-{plan.scenario.name}", own, watch)[1]

    def _is_the_failure(self, run: Summary) -> bool:
        return self._failure in (violated(run) if run.verdict == "fail_contract" else [cause_of(run)])

    def _why_stop(self) -> str | None:
        if self._interrupts.requests:
            return f"it was interrupted by {self._interrupts.requests[0]}"
        return "the budget ran out" if monotonic() > self._deadline_s else None


def _unproved(run: Summary) -> set[str]:
    return {check.name for check in run.checks if check.status == "unknown" and run.status == "completed"}


def _discard(run: Summary | None) -> None:
    if run:
        shutil.rmtree(run.run_dir, ignore_errors=True)


def _failure_to_keep(run: Summary, failing: str | None) -> str:
    if run.is_imported:
        raise InputError(
            "an imported run has no seed to replay; sweep its scenario.toml, and shrink what that finds"
        )
    if run.verdict == "fail_contract":
        if failing and failing not in violated(run):
            raise unknown("violated check", failing, violated(run))
        return failing or violated(run)[0]
    if run.status != "crashed":
        raise InputError(
            f"there is no failure to shrink: {run.run_dir} is {run.verdict}, as {run.reasons[0]}"
        )
    return str(cause_of(run))
