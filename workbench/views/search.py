"""The search of a service, as users get it back."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.judge.results import Summary, Verdict, worst
from workbench.search.steps.causes import Cause, grouped
from workbench.search.steps.searching import Findings, Outcome
from workbench.views.document import Banner, Block, Bullets, Code, Document, Heading, Paragraph, Status, Table
from workbench.views.junit import Case, Cases, unfinished
from workbench.views.many import Suite
from workbench.views.run import Run
from workbench.views.sections import Sections

_NAMES_SHOWN = 3


@dataclass(frozen=True, repr=False)
class SearchedSuite(Suite):
    """Its runs are one clean run and then each trial. Failures are grouped by their `causes`."""

    findings: Findings
    causes: Sequence[Cause]
    accepted: Mapping[str, str]
    is_a_dry_run: bool

    @classmethod
    def of(
        cls, name: str, findings: Findings, accepted: Mapping[str, str], is_a_dry_run: bool
    ) -> "SearchedSuite":
        order = {trial.name: number for number, trial in enumerate(findings.plan)}
        findings.outcomes.sort(key=lambda one: order.get(one.trial.name, 0) if one.trial else -1)
        runs = [Run(Path(one.summary.run_dir), one.summary) for one in findings.outcomes]
        causes = grouped(((one.summary, one.causes) for one in findings.outcomes), accepted)
        left_out = [f"{what}: {why}" for what, why in findings.left_out]
        return cls(name, runs, len(runs), left_out, findings, causes, accepted, is_a_dry_run)

    @property
    def coverage(self) -> dict[str, Any]:
        return {
            "planned": len(self.findings.plan),
            "witnessed": sum(one.is_witnessed for one in self.findings.outcomes if one.trial),
            "left_out": [{"what": what, "why": why} for what, why in self.findings.left_out],
        }

    @property
    def verdict(self) -> Verdict:
        verdicts = [*map(self._verdict_of, self.findings.outcomes)]
        if self._stale:
            verdicts.append("fail_contract")
        if self.findings.was_interrupted or self.findings.errors or not (self.findings.plan or self.causes):
            verdicts.append("invalid_run")
        return worst(verdicts)

    @property
    def worst(self) -> Run:
        """The smallest trial of the commonest cause, or else the first run with the worst verdict."""
        folders = [cause.run_dir for cause in self.causes[:1]]
        return next((run for run in self.runs if run.summary.run_dir in folders), super().worst)

    def headline(self) -> tuple[str, list[str]]:
        failed = [f"{cause.name}: {cause.message}" for cause in self.causes if not cause.accepted]
        stale = [f"the file accepts {name}, which no trial shows any more; remove it" for name in self._stale]
        unproved = [f"{one.summary.scenario}: {one.summary.reasons[0]}" for one in self._unproved]
        return self.name, [*failed, *stale, *[*self.findings.errors, *unproved][:_NAMES_SHOWN], self._tally]

    def document(self) -> Document:
        data = {
            "verdict": self.verdict,
            "runs": self.summaries(),
            "coverage": self.coverage,
            "causes": self.causes,
        }
        if self.is_a_dry_run and self.findings.plan:
            rows = [
                (trial.does, trial.at, trial.load.get("load", {}).get("messages"))
                for trial in self.findings.plan
            ]
            said = Paragraph(
                f"{self.name} passes with no fault. A search would make these {len(rows)} trials."
            )
            plan = [
                {"name": trial.name, "faults": trial.faults, **trial.load} for trial in self.findings.plan
            ]
            return Document(
                [said, Table(("fault", "where", "messages"), rows), *self._left_out()], data | {"plan": plan}
            )
        blocks: list[Block] = [Banner(Status(self.verdict), self.name, self.headline()[1])]
        for cause in self.causes:
            blocks += self._about(cause)
        return Document([*blocks, *self._trials(), *self._expected(), *self._left_out()], data)

    def junit_cases(self) -> list[Cases]:
        cases = [
            Case(
                one.summary.scenario,
                self._verdict_of(one),
                "; ".join([*one.causes, *one.summary.reasons]),
                one.summary.run_dir,
            )
            for one in self.findings.outcomes
        ]
        cases += [
            Case(f"accept {name}", "fail_contract", "no trial shows this cause any more")
            for name in self._stale
        ]
        cases += [Case(what, "not_applicable", why) for what, why in self.findings.left_out]
        seconds = sum(run.wall_seconds or 0 for run in self.summaries())
        return [
            Cases(self.name, cases, seconds),
            *unfinished(
                "; ".join(["it was interrupted"] * self.findings.was_interrupted + self.findings.errors)
            ),
        ]

    @property
    def _stale(self) -> list[str]:
        shown = {cause.name for cause in self.causes}
        return [
            name
            for name in self.accepted
            if name not in shown and self.findings.is_whole and not self._unproved
        ]

    @property
    def _unproved(self) -> list[Outcome]:
        return [one for one in self.findings.outcomes if one.summary.verdict == "invalid_run"]

    @property
    def _tally(self) -> str:
        trials, coverage = [one for one in self.findings.outcomes if one.trial], self.coverage
        if not coverage["planned"]:
            return "no trial was made"
        failed = sum(bool(one.causes) for one in trials)
        tally = f"{coverage['witnessed']} of {coverage['planned']} trials were witnessed, and {failed or 'none'} failed"
        return tally + "; the search was interrupted" * self.findings.was_interrupted

    def _verdict_of(self, outcome: Outcome) -> Verdict:
        is_accepted = outcome.causes and outcome.causes.keys() <= self.accepted.keys()
        return "pass_with_expected_degradation" if is_accepted else outcome.summary.verdict

    def _about(self, cause: Cause) -> list[Block]:
        trials = "1 trial" if cause.trials == 1 else f"{cause.trials} trials"
        if cause.accepted:
            return [
                Heading(f"{cause.name}, in {trials}, is accepted"),
                Paragraph(f"{cause.message} The file says: {cause.accepted}"),
            ]
        run = next(summary for summary in self.summaries() if summary.run_dir == cause.run_dir)
        commands = [["workbench", "run", cause.scenario]]
        commands += (
            [["workbench", "explain", Path(cause.run_dir).as_posix(), cause.event_id]]
            if cause.event_id
            else []
        )
        return [
            Heading(f"{cause.name}, in {trials}"),
            Bullets(
                [
                    cause.message,
                    f"What to change: {cause.advice}",
                    f"Smallest trial: {cause.trial}. There, {cause.finding}.",
                ]
            ),
            *([Code(_first_lines(run))] if run.output_tail else []),
            Code("\n".join(map(shlex.join, commands))),
        ]

    def _trials(self) -> list[Block]:
        """A row for each place, so that fifty trials fit on a screen."""
        places: dict[str, list[Outcome]] = {}
        for one in self.findings.outcomes:
            places.setdefault(one.trial.at if one.trial else "with no fault", []).append(one)

        def named(outcomes: list[Outcome], *verdicts: Verdict) -> str | None:
            chosen = (one for one in outcomes if self._verdict_of(one) in verdicts)
            return ", ".join(one.trial.does if one.trial else "a clean run" for one in chosen) or None

        rows = [
            (
                place,
                Status(
                    worst(map(self._verdict_of, outcomes)).replace(
                        "pass_with_expected_degradation", "degraded"
                    )
                ),
                named(outcomes, "fail_contract", "invalid_run"),
                named(outcomes, "pass_with_expected_degradation"),
                named(outcomes, "pass"),
            )
            for place, outcomes in places.items()
        ]
        kept = [0, 1, *(column for column in (2, 3, 4) if any(row[column] for row in rows))]
        columns = ("where", "verdict", "did not pass", "degraded by", "passed")
        blocks: list[Block] = [
            Heading("Trials"),
            Table([columns[n] for n in kept], [[row[n] for n in kept] for row in rows]),
        ]
        if 3 in kept:
            blocks.append(
                Paragraph("Degraded: the fault repeated an effect, parked a message or ended a process.")
            )
        if self.findings.why_in_turns and self.findings.plan:
            blocks.append(Paragraph(f"The trials took turns, because {self.findings.why_in_turns}."))
        return blocks

    def _expected(self) -> list[Block]:
        taught = [
            run for run in self.summaries() if run.settings.get("service.effects") in ("learned", "stated")
        ]
        fullest = max(taught, key=lambda run: run.counts["generated"], default=None)
        return [Heading("Expected effects"), *Sections(fullest).expected().blocks] if fullest else []

    def _left_out(self) -> list[Block]:
        by_reason: dict[str, list[str]] = {}
        for what, why in self.findings.left_out:
            by_reason.setdefault(why, []).append(what)
        lines = [f"{_some_of(names)}: {why}" for why, names in by_reason.items()]
        # Those of a check come and go with each trial's faults.
        gaps = {
            gap
            for run in self.summaries()
            for gap in run.not_checked
            if gap.partition(":")[0] not in {check.name for check in run.checks}
        }
        return [Heading("Not checked"), Bullets([*lines, *sorted(gaps)])] if lines or gaps else []


def _first_lines(run: Summary) -> str:
    return "\n".join(line[:160] for line in run.output_tail.splitlines()[:6])


def _some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return "; ".join(names[:_NAMES_SHOWN]) + f"; and {more} more" * (more > 0)
