"""The drills."""

from typing import Any

from workbench.api.reading import PathLike
from workbench.api.running import run
from workbench.drills.planning import drill_scenario
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.explore.launch import plan_run
from workbench.views.document import Document
from workbench.views.plans import plan_document
from workbench.views.run import Run


def drill(
    name: str,
    file: PathLike | None = None,
    *,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Run a drill on the reference programs, or on the service or outbox of a scenario file.

    Options are those of `workbench drill NAME`, or of `run`.
    """
    return run(drill_scenario(name, file, options), output_dir=output_dir, progress=progress)


def plan_drill(name: str, file: PathLike | None = None, **options: Any) -> Document:
    """What `drill` would do. It passes preflight, starts nothing and connects to nothing."""
    return plan_document(plan_run(drill_scenario(name, file, options), {}))
