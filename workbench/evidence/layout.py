"""The files of a run's folder, and finding folders. Imports nothing heavy: the reading commands use it."""

import os
import re
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from workbench.errors import InputError, unknown

FORMAT_VERSION = 2
DEFAULT_OUTPUT_DIR = "runs"

SCENARIO = "scenario.toml"
EVIDENCE = "evidence.duckdb"
SUMMARY = "summary.json"
JOURNAL = "evidence.journal"
LOCK = "running.lock"
SUBJECT_LOG = "subject.log"
USER_CHECKS = "checks"
SWEEP = "sweep.json"
SEARCH = "search.json"

_STAMP = "%Y-%m-%dT%H-%M-%S.%f"


def stamped_name(name: str) -> str:
    """A UTC time and a name that is safe in a path. These sort by time."""
    label = re.sub(r"[^\w.-]+", "-", name.lower()).strip("-.")[:60] or "run"
    return f"{datetime.now(UTC).strftime(_STAMP)[:-3]}Z-{label}"


def time_of(folder: Path) -> datetime | None:
    """When the folder was made, if it still has the name that it was given."""
    try:
        return datetime.strptime(folder.name.partition("Z-")[0], _STAMP).replace(tzinfo=UTC)
    except ValueError:
        return None


def create_folder(output_dir: Path, name: str) -> Path:
    """A new, empty folder. `mkdir` is atomic, so two runs never get the same one."""
    stem = stamped_name(name)
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            folder = output_dir / (stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise InputError(f"cannot create a folder in {output_dir}: {error.strerror}") from None
    return folder


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_run(folder: Path) -> bool:
    # The journal is tested first, because sealing adds the evidence before it removes the journal.
    return os.path.isfile(folder / JOURNAL) or os.path.isfile(folder / EVIDENCE)  # noqa: PTH113


def is_live(folder: Path) -> bool:
    """Whether a process is still recording here. Its lock ends with it, however it dies."""
    if not (folder / LOCK).exists():
        return False
    from filelock import FileLock, Timeout

    try:
        # The short wait lets another reader that is asking the same question finish.
        with FileLock(folder / LOCK, timeout=0.05, poll_interval=0.005):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def _folders_in(output_dir: Path) -> list[Path]:
    try:
        return list(output_dir.glob("*/"))
    except OSError as error:
        raise InputError(f"cannot read {output_dir}: {error.strerror}") from None


def run_folders(output_dir: Path) -> list[Path]:
    """Oldest first, with those that sweeps and searches kept."""
    runs: list[Path] = []
    for folder in _folders_in(output_dir):
        holds_runs = is_sweep(folder) or os.path.isfile(folder / SEARCH)  # noqa: PTH113
        runs += [folder] if is_run(folder) else filter(is_run, folder.glob("*/")) if holds_runs else []
    return sorted(runs, key=lambda folder: folder.name)


def is_sweep(folder: Path) -> bool:
    return os.path.isfile(folder / SWEEP)  # noqa: PTH113


def sweep_folders(output_dir: Path) -> list[Path]:
    """Oldest first."""
    return sorted(filter(is_sweep, _folders_in(output_dir)))


def find_run(name: str | os.PathLike[str], output_dir: Path) -> Path:
    """A folder, `latest`, or a unique prefix of a folder's name, with or without its time."""
    text = os.fspath(name)
    if text and is_run(Path(text)):
        return Path(text)
    folders = run_folders(output_dir)
    if text.lower().endswith(".zip") and os.path.isfile(text):  # noqa: PTH113
        raise InputError(f"{text} is an archive; unpack it, and give the run's folder")
    if text != "latest" and os.path.isdir(text):  # noqa: PTH112
        raise InputError(f"{text} is not a run's folder: it has no {EVIDENCE}")
    if not folders:
        raise InputError(f"no run matches {text!r}: there are no runs in {output_dir} (see --output-dir)")
    if text == "latest":
        return next((folder for folder in reversed(folders) if not is_live(folder)), folders[-1])
    matches = [folder for folder in folders if folder.name == text] or [
        folder
        for folder in folders
        if folder.name.startswith(text) or folder.name.partition("Z-")[2].startswith(text.lower())
    ]
    if not matches:
        names = (folder.name if text[:1].isdigit() else folder.name.partition("Z-")[2] for folder in folders)
        raise unknown("run", text, names)
    if len(matches) > 1:
        newest = ", ".join(folder.name for folder in matches[-3:])
        raise InputError(f"{text!r} matches {len(matches)} runs, such as {newest}; give more of the name")
    return matches[0]


def find_sweep(name: str | os.PathLike[str], output_dir: Path) -> Path:
    """A folder, its name, or `latest`."""
    text = os.fspath(name)
    found = sweep_folders(output_dir)[-1:] if text == "latest" else [Path(text), output_dir / text]
    if folder := next(filter(is_sweep, found), None):
        return folder
    raise InputError(f"no sweep matches {text!r} in {output_dir} (see --output-dir)")
