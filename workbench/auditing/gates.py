"""Which jobs run tests, on which triggers, and whether their failure can block a merge."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from workbench.auditing.cells import BLOCKS, CELLS, LABEL, NEVER, RUNS, UNSURE, Weakness, cell_of
from workbench.auditing.checkouts import Workspace
from workbench.auditing.contexts import Occasion, Scope
from workbench.auditing.events import Event
from workbench.auditing.following import Follower, within
from workbench.auditing.operands import Value, as_type
from workbench.auditing.repository import Repository, line_of_key, listed, table
from workbench.auditing.shell import STARTS_WITH_ERREXIT, Command, commands, only_builds, selection
from workbench.auditing.text import brief
from workbench.auditing.triggering import occasions_of
from workbench.auditing.workflows import read_workflows, triggers
from workbench.judge.findings import Found

_LOCAL = re.compile(r"^[.$]/")
_MAX_CALL_DEPTH, _MAX_CALLS = 10, 10_000
_AFTER_A_FAILURE = re.compile(r"(?:\$\{\{)?\s*failure\(\)[^|]*")
_HANDS_ON = re.compile(r"GITHUB_(?:ENV|OUTPUT)")


@dataclass
class Job:
    path: str
    name: str
    line: int | None
    cells: dict[str, str] = field(default_factory=dict)
    # For each test command, what weakens it on each trigger that comes before a merge.
    tests: dict[Command, list[list[Weakness]]] = field(default_factory=dict)

    @property
    def is_decided(self) -> bool:
        return all(cell_of(_best(occasions)) != UNSURE for occasions in self.tests.values())


def _best(occasions: list[list[Weakness]]) -> list[Weakness]:
    return min(occasions, key=lambda weak: CELLS.index(cell_of(weak)), default=[])


def _weaknesses(scope: Scope, path: str, part: dict[str, Any], runs: Value) -> Iterator[Weakness]:
    """Of a job or a step."""
    key = "needs" if scope.condition(part.get("if", "")).truth else "if"
    guard = f"{key}: {brief(' '.join(map(str, listed(part.get(key)))))}"
    if not runs.truth:
        cell, why = (
            (LABEL, "is gated by a label")
            if runs.by_label
            else (UNSURE, "may not run")
            if runs.truth is None
            else (NEVER, "does not run before a merge")
        )
        yield Weakness(cell, f"{why} ({guard})", path, line_of_key(part, key))
    lenient = as_type(scope.value(part.get("continue-on-error") or "false"), "boolean").truth
    if lenient is not False:
        is_read = "id" in part and f"steps.{part['id']}.outcome" in str(scope.job)
        why = f"has continue-on-error: {brief(str(part['continue-on-error']))}"
        yield Weakness(
            RUNS if lenient and not is_read else UNSURE, why, path, line_of_key(part, "continue-on-error")
        )


def _lost_failure(command: Command) -> Iterator[Weakness]:
    if command.swallowed:
        how, file, line = command.swallowed
        # A later step may read what this one wrote down.
        cell = UNSURE if _HANDS_ON.search(how) else RUNS
        yield Weakness(cell, f"loses the failure of its tests: {brief(how)} hides it", file, line)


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
            for event, above in occasions_of(repository, path, workflow):
                self._visit([path], Occasion(workflow, event), above)
        for path, workflow in self.workflows.items():
            if path not in self._called and "workflow_call" in triggers(workflow):
                why = Weakness(UNSURE, "is called by no workflow here", path, line_of_key(workflow, "on"))
                self._visit([path], Occasion(workflow, Event("workflow_call", before_merge=True)), [why])

    def _visit(self, chain: list[str], at: Occasion, above: list[Weakness]) -> None:
        path = chain[-1]
        workflow = self.workflows[path]
        for name, job in at.jobs.items():
            scope = at.scope(name)
            weak = [*above, *_weaknesses(scope, path, job, at.runs[name])]
            if "uses" in job:
                self._call(chain, at, name, weak)
            defaults = [table(table(part.get("defaults")).get("run")) for part in (workflow, job)]
            tests = self._tests(
                scope, Workspace(at.event), [path], job.get("steps"), defaults[0] | defaults[1]
            )
            for command, more in tests:
                row = self.jobs.setdefault((path, name), Job(path, name, line_of_key(workflow["jobs"], name)))
                cell = cell_of(weak + more)
                occasions = row.tests.setdefault(command, [])
                if at.event.before_merge:
                    occasions.append(weak + more)
                elif cell != NEVER:
                    cell = RUNS
                row.cells[at.event.name] = min(cell, row.cells.get(at.event.name, NEVER), key=CELLS.index)

    def _call(self, chain: list[str], at: Occasion, name: str, weak: list[Weakness]) -> None:
        uses = str(at.jobs[name]["uses"])
        called = _LOCAL.sub("", uses)
        self._calls += 1
        if called not in self.workflows:
            said = f"cannot tell whether job {name} runs tests: {brief(uses, 120)} cannot be read from here"
            self._notes.append(
                Found("non_blocking_gate", chain[-1], said, line_of_key(at.jobs[name], "uses"), "note")
            )
        elif called in chain or len(chain) >= _MAX_CALL_DEPTH or self._calls > _MAX_CALLS:
            self._repository.refuse(chain[-1], "calls workflows in a circle, or too many of them")
        else:
            self._called.add(called)
            workflow = self.workflows[called]
            declared = triggers(workflow).get("workflow_call", {}).get("inputs")
            inputs = at.scope(name).inputs(declared, at.jobs[name].get("with"))
            self._visit([*chain, called], Occasion(workflow, at.event, inputs), weak)

    def _tests(
        self, outer: Scope, workspace: Workspace, chain: list[str], steps: object, defaults: dict[str, Any]
    ) -> Iterator[tuple[Command, list[Weakness]]]:
        """The test commands of these steps, and of the local actions that they use."""
        path = chain[-1]
        for step in map(table, listed(steps)):
            scope = outer.with_env(step)
            runs = scope.condition(step.get("if", ""))
            # A step for some of a matrix still runs, and can fail the job.
            if runs.truth is None and not runs.by_label and _is_about_the_matrix(str(step.get("if"))):
                runs = Value(True)
            weak = list(_weaknesses(scope, path, step, runs))
            workspace.use(step, scope, path, runs)
            for command, is_test in self._commands(path, defaults | step):
                workspace.run(command, runs)
                # After a failure, a step only explains it; the job has failed already.
                if is_test and not _AFTER_A_FAILURE.fullmatch(str(step.get("if"))):
                    yield command, [*weak, *workspace.weaknesses(command), *_lost_failure(command)]
            if _LOCAL.match(uses := str(step.get("uses"))) and len(chain) < _MAX_CALL_DEPTH:
                for file in (within(_LOCAL.sub("", uses), name) for name in ("action.yml", "action.yaml")):
                    action = self._repository.table(file)
                    inner = table(action.get("runs")).get("steps")
                    self._calls += bool(inner)
                    if inner and file not in chain and self._calls <= _MAX_CALLS:
                        inside = scope.in_action(step, action)
                        # An action that is skipped checks nothing out.
                        own = copy(workspace) if runs.truth is False else workspace
                        for command, more in self._tests(inside, own, [*chain, file], inner, {}):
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
            if any(cell_of(weak) in (BLOCKS, UNSURE) for weak in occasions)
        }
        found = list(self._notes)
        for job in self.jobs.values():
            for command, occasions in job.tests.items():
                is_repeat = selection(command) in gated
                if occasions:
                    best = _best(occasions)
                    is_aside = any(one.cell == NEVER or one.misses_the_change for one in best)
                    if not (is_repeat and is_aside):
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
