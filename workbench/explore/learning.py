"""The clean runs that a system's effects are learned from."""

from collections.abc import Callable, Sequence
from typing import Any

from workbench.explore.launch import Plan, plan_run
from workbench.judge.results import Summary
from workbench.parts.expectations import Briefing, CleanRun, learn
from workbench.parts.samples import Samples
from workbench.scenario.model import Scenario
from workbench.scenario.workload import Workload
from workbench.subjects.system.subject import SystemSubject

# Runs each of the plans, and gives their summaries.
Conduct = Callable[[Sequence[Plan]], list[Summary]]


class NothingLearned(Exception):
    """A clean run did not pass, so it stands for the run that was asked for."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary


def briefed(plan: Plan, briefing: Briefing) -> Plan:
    assert isinstance(plan.subject, SystemSubject)
    plan.subject.briefing = briefing
    return plan


def varied(scenario: Scenario, name: str, **keys: Any) -> Plan:
    """The same system, with another load or other faults, and no drill."""
    plain = scenario.model_copy(update={"load": None, "faults": (), "drill": None})
    return plan_run(plain, {"name": name, **keys})


class Teacher:
    """Every other clean run has the inputs backwards, so that what depends on their order is seen to vary."""

    def __init__(self, scenario: Scenario, conduct: Conduct) -> None:
        self._scenario, self._conduct = scenario, conduct
        self._messages = (
            scenario.load.messages
            if scenario.load
            else sum(len(chunk.events) for chunk in Workload(scenario, []))
        )
        self._clean_runs: list[CleanRun] = []
        self._consumed: frozenset[tuple[str, str]] = frozenset()
        self.summaries: list[Summary] = []

    def teach(self, count: int = 2) -> Briefing:
        """From so many more clean runs. Raises NothingLearned, or InputError if they disagree."""
        assert self._scenario.service
        runs = self._run(count)
        if any(run.was_misled for run in runs):  # This time, the slow starter is waited for.
            runs = self._run(count)
        self._clean_runs += runs
        samples = Samples(self._scenario.service)
        alike = [n for n in range(1, self._messages + 1) if samples.is_like_the_canary(n)]
        return Briefing(learn(self._clean_runs, self._scenario.service.ignore, alike), self._consumed)

    def _run(self, count: int) -> list[CleanRun]:
        runs = [CleanRun() for _ in range(count)]
        plans = [
            briefed(
                varied(
                    self._scenario,
                    "clean",
                    load={"messages": max(self._messages, 1), "at_once": 1, "reversed": bool(number % 2)},
                ),
                Briefing(None, self._consumed, run),
            )
            for number, run in enumerate(runs, len(self._clean_runs))
        ]
        self.summaries += (summaries := self._conduct(plans))
        self._consumed = max((frozenset(run.consumed) for run in runs), key=len)
        for summary, run in zip(summaries, runs, strict=False):
            if not (summary.passed or (run.was_misled and len(self.summaries) <= count)):
                raise NothingLearned(summary)
        return runs
