"""What shrinking gives back."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import msgspec

from workbench.judge.results import Summary, Verdict
from workbench.scenario.durations import format_duration
from workbench.search.shrinking import Reduction, size_of
from workbench.views.document import Banner, Block, Code, Document, Figure, Heading, Status, Table
from workbench.views.judged import Judged
from workbench.views.junit import Cases, unfinished
from workbench.views.run import Run
from workbench.views.sections import share


@dataclass(frozen=True, repr=False)
class Shrunk(Judged):
    """`run` is the smallest run that fails in the same way, and `file` is its scenario."""

    reduction: Reduction
    run: Run
    file: Path | None

    @property
    def reproduced(self) -> tuple[int, int]:
        """How many of how many runs of the smallest scenario failed."""
        return self.reduction.reproduced

    @property
    def verdict(self) -> Verdict:
        """A replay that passes shows only that the failure is not certain."""
        return self.run.verdict if self.file else "invalid_run"

    def headline(self) -> tuple[str, list[str]]:
        found = self.reduction
        counted = "reproduced {} of {}".format(*found.reproduced)
        if not self.file:
            return found.original.scenario, [f"{found.failure}: {counted}, so there is nothing to shrink"]
        ending = found.stopped_by or "nothing simpler that it tried fails"
        lines = [
            *self.run.reasons,
            f"kept failing: {found.failure}",
            f"the search ended after {found.tries} runs, as {ending}",
        ]
        return f"{found.original.scenario}, shrunk", lines + [counted] * bool(found.smallest.time_scale)

    def document(self) -> Document:
        found = self.reduction
        blocks: list[Block] = [Banner(Status(self.verdict), *self.headline())]
        if self.file:
            before, after = size_of(found.original), size_of(found.smallest)
            rows: list[tuple[object, ...]] = [
                (name, was, now, Figure(share(now, was)) if was else None)
                for name, was, now in zip(("fault windows", "nodes", "events"), before, after, strict=False)
            ]
            rows.append(("duration", *(Figure(format_duration(size[3])) for size in (before, after)), None))
            blocks += [
                Table(("", "before", "after", "left"), rows),
                Heading(str(self.file)),
                Code(self.file.read_text(encoding="utf-8").rstrip()),
                *self.run.sections.counterexamples(excused=False).blocks,
                Heading("To reproduce"),
                Code(shlex.join(["workbench", "run", self.file.as_posix()])),
            ]
        account = {
            "scenario_file": self.file,
            "original": found.original.run_dir,
            "failure": found.failure,
            "tries": found.tries,
            "reproduced": found.reproduced[0],
            "of": found.reproduced[1],
            "stopped_by": found.stopped_by,
        }
        return Document(
            blocks, msgspec.to_builtins(found.smallest) | {"verdict": self.verdict, "shrink": account}
        )

    def summaries(self) -> list[Summary]:
        return [self.run.summary]

    def junit_cases(self) -> list[Cases]:
        return super().junit_cases() + unfinished(None if self.file else self.headline()[1][0])
