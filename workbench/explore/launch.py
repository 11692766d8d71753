"""From a scenario to a judged run's folder."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.engine.interrupts import Interrupts
from workbench.engine.subject import Subject
from workbench.engine.supervisor import Progress, preflight, record_run
from workbench.errors import InputError
from workbench.evidence import layout
from workbench.explore.choosing import subject_of
from workbench.explore.stored_run import StoredRun
from workbench.infra.shared import Shared
from workbench.judge.check import Check, read_checks
from workbench.judge.judging import vet
from workbench.judge.results import Summary
from workbench.scenario.loading import ScenarioSource, load_scenario, remember_literals, scenario_text
from workbench.scenario.model import Scenario
from workbench.scenario.service import plain_node
from workbench.subjects.user_code import IN_MEMORY


@dataclass(frozen=True)
class Plan:
    """A run that has passed preflight."""

    scenario: Scenario
    subject: Subject
    checks: list[Check]
    # The stages or the adapter, where they were passed as objects.
    objects: dict[str, Any]

    @property
    def scenario_as_written(self) -> Scenario:
        """Without the suffix that makes a service's ids differ from run to run."""
        nodes = tuple(map(plain_node, self.scenario.nodes)) if self.scenario.service else self.scenario.nodes
        return self.scenario.model_copy(update={"nodes": nodes})


def plan_run(source: ScenarioSource, options: dict[str, Any]) -> Plan:
    """Raises InputError, having written nothing, if the run must be refused."""
    objects = {
        name: options[name]
        for name in ("pipeline", "adapter")
        if not isinstance(options.get(name), str | Path | None)
    }
    scenario = load_scenario(source, **options | dict.fromkeys(objects, IN_MEMORY))
    scenario = _with_fresh_ids(scenario)
    subject = subject_of(scenario, objects)
    preflight(scenario, subject)
    checks = read_checks(map(Path, scenario.checks))
    vet(checks)
    return Plan(scenario, subject, checks, objects)


def _with_fresh_ids(scenario: Scenario) -> Scenario:
    """A real service may remember the ids of an earlier run, and would rightly skip them."""
    if not scenario.service or list(map(plain_node, scenario.nodes)) != ["input"]:
        return scenario
    return scenario.model_copy(update={"nodes": (f"input-{secrets.token_hex(3)}",)})


def write_scenario(scenario: Scenario, folder: Path) -> str:
    """It names the run's own copies of the checks, so that it can be run again anywhere."""
    kept = (str(folder.resolve() / layout.USER_CHECKS),) if scenario.checks else ()
    text = scenario_text(scenario.model_copy(update={"checks": kept}), folder)
    layout.write_atomically(folder / layout.SCENARIO, text)
    remember_literals(scenario, folder / layout.SCENARIO)
    return text


def launch(
    plan: Plan,
    shared: Shared,
    output_dir: Path,
    run_name: str | None,
    interrupts: Interrupts,
    show: Callable[[Progress], None],
) -> tuple[Path, Summary]:
    """If its effects are to be learned, clean runs come first. One that does not pass is returned in its place."""
    if getattr(plan.subject, "needs_a_lesson", False):
        from workbench.explore.learning import NothingLearned, Teacher, briefed

        def one_by_one(plans: Sequence[Plan]) -> list[Summary]:
            done: list[Summary] = []
            for clean in plans:
                if all(summary.passed for summary in done):
                    done.append(launch(clean, shared, output_dir, None, interrupts, show)[1])
            return done

        try:
            plan = briefed(plan, Teacher(plan.scenario_as_written, one_by_one).teach())
        except NothingLearned as failure:
            return Path(failure.summary.run_dir), failure.summary
    with plan.subject.provisioned(shared):
        return _record_and_judge(plan, output_dir, run_name, interrupts, show)


def _record_and_judge(
    plan: Plan,
    output_dir: Path,
    run_name: str | None,
    interrupts: Interrupts,
    show: Callable[[Progress], None],
) -> tuple[Path, Summary]:
    folder = layout.create_folder(output_dir, run_name or plan.scenario.name)
    write_error = None
    with interrupts.from_signals():
        try:
            StoredRun(folder).keep_checks(plan.checks)
            text = write_scenario(plan.scenario, folder)
            record_run(plan.scenario, text, plan.subject, folder, interrupts, show)
        except InputError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        except OSError as error:
            write_error = f"the evidence could not be written: {error.strerror or error}"
            if not layout.is_run(folder):
                shutil.rmtree(folder, ignore_errors=True)
                raise InputError(f"cannot write to {folder}: {error.strerror or error}") from None
        run = StoredRun(folder)
        earlier = len(interrupts.requests)
        summary = run.judge(is_called_off=lambda: len(interrupts.requests) > earlier)
        if write_error:
            summary.reasons.insert(0, write_error)
        with suppress(OSError):
            run.save(summary)
    return folder, summary
