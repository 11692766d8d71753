"""GitHub Actions workflows: which files are workflows, and the events that each names."""

import re
from typing import Any

from workbench.auditing.repository import Repository, listed, table

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
MAX_JOBS = 500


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
