"""Whose code a job's steps have checked out: the change's, or another branch's."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from workbench.auditing.cells import RUNS, UNSURE, Weakness
from workbench.auditing.contexts import Scope
from workbench.auditing.events import Event, holds_the_change
from workbench.auditing.operands import Value, to_text
from workbench.auditing.repository import line_of_key, table
from workbench.auditing.shell import Command
from workbench.auditing.text import brief

_MAY_BRING_CODE = re.compile(r"checkout|download-artifact", re.I)
_MOVES_THE_TREE = re.compile(
    r"git (?:-[cC] \S+ )*(?:checkout|switch|merge|pull|reset|rebase|cherry-pick|apply|am|clone|worktree)(?: |$)"
)


class _Checkout(NamedTuple):
    # None when the files do not say.
    has_the_change: bool | None
    how: str
    path: str
    line: int | None


class Workspace:
    """Follows a job's steps in order."""

    def __init__(self, event: Event) -> None:
        self._event = event
        # By folder. It is replaced, never changed, so that a copy goes its own way.
        self._checkouts: dict[str, _Checkout] = {}

    def use(self, step: dict[str, Any], scope: Scope, path: str, runs: Value) -> None:
        uses, given = str(step.get("uses", "")), table(step.get("with"))
        if runs.truth is False or not _MAY_BRING_CODE.search(uses):
            return
        line = line_of_key(given, "ref") or line_of_key(step, "uses")
        if not uses.lower().startswith("actions/checkout@"):
            self._may_change(_Checkout(None, brief(uses), path, line))
            return
        ref = scope.value(given.get("ref", ""))
        ref = scope.look_up(("github", "sha")) if ref.truth is False else ref
        has_the_change = holds_the_change(to_text(ref.known)) if ref.truth else None
        repository = str(given.get("repository", ""))
        if not has_the_change and "github." not in repository:
            is_named = scope.value(repository).truth
            if is_named:
                return  # Another repository's code, such as a tool.
            has_the_change = None if is_named is None else has_the_change
        how = f"ref: {brief(str(given['ref']))}" if given.get("ref") else f"{self._event.name}, with no ref"
        folder = posixpath.normpath(str(given.get("path", "")))
        if (
            not runs.truth
            and (before := self._checkouts.get(folder))
            and before.has_the_change != has_the_change
        ):
            has_the_change = None
        self._checkouts = self._checkouts | {folder: _Checkout(has_the_change, how, path, line)}

    def run(self, command: Command, runs: Value) -> None:
        is_the_request = command.text.startswith("gh pr checkout")
        if runs.truth is not False and (is_the_request or _MOVES_THE_TREE.match(command.text)):
            self._may_change(
                _Checkout(is_the_request or None, brief(command.text), command.path, command.line)
            )

    def _may_change(self, checkout: _Checkout) -> None:
        if self._checkouts or self._event.name == "pull_request_target":
            self._checkouts = self._checkouts | {
                "": max(self._checkouts.get("", checkout), checkout, key=_rank)
            }

    def weaknesses(self, test: Command) -> Iterator[Weakness]:
        best = max(self._checkouts.values(), key=_rank, default=None)
        if not best:
            if self._event.name == "pull_request_target":
                why = "may not test the change: it checks out nothing, on pull_request_target"
                yield Weakness(UNSURE, why, test.path, test.line)
        elif best.has_the_change is False:
            why = f"checks out code without the change ({best.how})"
            yield Weakness(RUNS, why, best.path, best.line, misses_the_change=True)
        elif best.has_the_change is None and self._event.name != "workflow_call":
            yield Weakness(UNSURE, f"may not check out the change ({best.how})", best.path, best.line)


def _rank(checkout: _Checkout) -> int:
    return (False, None, True).index(checkout.has_the_change)
