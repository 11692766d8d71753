"""One search, from its clean runs to its causes."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError, unknown
from workbench.explore.launch import Plan
from workbench.explore.learning import NothingLearned, Teacher, briefed, varied
from workbench.explore.stored_run import StoredRun
from workbench.infra.shared import Shared
from workbench.judge.results import Summary
from workbench.parts.expectations import Briefing, CleanRun
from workbench.scenario.faults import fault_kinds
from workbench.search.steps.causes import causes_in
from workbench.search.steps.isolation import Footprint, shared_by_its_file
from workbench.search.steps.lanes import Lanes
from workbench.search.steps.planning import Planner
from workbench.search.steps.trials import Keys, Site, Trial, sites_of

_MESSAGES = 8
_TRIES = 3
# Where trials take turns, so many failures of one kind of fault are enough.
_VARIANTS = 2
_MORE_CLEAN_RUNS = 4
_MAX_FOLLOW_UPS = 24
_TICK_S, _LOOK_EVERY_S = 0.05, 0.15
# After these, an application may do what it does not do in a clean run.
_BRING_OUT_STEPS = ("nack_publish", "http_error", "http_timeout", "database_error", "lose_reply", "poison")


@dataclass(frozen=True)
class Choices:
    """What the user asks of a search."""

    all_faults: bool = False
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    fail_fast: bool = False
    dry_run: bool = False
    executor: Executor | None = None
    # A load by the clock, for the trials of the whole run.
    timed_load: Keys | None = None


@dataclass
class Outcome:
    """Of one trial. A clean run has none."""

    trial: Trial | None
    summary: Summary
    causes: dict[str, str] = field(default_factory=dict)

    @property
    def is_witnessed(self) -> bool:
        """One that fails has shown what it was for, even if its later faults never came."""
        faults = [fault["witnessed"] for fault in self.summary.faults]
        return self.summary.status == "completed" and (all(faults) or (bool(self.causes) and any(faults)))


@dataclass
class Findings:
    outcomes: list[Outcome] = field(default_factory=list)
    plan: list[Trial] = field(default_factory=list)
    # What was not tried, and why.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    # What went wrong outside any run, once trials had begun.
    errors: list[str] = field(default_factory=list)
    why_in_turns: str | None = None
    # Whether every trial that could show a cause had its chance.
    is_whole: bool = True
    was_interrupted: bool = False


class Search:
    def __init__(
        self,
        plan: Plan,
        choices: Choices,
        shared: Shared,
        folder: Path,
        interrupts: Interrupts,
        draw: Callable[[float, str], None],
    ) -> None:
        self._plan, self._scenario, self._choices = plan, plan.scenario_as_written, choices
        assert self._scenario.service
        self._folder, self._interrupts, self._draw = folder, interrupts, draw
        self._lanes = Lanes(shared, folder, interrupts, choices.executor)
        self._messages = max(_MESSAGES, 2 * len(self._scenario.service.input.samples))
        self._briefing, self._teacher = Briefing(), None
        if getattr(plan.subject, "needs_a_lesson", False):
            self._teacher = Teacher(self._clean("clean").scenario_as_written, self._run_clean)
        self._found = Findings(why_in_turns=shared_by_its_file(self._scenario))
        self._is_isolated: bool | None = False if self._found.why_in_turns else None
        self._waiting: deque[Trial] = deque()
        self._tries, self._failures = Counter[str](), Counter[str]()
        self._follow_ups = 0

    def run(self) -> Findings:
        """Raises InputError if the system cannot be set up at all, or its clean runs disagree."""
        with closing(self._lanes):
            return self._search()

    def _search(self) -> Findings:
        found = self._found
        self._lanes.width = 1 if found.why_in_turns else 2
        if not (sites := self._learn_its_steps()) and not all(one.summary.passed for one in found.outcomes):
            found.left_out.append(("every trial", "the service does not pass with no fault"))
            found.is_whole = False
        else:
            self._planner = Planner(
                self._scenario, sites, self._messages, bool(self._teacher), self._choices.all_faults
            )
            self._planner.timed_load = self._choices.timed_load
            self._add(trials := self._planner.trials())
            self._require_matches(trials)
            if not self._choices.dry_run:
                self._conduct()
                self._doubt_the_lesson()
        found.was_interrupted = bool(self._interrupts.requests)
        found.is_whole &= not (found.was_interrupted or found.errors or self._choices.dry_run)
        return found

    def _clean(self, name: str) -> Plan:
        return varied(self._scenario, name, load={"messages": self._messages})

    def _learn_its_steps(self) -> list[Site]:
        """Those that two clean runs have in common. There are none if one does not pass."""
        try:
            if self._teacher:
                self._briefing = self._teacher.teach()
                summaries = self._teacher.summaries[-2:]
                # Messages that overlap are the first trial.
                self._add(
                    [
                        Trial(
                            "with no fault",
                            "overlapping messages",
                            [],
                            {"load": {"messages": self._messages}},
                        )
                    ]
                )
            else:
                summaries = self._run_clean([self._clean("no-fault"), self._clean("no-fault twin")])
        except NothingLearned as failure:
            summaries = [failure.summary]
        failed = [summary for summary in summaries if not summary.passed]
        self._found.outcomes += [self._outcome(None, summary) for summary in (failed or summaries)[:1]]
        if failed:
            self._waiting.clear()
            self._found.plan.clear()
            return []
        first, *others = (sites_of(StoredRun(Path(summary.run_dir))) for summary in summaries)
        common = [site for site in first if all(site in sites for sites in others)]
        self._found.left_out += [
            (f"{site.part}'s {site.step} {site.words:.60}", "only one of the clean runs took this step")
            for site in dict.fromkeys(site for sites in (first, *others) for site in sites)
            if site not in common
        ]
        return common

    def _run_clean(self, plans: Sequence[Plan]) -> list[Summary]:
        """The first two go at once, which shows whether any may."""
        if self._is_isolated is None:
            footprint = Footprint(self._scenario, self._folder.parent)
            summaries = self._wait_for(
                [self._lanes.start(plan, is_here=True) for plan in plans], footprint.look
            )
            started = [StoredRun(Path(one.run_dir)) for one in summaries if one.status != "not_started"]
            reason = footprint.what_is_shared(started)
            has_clashed = (
                bool(started) and not all(one.passed for one in summaries) and not self._interrupts.requests
            )
            self._is_isolated = not (reason or has_clashed)
            if self._is_isolated:
                self._lanes.size_for(footprint.memory_bytes)
                return summaries
            self._lanes.width, self._found.why_in_turns = (
                1,
                reason or "two clean runs at once did not both pass",
            )
            if not (has_clashed or self._teacher):
                return summaries
            plans = [self._again(plan) for plan in plans]
        elif self._is_isolated:
            return self._wait_for([self._lanes.start(plan, is_here=True) for plan in plans])
        done: list[Summary] = []
        for plan in plans if self._teacher else plans[:1]:
            if all(summary.passed for summary in done):
                done += self._wait_for([self._lanes.start(plan, is_here=True)])
        return done

    def _again(self, plan: Plan) -> Plan:
        briefing: Briefing = getattr(plan.subject, "briefing")  # noqa: B009
        if clean_run := briefing.clean_run:
            vars(clean_run).update(vars(CleanRun()))
        assert plan.scenario.load
        return briefed(
            varied(self._scenario, plan.scenario.name, load=plan.scenario.load.to_table()), briefing
        )

    def _wait_for(
        self, runs: list[Future[Summary]], look: Callable[[], None] = lambda: None
    ) -> list[Summary]:
        while wait(runs, _LOOK_EVERY_S).not_done:
            look()
            self._draw(0, "stopping" if self._interrupts.requests else "clean runs, to learn the steps")
        return [run.result() for run in runs]

    def _add(self, trials: Sequence[Trial]) -> None:
        choices, found = self._choices, self._found
        for trial in trials:
            # Most such kinds are for other systems than this, and are not worth a word.
            if reason := next(filter(None, map(self._plan.subject.why_unsupported, trial.kinds)), None):
                if "your broker" in reason:
                    found.left_out.append((trial.name, reason))
            elif _is_named(trial, choices.skip) or (choices.only and not _is_named(trial, choices.only)):
                found.left_out.append((trial.name, "--skip" if _is_named(trial, choices.skip) else "--only"))
                found.is_whole = False
            elif all(trial.name != other.name for other in found.plan):
                found.plan.append(trial)
                self._waiting.append(trial)

    def _require_matches(self, trials: Sequence[Trial]) -> None:
        for pattern in self._choices.only:
            if not any(_is_named(trial, [pattern]) for trial in (*self._found.plan, *trials)):
                raise unknown(
                    "trial or fault of this search", pattern, {kind for one in trials for kind in one.kinds}
                )
        if self._choices.only and not self._found.plan:
            raise InputError("--only and --skip leave no trial to run")

    def _conduct(self) -> None:
        running: dict[Future[Summary], Trial] = {}
        while running or self._waiting:
            if self._is_called_off():
                self._leave_out(
                    list(self._waiting), "interrupted" if self._interrupts.requests else "--fail-fast"
                )
            for needs_its_own in (True, False):
                waiting = (one for one in self._waiting if one.needs_its_own_server == needs_its_own)
                # In turns, the slow ones come last.
                is_next = (
                    self._lanes.width > 1
                    or not needs_its_own
                    or all(one.needs_its_own_server for one in self._waiting)
                )
                if is_next and (trial := next(waiting, None)) and self._lanes.has_room(needs_its_own):
                    self._waiting.remove(trial)
                    plan = varied(self._scenario, trial.name[:200], faults=list(trial.faults), **trial.load)
                    running[self._lanes.start(briefed(plan, self._briefing), needs_its_own)] = trial
            for done in wait(running, _TICK_S, FIRST_COMPLETED).done:
                trial = running.pop(done)
                try:
                    self._take(trial, done.result())
                except InputError as error:
                    self._found.errors.append(f"{trial.name} could not be set up: {error}")
            self._show_progress()

    def _is_called_off(self) -> bool:
        accepted = self._scenario.contract.accept or {}
        has_failed = any(name not in accepted for one in self._found.outcomes for name in one.causes)
        return bool(self._interrupts.requests) or (self._choices.fail_fast and has_failed)

    def _take(self, trial: Trial, summary: Summary) -> None:
        found, outcome = self._found, self._outcome(trial, summary)
        self._tries[trial.name] += 1
        if summary.status == "interrupted":
            self._leave_out([trial], "interrupted")
        elif (
            summary.verdict == "invalid_run"
            and summary.status != "too_slow"
            and self._tries[trial.name] < _TRIES
        ):
            self._waiting.append(trial)
        elif summary.verdict == "invalid_run" and trial.may_miss and not outcome.is_witnessed:
            found.plan.remove(trial)
            found.left_out.append((trial.name, f"its step did not come again in {_TRIES} tries"))
        else:
            found.outcomes.append(outcome)
            if outcome.causes:
                self._spare_its_variants(trial)
            elif summary.passed and trial.kinds and trial.kinds[0] in _BRING_OUT_STEPS:
                more = self._planner.follow_ups(trial, sites_of(StoredRun(Path(summary.run_dir))))
                room = len(more) if self._choices.all_faults else max(0, _MAX_FOLLOW_UPS - self._follow_ups)
                self._follow_ups += len(more)
                self._add(more[:room])
                found.left_out += [(one.name, "only --all has so many second faults") for one in more[room:]]

    def _outcome(self, trial: Trial | None, summary: Summary) -> Outcome:
        return Outcome(trial, summary, causes_in(summary) if summary.verdict == "fail_contract" else {})

    def _spare_its_variants(self, trial: Trial) -> None:
        """Each failure waits out `recover_within`, which is too long to do one after another."""
        family = _family(trial)
        self._failures[family] += 1
        takes_turns = self._lanes.width == 1 or trial.needs_its_own_server
        if (
            takes_turns
            and not self._choices.executor
            and self._failures[family] >= (1 if trial.needs_its_own_server else _VARIANTS)
        ):
            variants = [one for one in self._waiting if _family(one) == family]
            self._leave_out(variants, f"trials take turns, and {trial.name} has already failed")

    def _leave_out(self, trials: Sequence[Trial], why: str) -> None:
        for trial in trials:
            if trial in self._waiting:
                self._waiting.remove(trial)
            self._found.plan.remove(trial)
            self._found.left_out.append((trial.name, why))
            self._found.is_whole = False

    def _doubt_the_lesson(self) -> None:
        """A field may vary by chance, and two clean runs may have missed that. More of them settle it."""
        found = self._found
        doubtful = [one for one in found.outcomes if one.trial and "effects_match" in one.causes]
        if doubtful and self._teacher and self._briefing.lesson and not self._interrupts.requests:
            varying = self._briefing.lesson.varying
            try:
                self._briefing = self._teacher.teach(_MORE_CLEAN_RUNS)
            except NothingLearned as failure:
                found.outcomes.append(self._outcome(None, failure.summary))
            except InputError as error:  # The lesson was luck, so what rests on it shows nothing.
                found.outcomes = [one for one in found.outcomes if one not in doubtful]
                found.errors.append(str(error))
            if self._briefing.lesson and self._briefing.lesson.varying != varying:
                found.outcomes = [one for one in found.outcomes if one not in doubtful]
                self._waiting += [one.trial for one in doubtful if one.trial]
                self._conduct()

    def _show_progress(self) -> None:
        found = self._found
        done, causes = (
            sum(bool(one.trial) for one in found.outcomes),
            sorted({name for one in found.outcomes for name in one.causes}),
        )
        text = f"{done} of {len(found.plan)} trials" + f"; causes so far: {', '.join(causes)}" * bool(causes)
        self._draw(
            done / max(len(found.plan), 1), f"stopping after {text}" if self._interrupts.requests else text
        )


def _family(trial: Trial) -> str:
    kind = trial.kinds[-1] if trial.kinds else ""
    return {
        "broker_kill": "broker_restart",
        "refuse": "reset",
        "half_open": "reset",
        "service_stop": "service_kill",
    }.get(kind, kind)


def _is_named(trial: Trial, patterns: Sequence[str]) -> bool:
    """By the kind of one of its faults, or by a part of its name."""
    return any(
        pattern in trial.kinds
        if pattern in fault_kinds()
        else fnmatchcase(trial.name.lower(), f"*{pattern.lower()}*")
        for pattern in patterns
    )
