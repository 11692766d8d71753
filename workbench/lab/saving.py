"""Saving what the controls hold, so that CI runs what the notebook ran."""

import shlex
import tempfile
from pathlib import Path

from workbench.api.running import load_scenario, run_plan
from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError
from workbench.evidence.layout import write_atomically
from workbench.explore.launch import Plan, plan_run
from workbench.infra.shared import Shared
from workbench.lab import finding
from workbench.lab.cell_code import module_text
from workbench.views.document import Block, Code, Paragraph
from workbench.views.progress import Draw


def save_for_ci(plan: Plan, path: Path, interrupts: Interrupts, draw: Draw) -> list[Block]:
    module = path.with_name(f"{path.stem}_stages.py")
    if taken := next(filter(Path.exists, [path, module] if plan.objects else [path]), None):
        raise InputError(f"{taken} is already there; give another name, or remove it first")
    scenario = load_scenario(plan.scenario_as_written)
    if plan.objects:
        text = module_text(finding.shell().history_manager.input_hist_parsed, finding.notebook_factories())
        _require_the_same(plan, text, interrupts, draw)
        module.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(module, text)
        scenario = load_scenario(scenario, **dict.fromkeys(plan.objects, module))
    scenario.save(path)
    stages = f", with this notebook's stages in {module}" if plan.objects else ""
    return [
        Paragraph(f"Saved {path}{stages}. In CI:"),
        Code(shlex.join(["workbench", "run", path.as_posix()])),
    ]


def _require_the_same(plan: Plan, text: str, interrupts: Interrupts, draw: Draw) -> None:
    """Cells can change a stage in ways that their text does not show, so both are run."""
    with tempfile.TemporaryDirectory(prefix="workbench-") as scratch, Shared() as shared:
        write_atomically(module := Path(scratch, "stages.py"), text)
        copied = plan_run(plan.scenario, dict.fromkeys(plan.objects, module))
        cells, saved = (
            run_plan(each, shared, scratch, None, draw, interrupts).summary for each in (plan, copied)
        )
    if interrupts.requests:
        raise InputError("nothing was saved, because it was stopped")
    if cells.verdict != saved.verdict or (cells.time_scale is None and cells.digest != saved.digest):
        raise InputError(
            f"nothing was saved: copied out of the notebook, the stages behave differently ({saved.reasons[0]});"
            " put them in a file yourself, and choose that as the subject"
        )
