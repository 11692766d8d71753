"""Verifying message contracts, and comparing them."""

import os
from collections.abc import Iterable
from pathlib import Path

from workbench.api import reading
from workbench.api.reading import PathLike
from workbench.contracts.diffing import diff
from workbench.contracts.pacts import Pact, read_pact
from workbench.contracts.traffic import past_the_bound, read_captured, read_lines
from workbench.contracts.verifying import Verification, verify
from workbench.errors import InputError
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.views.contracts import diff_view, verification_view
from workbench.views.findings import Findings
from workbench.views.run import Run


def verify_contracts(
    pacts: PathLike | Iterable[PathLike],
    *,
    run: Run | PathLike | None = None,
    messages: PathLike | None = None,
    output_dir: PathLike = DEFAULT_OUTPUT_DIR,
) -> Findings:
    """Hold Pact files against what a producer really sent: in a run that captured it, or a JSON Lines file."""
    if (run is None) == (messages is None):
        raise InputError("give either a run (--run) or a file of messages (--messages)")
    paths = [pacts] if isinstance(pacts, str | os.PathLike) else pacts
    if not (read := [read_pact(path) for path in dict.fromkeys(map(Path, paths))]):
        raise InputError("give at least one pact")
    if run is not None:
        stored = reading.open(run, output_dir=output_dir)
        return verification_view(_verify_run(read, stored), stored.folder.name)
    path = Path(messages or "")
    return verification_view(verify(read, read_lines(path), str(path)), str(path))


def _verify_run(pacts: list[Pact], run: Run) -> Verification:
    name = run.folder.name
    if not run.rows("from settings where name = 'service.capture'"):
        raise InputError(f"{name} kept no messages; run a service file with `capture = true` under [service]")
    [state] = run.rows("select status, (select coalesce(max(missed), 0) from capture) as missed from run")
    gaps = past_the_bound(state["missed"])
    if state["status"] != "completed":
        gaps.append(f"the run's status is {state['status']}, so its traffic is not whole")
    return verify(pacts, read_captured(run.connection), name, gaps)


def diff_contracts(a: PathLike, b: PathLike) -> Findings:
    """The events that only one of two pacts has, and the shapes that disagree. Descriptions do not count."""
    first, second = read_pact(Path(a)), read_pact(Path(b))
    return diff_view(first, second, *diff(first, second))
