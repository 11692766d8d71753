"""GitHub Actions workflows: their triggers, and what one event makes of their conditions."""

import re
from functools import partial
from typing import Any

from workbench.auditing.expressions import Value, both, condition, template
from workbench.auditing.repository import Repository, listed, table

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_RUNS_REGARDLESS = re.compile(r"\b(?:always|cancelled|failure)\(\)")
_READS_LABELS = re.compile(r"pull_request\.labels|event\.label\b|--json labels|\.labels\b|/labels\b")
# A chain of `needs` is followed by recursion.
MAX_JOBS = 500
PULL_REQUESTS = ("pull_request", "pull_request_target")


def read_workflows(repository: Repository) -> dict[str, dict[str, Any]]:
    workflows = {}
    for path in filter(_WORKFLOW.fullmatch, repository.paths):
        workflow = repository.table(path)
        if len(table(workflow.get("jobs"))) > MAX_JOBS:
            repository.refuse(path, f"is over the limit of {MAX_JOBS} jobs")
        elif triggers(workflow) and table(workflow.get("jobs")):
            workflows[path] = workflow
        elif repository.documents(path):  # One that is all comments has been switched off.
            repository.refuse(path, "is not a workflow: it needs `on` and `jobs`")
    return workflows


def triggers(workflow: dict[str, Any]) -> dict[str, dict[str, Any]]:
    on = workflow.get("on")
    if isinstance(on, dict):
        return {event: table(filters) for event, filters in on.items()}
    return {str(event): {} for event in listed(on)}


def precedes_a_merge(event: str, filters: dict[str, Any]) -> bool:
    """A push to a pull request's own branch also puts a check on it."""
    if event == "push":
        if "branches" in filters:
            return any(branch in ("*", "**") for branch in listed(filters["branches"]))
        return "branches-ignore" in filters or not {"tags", "tags-ignore"} & filters.keys()
    return event == "merge_group" or (
        event in PULL_REQUESTS and filters.get("types") not in ("closed", ["closed"])
    )


def only_when_labelled(event: str, filters: dict[str, Any]) -> bool:
    types = list(map(str, listed(filters.get("types"))))
    return event in PULL_REQUESTS and "labeled" in types and not {"opened", "synchronize"} & set(types)


class Occasion:
    """One workflow on one event. A pull request is an ordinary one: ready for review, with no labels."""

    def __init__(
        self, workflow: dict[str, Any], event: str, inputs: dict[str, Value] | None = None, branch: str = ""
    ) -> None:
        self.jobs = {name: table(job) for name, job in table(workflow.get("jobs")).items()}
        self.event, self.branch = event, branch
        self._workflow, self._inputs = workflow, inputs
        self._runs: dict[str, Value] = {}
        self._values: dict[tuple[str, str], Value] = {}

    def condition(self, job: str, text: object) -> Value:
        return condition(text, partial(self._look_up, job))

    def value(self, job: str, text: object) -> Value:
        return template(text, partial(self._look_up, job))

    def runs(self, name: str) -> Value:
        if name not in self._runs:
            self._runs[name] = Value()  # Ends a cycle of needs.
            job = self.jobs.get(name, {})
            runs = self.condition(name, job.get("if", "true"))
            if not _RUNS_REGARDLESS.search(str(job.get("if"))):
                for needed in listed(job.get("needs")):
                    runs = both(runs, self.runs(str(needed)))
            self._runs[name] = runs
        return self._runs[name]

    def inputs_for(self, job: str, called: dict[str, Any]) -> dict[str, Value]:
        declared = table(triggers(called).get("workflow_call", {}).get("inputs"))
        given = {name: table(about).get("default", "") for name, about in declared.items()}
        return {
            name: self.value(job, text) for name, text in (given | table(self.jobs[job].get("with"))).items()
        }

    def in_action(self, job: str, step: dict[str, Any], action: dict[str, Any]) -> "Occasion":
        """A local action has inputs of its own."""
        defaults = {
            name: table(about).get("default", "") for name, about in table(action.get("inputs")).items()
        }
        inputs = {name: self.value(job, text) for name, text in (defaults | table(step.get("with"))).items()}
        # They are all text, so `true` is not the boolean.
        inputs = {
            name: value._replace(known=str(value.known).lower()) if isinstance(value.known, bool) else value
            for name, value in inputs.items()
        }
        return Occasion(self._workflow, self.event, inputs, self.branch)

    def _look_up(self, job: str, name: str) -> Value:
        if (job, name) not in self._values:
            self._values[job, name] = Value()  # Ends a value that is defined by itself.
            self._values[job, name] = self._find(job, name)
        return self._values[job, name]

    def _runs_on_a_new_commit(self) -> bool:
        return "synchronize" in listed(
            triggers(self._workflow).get(self.event, {}).get("types", "synchronize")
        )

    def _find(self, job: str, name: str) -> Value:
        own, on_a_request = self.jobs.get(job, {}), self.event in PULL_REQUESTS
        match name.split("."):
            case ["github", "event_name"]:
                return Value(self.event)
            case ["github", "event", "pull_request", "labels", *_] | ["github", "event", "label", *_]:
                return Value("", by_label=on_a_request)
            case ["github", "event", "pull_request", "draft" | "merged"]:
                return Value(False)
            case ["github", "event", "pull_request", *_] if not on_a_request:
                return Value("")
            case ["github", "event", "pull_request"]:
                return Value(True)
            case ["github", "ref"] if self.event == "pull_request":
                return Value("refs/pull/1/merge")
            case ["github", "ref"] if self.branch:
                return Value(f"refs/heads/{self.branch}")
            case ["github", "ref_name"] if self.branch:
                return Value(self.branch)
            case ["github", "event", "action"] if on_a_request and self._runs_on_a_new_commit():
                return Value("synchronize")
            case ["github", "actor"] | ["github", "event", "pull_request", "user", "login"] if on_a_request:
                return Value("a contributor")
            case ["inputs", key] if self._inputs is not None:
                return self._inputs.get(key, Value(""))
            case ["inputs", _] | ["github", "event", "inputs", _] if not self.event.startswith("workflow_"):
                return Value("")
            case ["env", key] if key in (env := table(self._workflow.get("env")) | table(own.get("env"))):
                return self.value(job, env[key])
            case ["needs", needed, "result"]:
                runs = self.runs(needed)
                return Value(
                    None if runs.truth is None else "success" if runs.truth else "skipped", runs.by_label
                )
            case ["needs", needed, "outputs", key] if key in table(self.jobs.get(needed, {}).get("outputs")):
                return self.value(needed, self.jobs[needed]["outputs"][key])
            case ["steps", step_id, "outputs", _]:
                steps = [step for step in map(table, listed(own.get("steps"))) if step.get("id") == step_id]
                return Value(None, on_a_request and bool(_READS_LABELS.search(str(steps))))
        return Value()
