"""Which jobs run tests, on which triggers, and whether their failure can block a merge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.auditing.expressions import Value
from workbench.auditing.following import Follower, within
from workbench.auditing.repository import Repository, listed, table
from workbench.auditing.shell import STARTS_WITH_ERREXIT, Command, commands, only_builds, selection
from workbench.auditing.text import brief
from workbench.auditing.workflows import (
    Occasion,
    only_when_labelled,
    precedes_a_merge,
    read_workflows,
    triggers,
)
from workbench.judge.findings import Found

# What a trigger makes of a job, from strongest to weakest.
CELLS = BLOCKS, UNSURE, RUNS, LABEL, NEVER = "blocks", "cannot tell", "runs", "by label", ""
_MAX_CALL_DEPTH, _MAX_CALLS = 10, 10_000
_AFTER_A_FAILURE = re.compile(r"(?:\$\{\{)?\s*failure\(\)[^|]*")
_HANDS_ON = re.compile(r"GITHUB_(?:ENV|OUTPUT)")


class Weakness(NamedTuple):
    cell: str
    why: str
    path: str
    line: int | None


@dataclass
class Job:
    path: str
    name: str
    line: int | None
    cells: dict[str, str] = field(default_factory=dict)
    # For each test command, what weakens it on each trigger that comes before a merge.
    tests: dict[Command, list[list[Weakness]]] = field(default_factory=dict)


def _line(mapping: object, key: str) -> int | None:
    line: int | None = getattr(mapping, "lines", {}).get(key)
    return line


def _cell(weaknesses: list[Weakness]) -> str:
    return max((weakness.cell for weakness in weaknesses), key=CELLS.index, default=BLOCKS)


def _weaknesses(at: Occasion, job: str, path: str, part: dict[str, Any], runs: Value) -> Iterator[Weakness]:
    """Of a job or a step."""
    key = "if" if "if" in part and not at.condition(job, part["if"]).truth else "needs"
    guard = f"{key}: {brief(' '.join(map(str, listed(part.get(key)))))}"
    if not runs.truth:
        cell, why = (
            (LABEL, "is gated by a label")
            if runs.by_label
            else (UNSURE, "may not run")
            if runs.truth is None
            else (NEVER, "does not run before a merge")
        )
        yield Weakness(cell, f"{why} ({guard})", path, _line(part, key))
    lenient = at.value(job, part.get("continue-on-error", "false")).truth
    if lenient is not False:
        is_read = "id" in part and f"steps.{part['id']}.outcome" in str(at.jobs[job])
        why = f"has continue-on-error: {brief(str(part['continue-on-error']))}"
        yield Weakness(
            RUNS if lenient and not is_read else UNSURE, why, path, _line(part, "continue-on-error")
        )


class Gates:
    def __init__(self, repository: Repository, test_commands: tuple[str, ...]) -> None:
        self._repository, self._follower = repository, Follower(repository, test_commands)
        self.workflows = read_workflows(repository)
        self.jobs: dict[tuple[str, str], Job] = {}
        # Every command of every workflow, with those that it leads to.
        self.reached: set[Command] = set()
        self._notes: list[Found] = []
        self._followed: dict[tuple[int, str, str], list[tuple[Command, bool]]] = {}
        self._called: set[str] = set()
        self._calls = 0
        for path, workflow in self.workflows.items():
            for event, filters in triggers(workflow).items():
                if event != "workflow_call":
                    label = Weakness(
                        LABEL, "is gated by a label (types: labeled)", path, _line(workflow, "on")
                    )
                    above = [label] if only_when_labelled(event, filters) else []
                    before_merge = precedes_a_merge(event, filters)
                    if before_merge and event == "push":
                        # To a pull request's branch, and then to any other.
                        self._visit([path], Occasion(workflow, event, branch="a-change"), True, above)
                        before_merge = False
                    self._visit([path], Occasion(workflow, event), before_merge, above)
        for path, workflow in self.workflows.items():
            if path not in self._called and "workflow_call" in triggers(workflow):
                why = Weakness(UNSURE, "is called by no workflow here", path, _line(workflow, "on"))
                self._visit([path], Occasion(workflow, "workflow_call"), True, [why])

    def _visit(self, chain: list[str], at: Occasion, before_merge: bool, above: list[Weakness]) -> None:
        path = chain[-1]
        workflow = self.workflows[path]
        for name, job in at.jobs.items():
            weak = [*above, *_weaknesses(at, name, path, job, at.runs(name))]
            if "uses" in job:
                self._call(chain, at, name, before_merge, weak)
            defaults = [table(table(part.get("defaults")).get("run")) for part in (workflow, job)]
            for command, more in self._tests(at, name, [path], job.get("steps"), defaults[0] | defaults[1]):
                row = self.jobs.setdefault((path, name), Job(path, name, _line(workflow["jobs"], name)))
                cell = _cell(weak + more)
                if before_merge:
                    row.tests.setdefault(command, []).append(weak + more)
                else:
                    row.tests.setdefault(command, [])
                    cell = NEVER if cell == NEVER else RUNS
                row.cells[at.event] = min(cell, row.cells.get(at.event, NEVER), key=CELLS.index)

    def _call(
        self, chain: list[str], at: Occasion, name: str, before_merge: bool, weak: list[Weakness]
    ) -> None:
        uses = str(at.jobs[name]["uses"])
        called = uses.removeprefix("./")
        self._calls += 1
        if called not in self.workflows:
            said = f"cannot tell whether job {name} runs tests: {brief(uses, 120)} cannot be read from here"
            self._notes.append(
                Found("non_blocking_gate", chain[-1], said, _line(at.jobs[name], "uses"), "note")
            )
        elif called in chain or len(chain) >= _MAX_CALL_DEPTH or self._calls > _MAX_CALLS:
            self._repository.refuse(chain[-1], "calls workflows in a circle, or too many of them")
        else:
            self._called.add(called)
            workflow = self.workflows[called]
            inner = Occasion(workflow, at.event, at.inputs_for(name, workflow), at.branch)
            self._visit([*chain, called], inner, before_merge, weak)

    def _tests(
        self, at: Occasion, job: str, chain: list[str], steps: object, defaults: dict[str, Any]
    ) -> Iterator[tuple[Command, list[Weakness]]]:
        """The test commands of these steps, and of the local actions that they use."""
        path = chain[-1]
        for step in map(table, listed(steps)):
            runs = at.condition(job, step.get("if", "true"))
            # A step for some of a matrix still runs, and can fail the job.
            for_some = runs.truth is None and not runs.by_label and _is_about_the_matrix(str(step.get("if")))
            weak = list(_weaknesses(at, job, path, step, Value(True) if for_some else runs))
            for command, is_test in self._commands(path, defaults | step):
                if _AFTER_A_FAILURE.fullmatch(str(step.get("if"))):
                    continue  # It explains a failure; the job has failed already.
                if is_test and command.swallowed:
                    how, file, line = command.swallowed
                    why = f"loses the failure of its tests: {brief(how)} hides it"
                    # A later step may read what this one wrote down.
                    yield (
                        command,
                        [*weak, Weakness(UNSURE if _HANDS_ON.search(how) else RUNS, why, file, line)],
                    )
                elif is_test:
                    yield command, weak
            if (uses := str(step.get("uses"))).startswith("./") and len(chain) < _MAX_CALL_DEPTH:
                for file in (within(uses, "action.yml"), within(uses, "action.yaml")):
                    action = self._repository.table(file)
                    inner = table(action.get("runs")).get("steps")
                    self._calls += bool(inner)
                    if inner and file not in chain and self._calls <= _MAX_CALLS:
                        inside = at.in_action(job, step, action)
                        for command, more in self._tests(inside, job, [*chain, file], inner, {}):
                            yield command, weak + more

    def _commands(self, path: str, step: dict[str, Any]) -> list[tuple[Command, bool]]:
        # Actions that retry or wrap a command take it as an input.
        given = table(step.get("with"))
        script = step.get("run") or given.get("command") or given.get("run")
        if not isinstance(script, str):
            return []
        # GitHub sets pipefail only when the shell is named, and nothing when its command line is given.
        shell = str(step.get("shell", "sh"))
        is_custom = bool(re.search(r"\b(?:ba|z)?sh .*\{0\}", shell))
        pipefail = "pipefail" in shell if is_custom else shell != "sh"
        errexit = not is_custom or bool(STARTS_WITH_ERREXIT.search(shell))
        key = (id(script), within("", str(step.get("working-directory", ""))), shell)
        if key not in self._followed:
            start = commands(script, path, getattr(script, "line", 1), pipefail, errexit)
            self._followed[key] = self._follower.reach(start, key[1])
            self.reached.update(command for command, _ in self._followed[key])
        return self._followed[key]

    def findings(self) -> list[Found]:
        """A release or nightly job that repeats what a blocking job runs is no gap."""
        gated = {
            selection(command)
            for job in self.jobs.values()
            for command, occasions in job.tests.items()
            if any(_cell(weak) in (BLOCKS, UNSURE) for weak in occasions)
        }
        found = list(self._notes)
        for job in self.jobs.values():
            for command, occasions in job.tests.items():
                is_repeat = selection(command) in gated
                if occasions:
                    best = min(occasions, key=lambda weak: CELLS.index(_cell(weak)))
                    if not (is_repeat and _cell(best) == NEVER):
                        found += [_finding(job, weakness) for weakness in best]
                elif not is_repeat and not only_builds(command.text):
                    why = f"has no pull-request trigger (on: {', '.join(job.cells)})"
                    found.append(_finding(job, Weakness(RUNS, why, job.path, job.line)))
        return list(dict.fromkeys(found))


def _is_about_the_matrix(text: str) -> bool:
    return ("matrix." in text or "runner.os" in text) and not any(
        context in text for context in ("vars.", "secrets.", "needs.", "steps.", "github.", "env.")
    )


def _finding(job: Job, weakness: Weakness) -> Found:
    said = f"job {job.name} {weakness.why}"
    if weakness.cell == UNSURE:
        return Found("non_blocking_gate", weakness.path, f"cannot tell: {said}", weakness.line, "note")
    return Found("non_blocking_gate", weakness.path, said, weakness.line)
