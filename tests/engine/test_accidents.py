"""Signals, kills, a full disk and neighbours, each on a real process."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
import support
from in_process import cli
from support import announcing_pipeline, column, start_cli, wait_for

import workbench as wb

ENDLESS = ["--duration", "500h", "--profile", "transport-sanity-mesh"]


@contextmanager
def flowing(*arguments):
    process = start_cli("run", "--json", "--pipeline", announcing_pipeline(), *arguments)
    try:
        wait_for(Path("flowing").exists)
        yield process
    finally:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("clock", [[], ["--time-scale", "60"]], ids=["virtual", "wall"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_an_ordered_shutdown_and_a_sealed_invalid_run(number, clock):
    with flowing(*ENDLESS, *clock) as process:
        process.send_signal(number)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, summary["reasons"]) == (3, [f"the run was interrupted by {number.name}"])
    assert [phase["outcome"] for phase in summary["shutdown"]["phases"]] == ["completed"] * 12
    assert summary["counts"]["delivered"] == summary["counts"]["sends"] >= 200
    assert {path.name for path in Path(summary["run_dir"]).iterdir()} == {
        *("evidence.duckdb", "scenario.toml", "subject.log", "summary.json")
    }


def test_a_live_run_can_be_read_and_a_killed_one_keeps_what_was_flushed():
    with flowing(*ENDLESS, "--time-scale", "60") as process:
        arrived = wait_for(lambda: (count := wb.open().counts["copies_arrived"]) >= 200 and count)
        assert "running" in cli("list").stdout
        assert not (wb.open().folder / "summary.json").exists()
        process.kill()
    run = wb.open()
    assert (run.verdict, run.summary.status) == ("invalid_run", "unsealed")
    assert run.counts["copies_arrived"] >= arrived
    assert not any(check.violations for check in run.checks.values())
    assert {path.name for path in run.folder.iterdir()} == {
        "evidence.duckdb",
        "scenario.toml",
        "summary.json",
    }
    assert cli("judge", "latest").returncode == 3


@pytest.mark.long
def test_a_killed_notebook_leaves_no_temporary_file(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("t")))
    cell = nbformat.v4.new_code_cell("import signal; open('flowing', 'w').close(); signal.pause()")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "waiting.ipynb")
    with start_cli("notebook", "waiting.ipynb") as process:
        try:
            wait_for(Path("flowing").exists)
            assert any(temporary.iterdir())
        finally:
            process.kill()
    wait_for(lambda: not any(temporary.iterdir()))


def test_a_number_of_random_faults_that_would_fill_the_memory_is_refused():
    with pytest.raises(wb.InputError, match="--random-faults is over the limit"):
        wb.sweep("monitor-order-outage", random_faults=10**12)


def test_a_journal_that_is_torn_anywhere_still_opens():
    with flowing(*ENDLESS, "--time-scale", "600"):
        wait_for(lambda: wb.open().counts["copies_arrived"] >= 2_000)
    journal = (wb.open().folder / "evidence.journal").read_bytes()
    arrived = []
    for size in (0, 10, 30, 500, len(journal) // 2, len(journal) - 1):
        (folder := Path(f"torn-{size}")).mkdir()
        (folder / "evidence.journal").write_bytes(journal[:size] + bytes(64 * (size > 30)))
        run = wb.open(folder)
        assert run.verdict == "invalid_run"
        assert "invalid_run" in str(run)
        arrived.append(run.counts["copies_arrived"])
    assert arrived == sorted(arrived)
    assert arrived[0] == 0 < arrived[-1]


# A limit on the size of files fails writes as a full disk does, and needs no privileges.
FULL_AT = (200_000, 200_000)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, FULL_AT)


def assert_opens_after_a_full_disk(status, output):
    summary = json.loads(output)
    assert (status, summary["verdict"]) == (3, "invalid_run")
    assert "could not be written" in summary["reasons"][0]
    assert summary["counts"]["copies_arrived"] > 0
    assert support.cli("sql", "latest", "from run", preexec_fn=fill_the_disk).returncode == 0
    assert column(wb.open(), "select count(*) from sightings where point = 'ingress'") == [
        summary["counts"]["copies_arrived"]
    ]


def test_a_disk_that_fills_during_the_load_gives_an_invalid_run_that_opens():
    with flowing(*ENDLESS, "--time-scale", "600") as process:
        # How much one flush holds depends on the machine, so the disk fills only once arrivals are on it.
        wait_for(lambda: wb.open().counts["copies_arrived"])
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, FULL_AT)
        output = process.communicate(timeout=60)[0]
    assert_opens_after_a_full_disk(process.returncode, output)


def test_a_disk_that_fills_while_sealing_gives_an_invalid_run_that_opens():
    done = support.cli("run", "--duration", "10s", "--json", preexec_fn=fill_the_disk)
    assert_opens_after_a_full_disk(done.returncode, done.stdout)


@pytest.mark.long
def test_runs_at_once_get_a_folder_each_and_one_digest_whatever_the_hash_seed(monkeypatch):
    processes = []
    for hash_seed in ("0", "1", "random"):
        monkeypatch.setitem(os.environ, "PYTHONHASHSEED", hash_seed)
        processes.append(start_cli("run", "T12", "--duration", "40m", "--seed", "5", "--rejoin", "--json"))
    summaries = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert len({summary["run_dir"] for summary in summaries}) == 3
    assert {summary["digest"] for summary in summaries} == {
        wb.run("T12", duration="40m", seed=5, rejoin=True).digest
    }
    assert all(summary["checks"] == summaries[0]["checks"] for summary in summaries)
    assert wb.run("T12", duration="40m", seed=6, rejoin=True).digest != summaries[0]["digest"]
