"""What one event makes of a workflow: which jobs run, and the contexts that their expressions read."""

import re
from contextlib import suppress
from functools import cache, partial, reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from workbench.auditing.events import PULL_REQUESTS, Event, github_context
from workbench.auditing.expressions import LookUp, condition, template
from workbench.auditing.operands import UNKNOWN, Value, applied, as_type, both
from workbench.auditing.repository import listed, table

_READS_LABELS = re.compile(r"pull_request\.labels|event\.label\b|--json labels|\.labels\b|/labels\b")
_SETS_ENV = re.compile(r"GITHUB_ENV|exportVariable")
_NULL = Value(None)


def _lowered(mapping: object) -> dict[str, Any]:
    return {name.lower(): item for name, item in table(mapping).items()}


def _needs(job: dict[str, Any]) -> list[str]:
    return [str(name).lower() for name in listed(job.get("needs"))]


class Scope(NamedTuple):
    """Where an expression stands: in a job, one of its steps, or a local action."""

    job: dict[str, Any]
    look_up: LookUp

    def condition(self, text: object) -> Value:
        return condition(text, self.look_up)

    def value(self, text: object) -> Value:
        return template(text, self.look_up)

    def inputs(self, declared: object, given: object) -> dict[str, Value]:
        """Of a called workflow or an action, by lower-case name."""
        about = {name: table(one) for name, one in _lowered(declared).items()}
        defaults = {
            name: one.get("default") or ("false" if one.get("type") == "boolean" else "")
            for name, one in about.items()
        }
        return {
            name: as_type(self.value(text), about.get(name, {}).get("type"))
            for name, text in (defaults | _lowered(given)).items()
        }

    def with_env(self, part: dict[str, Any], scripts: str = "") -> "Scope":
        """A variable that the `scripts` name may be set to something else before it is read."""
        env = table(part.get("env"))

        def look_up(path: tuple[str, ...]) -> Value:
            if len(path) != 2 or path[0].lower() != "env" or path[1] not in env:
                return self.look_up(path)
            if re.search(rf"(?<![\w$.{{]){re.escape(path[1])}\b", scripts):
                return Value()
            return as_type(self.value(env[path[1]]), "string")

        return self._replace(look_up=cache(look_up)) if env else self

    def in_action(self, step: dict[str, Any], action: dict[str, Any]) -> "Scope":
        untyped = {name: table(one) | {"type": "string"} for name, one in table(action.get("inputs")).items()}
        inputs = self.inputs(untyped, step.get("with"))

        def look_up(path: tuple[str, ...]) -> Value:
            is_input = len(path) == 2 and path[0].lower() == "inputs"
            return inputs.get(path[1].lower(), _NULL) if is_input else self.look_up(path)

        return self._replace(look_up=look_up)


class Occasion:
    """One workflow on one event. `inputs` are those of its caller, if it has one."""

    def __init__(
        self, workflow: dict[str, Any], event: Event, inputs: dict[str, Value] | None = None
    ) -> None:
        self.jobs = {name: table(job) for name, job in table(workflow.get("jobs")).items()}
        self.event = event
        self._workflow, self._inputs = workflow, inputs
        self._names = {name.lower(): name for name in self.jobs}
        self._outputs: dict[str, dict[str, Value]] = {}
        self.runs = dict.fromkeys(self.jobs, Value())
        with suppress(CycleError):
            self._decide()

    def scope(self, name: str) -> Scope:
        job = self.jobs[name]
        steps = (table(step) for step in listed(job.get("steps")))
        scripts = (f"{step.get('run', '')} {table(step.get('with')).get('script', '')}" for step in steps)
        setters = "\n".join(filter(_SETS_ENV.search, scripts))
        return (
            Scope(job, partial(self._look_up, job)).with_env(self._workflow, setters).with_env(job, setters)
        )

    def _decide(self) -> None:
        """A skipped job skips all that come after it, even past one that runs `always()`."""
        unbroken: dict[str, Value] = {}
        graph = {key: _needs(self.jobs[name]) for key, name in self._names.items()}
        for key in filter(graph.__contains__, TopologicalSorter(graph).static_order()):
            scope = self.scope(name := self._names[key])
            success = reduce(both, (unbroken.get(needed, Value()) for needed in graph[key]), Value(True))
            self.runs[name] = condition(scope.job.get("if", ""), scope.look_up, success)
            unbroken[key] = both(self.runs[name], success)
            outputs = _lowered(scope.job.get("outputs"))
            self._outputs[name] = {one: as_type(scope.value(text), "string") for one, text in outputs.items()}

    def _result(self, needed: str) -> Value:
        runs = self.runs.get(self._names.get(needed, ""), Value())
        return applied(lambda _: "success" if runs.truth else "skipped", runs)

    def _output(self, needed: str, key: str) -> Value:
        name = self._names.get(needed, "")
        if name not in self._outputs or "uses" in self.jobs[name]:
            return Value()
        runs, output = self.runs[name], self._outputs[name].get(key, _NULL)
        if runs.truth is False:
            return Value(None, runs.by_label)
        return output if runs.truth or not output.truth else Value(UNKNOWN, runs.by_label or output.by_label)

    def _look_up(self, job: dict[str, Any], path: tuple[str, ...]) -> Value:
        match [key.lower() for key in path]:
            case ["github", *keys]:
                return github_context(self.event, keys)
            case ["inputs", key] if self._inputs is not None:
                return self._inputs.get(key, _NULL)
            case ["inputs", _] if self.event.name not in ("workflow_call", "workflow_dispatch"):
                return _NULL
            case ["needs", "*", "result"]:
                return applied(lambda *results: list(results), *map(self._result, _needs(job)))
            case ["needs", needed, *_] if needed != "*" and needed not in _needs(job):
                return _NULL  # The context holds only the jobs that this one names.
            case ["needs", needed, "result"]:
                return self._result(needed)
            case ["needs", needed, "outputs", key] if key != "*":
                return self._output(needed, key)
            case ["steps", step_id, "outputs", _] if self.event.name in PULL_REQUESTS:
                steps = [
                    one for one in listed(job.get("steps")) if str(table(one).get("id")).lower() == step_id
                ]
                return Value(UNKNOWN, bool(_READS_LABELS.search(str(steps))))
        return Value()
