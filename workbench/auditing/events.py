"""An event, and what the `github` context holds on it. A pull request is ready for review, with no labels."""

from typing import NamedTuple

from workbench.auditing.functions import member
from workbench.auditing.operands import SOME_TEXT, Placeholder, Value

PULL_REQUESTS = ("pull_request", "pull_request_target")
CHANGE_BRANCH = "a-change"
_HEAD_BRANCH, _BASE_BRANCH = Placeholder(CHANGE_BRANCH), Placeholder("the-base")
_HEAD, _MERGE, _BASE = (Placeholder(digit * 40) for digit in "abc")
# Only part of an object is known, so as a whole it says no more than that it is there.
_OBJECT = SOME_TEXT
_QUEUE = "gh-readonly-queue/the-base/pr-1"
_CHANGE_REFS = {_HEAD, _MERGE, CHANGE_BRANCH, _QUEUE, "pull/1/merge", "pull/1/head"}
_WITH_A_REQUEST = (*PULL_REQUESTS, "pull_request_review", "pull_request_review_comment")
# On any other event, this part of the payload is null.
_CARRIED_BY = {
    "pull_request": _WITH_A_REQUEST,
    "number": _WITH_A_REQUEST,
    "label": (*PULL_REQUESTS, "issues", "label", "discussion"),
    "review": ("pull_request_review",),
    "issue": ("issues", "issue_comment"),
    "comment": ("issue_comment", "pull_request_review_comment", "discussion_comment", "commit_comment"),
    "head_commit": ("push",),
    "commits": ("push",),
    "inputs": ("workflow_dispatch",),
} | {name: (name,) for name in ("merge_group", "release", "schedule", "workflow_run")}


class Event(NamedTuple):
    name: str
    # The activity type of a pull request.
    action: str = ""
    # Whether it is about a change that has not merged yet.
    before_merge: bool = False


def holds_the_change(ref: str) -> bool | None:
    """Whether a ref that was worked out from this context has the change's code."""
    name = ref.removeprefix("refs/").removeprefix("heads/")
    if name in _CHANGE_REFS:
        return True
    return None if isinstance(ref, Placeholder) and name not in (_BASE, _BASE_BRANCH) else False


def _on_a_branch(name: str, sha: str) -> dict[str, object]:
    return {"ref": type(name)(f"refs/heads/{name}"), "ref_name": name, "ref_type": "branch", "sha": sha}


def _facts(event: Event) -> dict[str, object]:
    facts: dict[str, object] = {"event_name": event.name, "head_ref": "", "base_ref": ""}
    if event.name in PULL_REQUESTS:
        is_closed = event.action == "closed"
        request = {
            "number": 1,
            "draft": event.action == "converted_to_draft",
            "merged": is_closed,
            "state": "closed" if is_closed else "open",
            "user.login": "a contributor",
            "head.ref": _HEAD_BRANCH,
            "head.sha": _HEAD,
            "base.ref": _BASE_BRANCH,
            "base.sha": _BASE,
            "merge_commit_sha": _MERGE,
        }
        facts |= {f"event.pull_request.{key}": fact for key, fact in request.items()}
        facts |= {"head_ref": _HEAD_BRANCH, "base_ref": _BASE_BRANCH, "actor": "a contributor"}
        facts |= {"event.action": event.action, "event.number": 1, "event.pull_request": _OBJECT}
        facts |= _on_a_branch(_BASE_BRANCH, _BASE)
        if event.name == "pull_request" and not is_closed:
            facts |= {"ref": "refs/pull/1/merge", "ref_name": "1/merge", "sha": _MERGE}
    elif event.name == "merge_group":
        facts |= _on_a_branch(_QUEUE, _MERGE)
        group = {"head_sha": _MERGE, "head_ref": facts["ref"], "base_sha": _BASE, "base_ref": _BASE_BRANCH}
        facts |= {f"event.merge_group.{key}": fact for key, fact in group.items()}
        facts |= {"event.action": "checks_requested", "event.merge_group": _OBJECT}
    elif event.name == "push" and event.before_merge:
        facts |= _on_a_branch(CHANGE_BRANCH, _HEAD)
        facts |= {"event.ref": facts["ref"], "event.after": _HEAD, "event.action": None}
    return facts | {"event.repository.default_branch": _BASE_BRANCH}


def github_context(event: Event, keys: list[str]) -> Value:
    if event.name == "workflow_call":
        return Value()  # A called workflow sees its caller's event, and no caller is here.
    match keys:
        case ["event", part, *rest] if event.name not in _CARRIED_BY.get(part, (event.name,)):
            return Value(member(None, rest))
        case ["event", "pull_request", "labels", *rest]:
            return Value(member([], rest), by_label=True)
        case ["event", "label", *_] if event.name in PULL_REQUESTS:
            return Value(None, by_label=True)
    facts, name = _facts(event), ".".join(keys)
    return Value(facts[name]) if name in facts else Value()
