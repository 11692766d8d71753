"""The events that start a workflow, and whether each comes for every new commit of a change."""

import re
from collections.abc import Iterator
from typing import Any

from workbench.auditing.cells import LABEL, NEVER, RUNS, UNSURE, Weakness
from workbench.auditing.events import PULL_REQUESTS, Event
from workbench.auditing.filters import admits, patterns
from workbench.auditing.repository import Repository, line_of_key
from workbench.auditing.text import brief
from workbench.auditing.time_limit import processor_time_limit
from workbench.auditing.workflows import triggers

MAX_FILTER_SECONDS = 5.0
# The files do not name the default branch, nor a change's own.
_DEFAULT_BRANCHES = ("main", "master")
_OTHER_TRUNKS = ("develop", "development", "dev", "trunk")
_CHANGE_BRANCHES = ("a-change", "feature/a-change", "feat/a-change", "fix/a-change")
_PROSE = re.compile(r"\.(?:md|rst|adoc)$")


class _Trigger:
    def __init__(self, name: str, filters: dict[str, Any], path: str, line: int | None) -> None:
        self._name, self._filters, self._path, self._line = name, filters, path, line

    def occasions(self, files: set[str]) -> Iterator[tuple[Event, list[Weakness]]]:
        if self._name in PULL_REQUESTS:
            weak = [*self._conflicts(), *self._base_branches(), *self._paths(files)]
            types = patterns(self._filters, "types") or ["synchronize", "opened", "reopened"]
            for action in sorted(dict.fromkeys(types), key=lambda action: action != "synchronize"):
                yield Event(self._name, action, before_merge=True), [*weak, *self._activity(action)]
        elif self._name == "merge_group":
            yield Event(self._name, before_merge=True), [*self._conflicts(), *self._base_branches()]
        elif self._name == "push":
            # A push to a pull request's own branch also puts a check on it.
            if admitted := self._change_branches():
                weak = [*self._conflicts(), *self._paths(files)]
                if len(admitted) < len(_CHANGE_BRANCHES):
                    weak.append(self._weakness(UNSURE, "runs only on branches with some names", "branches"))
                yield Event(self._name, before_merge=True), weak
            yield Event(self._name), []
        elif self._name != "workflow_call":
            yield Event(self._name), []

    def _weakness(self, cell: str, why: str, key: str) -> Weakness:
        key = f"{key}-ignore" if self._filters.get(f"{key}-ignore") else key
        if given := patterns(self._filters, key):
            why = f"{why} ({key}: {brief(', '.join(given))})"
        return Weakness(cell, why, self._path, line_of_key(self._filters, key) or self._line, cell == RUNS)

    def _conflicts(self) -> Iterator[Weakness]:
        for key in ("branches", "tags", "paths"):
            if self._filters.get(key) and self._filters.get(f"{key}-ignore"):
                yield self._weakness(NEVER, f"never runs: GitHub refuses {key} beside {key}-ignore", key)

    def _activity(self, action: str) -> Iterator[Weakness]:
        if action == "labeled":
            yield self._weakness(LABEL, "is gated by a label", "types")
        elif action != "synchronize":
            why = f"runs on the activity {brief(action)}, but not on a pull request's new commits"
            yield self._weakness(RUNS, why, "types")

    def _change_branches(self) -> list[str]:
        keys = {key.removesuffix("-ignore") for key, given in self._filters.items() if given}
        if "tags" in keys and "branches" not in keys:
            return []
        return [name for name in _CHANGE_BRANCHES if admits(self._filters, "branches", name)]

    def _base_branches(self) -> Iterator[Weakness]:
        wanted = patterns(self._filters, "branches")
        # A list may name just one of these, but a filter that leaves one out means the one that exists.
        admitted = {
            name for name in _DEFAULT_BRANCHES + _OTHER_TRUNKS if admits(self._filters, "branches", name)
        }
        wide = {"branches": [text for text in wanted if not text.startswith("!")]}
        left_out = [
            name for name in _DEFAULT_BRANCHES if name not in admitted and admits(wide, "branches", name)
        ]
        if left_out and not admitted.intersection(wanted):
            yield self._weakness(
                RUNS, f"does not run before a merge into {' or '.join(left_out)}", "branches"
            )
        elif not admitted:
            yield self._weakness(UNSURE, "may not run before a merge into the default branch", "branches")

    def _paths(self, files: set[str]) -> Iterator[Weakness]:
        if not (self._filters.get("paths") or self._filters.get("paths-ignore")):
            return
        others = [path for path in files if not path.startswith(".github/workflows/")]
        if any(admits(self._filters, "paths", path) for path in others if not _PROSE.search(path)):
            return
        if not others or any(admits(self._filters, "paths", path) for path in filter(_PROSE.search, others)):
            # Documents may have tests of their own.
            yield self._weakness(UNSURE, "has a path filter that admits no code", "paths")
        else:
            yield self._weakness(
                NEVER, "has a path filter that admits no file outside the workflows", "paths"
            )


def occasions_of(
    repository: Repository, path: str, workflow: dict[str, Any]
) -> list[tuple[Event, list[Weakness]]]:
    found: list[tuple[Event, list[Weakness]]] = []
    try:
        with processor_time_limit(MAX_FILTER_SECONDS):
            # Of two equal reasons the first is shown, and a pull request's says more than a push's.
            for name, filters in sorted(triggers(workflow).items(), key=lambda item: item[0] == "push"):
                found += _Trigger(name, filters, path, line_of_key(workflow, "on")).occasions(
                    repository.all_paths
                )
    except TimeoutError:
        repository.refuse(path, f"has filters that took over {MAX_FILTER_SECONDS:g} s to match")
    except re.error as error:
        repository.refuse(path, f"has a filter that is not a pattern: {error.msg}")
    return found
