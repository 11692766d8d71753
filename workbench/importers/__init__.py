"""Runs of the npm harness, turned into evidence. They have counters and no record of each event."""

import shutil
from pathlib import Path

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.evidence.journal import Frame
from workbench.evidence.recorder import as_row
from workbench.evidence.store import Sealer
from workbench.importers.harness_files import HarnessRun, find_harness_runs, names_of
from workbench.importers.records import records_of
from workbench.importers.settings import scenario_of
from workbench.scenario.loading import scenario_text
from workbench.secrets.hiding import Secrets


def import_runs(source: Path, output_dir: Path) -> list[Path]:
    """The new folders. The source is only read."""
    found = find_harness_runs(source)
    if any(output_dir.resolve().is_relative_to(folder.resolve()) for folder in (source, *found)):
        raise InputError(
            f"{output_dir} is inside the folder that is being imported; give another --output-dir"
        )
    names = names_of(found)
    # Beside real runs, one that cannot be read is imported as invalid, so that it is not overlooked.
    if not any(run.is_recognised for run in map(HarnessRun, found, names)):
        why = (
            "; ".join(HarnessRun(found[0], names[0]).flaws)
            or "its files have no outcome, settings or heartbeats"
        )
        raise InputError(f"{found[0]} is not a run of the npm harness: {why}")
    return [_import(run, output_dir) for run in map(HarnessRun, found, names)]


def _import(run: HarnessRun, output_dir: Path) -> Path:
    scenario = scenario_of(run)
    folder = layout.create_folder(output_dir, run.name)
    try:
        text = scenario_text(scenario, folder) if scenario else ""
        if text:
            layout.write_atomically(folder / layout.SCENARIO, text)
        sealer = Sealer(folder)
        try:
            secrets = Secrets()
            rows = [as_row(record, secrets) for record in records_of(run, scenario, text)]
            sealer.builder.add([Frame(run.elapsed_ms, {}, rows)])
            sealer.builder.finish()
            sealer.publish()
        finally:
            sealer.discard()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder
