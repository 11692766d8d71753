"""Moving runs, and removing them."""

import shutil
from pathlib import Path

from filelock import FileLock
from in_process import cli
from support import write

import workbench as wb


def test_a_zipped_run_opens_elsewhere(stored):
    original = wb.open("failing", output_dir=stored)
    archive = shutil.make_archive("run", "zip", original.folder)
    assert "unpack it" in cli("summary", archive).stderr
    shutil.unpack_archive(archive, "elsewhere/reçu d'un collègue")
    moved = wb.open("elsewhere/reçu d'un collègue")
    assert moved.judge().checks == original.summary.checks
    assert moved.charts.timeline().to_dict() == original.charts.timeline().to_dict()
    assert wb.compare(original, moved).passed


def test_prune_removes_old_runs_and_nothing_else(stored):
    source = wb.open("passing", output_dir=stored).folder

    def run(name):
        return Path(shutil.copytree(source, Path("runs", name)))

    old, older, recent = (run(f"{year}-01-01T00-00-00.000Z-run") for year in (2002, 2001, 2999))
    live = run("2000-01-01T00-00-00.000Z-live")
    Path("runs/2000-01-02T00-00-00.000Z-link").symlink_to(shutil.copytree(source, Path("outside").absolute()))
    run("baseline")
    for name in (
        "2000-01-03T00-00-00.000Z-notes/notes.txt",
        "2000-01-04T00-00-00.000Z-qualify.html",
        "README.md",
    ):
        write(f"runs/{name}", "mine")
    before = set(Path().rglob("*")) | {live / "running.lock"}

    assert cli("prune").returncode == 2
    with FileLock(live / "running.lock"):
        assert wb.prune(keep=1, dry_run=True) == [older, old]
        assert wb.prune(keep=2, older_than="1d") == [older]
        assert cli("prune", "--older-than", "30d").returncode == 0
        gone = before - set(Path().rglob("*"))
    assert {path for path in gone if path.parent == Path("runs")} == {old, older}
    assert all(path.is_relative_to(old) or path.is_relative_to(older) for path in gone)
    assert recent.exists()
