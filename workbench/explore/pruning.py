"""Removing old runs, and nothing else."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.scenario.durations import parse_duration


def prune(output_dir: Path, keep: int | None, older_than: object, dry_run: bool) -> list[Path]:
    """The runs that are beyond the newest `keep` and older than `older_than`, oldest first.

    A run that is live, renamed or behind a link stays.
    """
    if keep is None and older_than is None:
        raise InputError("say which runs to remove, with --keep N, --older-than TIME or both")
    if keep is not None and keep < 0:
        raise InputError(f"--keep must be 0 or more, not {keep}")
    before = datetime.now(UTC) - timedelta(
        milliseconds=0 if older_than is None else parse_duration(older_than)
    )
    runs = [folder for folder in layout.run_folders(output_dir) if _is_ours_to_remove(folder, output_dir)]
    doomed = [f for f in runs[: max(0, len(runs) - (keep or 0))] if (layout.time_of(f) or before) < before]
    for folder in () if dry_run else doomed:
        try:
            shutil.rmtree(folder)
        except OSError as error:
            raise InputError(f"cannot remove {folder}: {error.strerror}") from None
    return doomed


def _is_ours_to_remove(folder: Path, output_dir: Path) -> bool:
    own = [folder] if folder.parent == output_dir else [folder, folder.parent]
    return all(layout.time_of(path) and not path.is_symlink() and not layout.is_live(path) for path in own)
