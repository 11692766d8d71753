import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from in_process import cli
from support import EXAMPLES, small_run, start_cli, wait_for, write

import workbench as wb
from workbench.search.sweeps.fault_plans import with_random_faults
from workbench.search.sweeps.trials import Trials

SMALL = {"duration": "10m", "profile": "typical-real-world-mesh", "events_per_second": 6}
SMALL_FLAGS = [word for name, value in SMALL.items() for word in (f"--{name.replace('_', '-')}", value)]
KINDS = ["transport_outage", "dedupe_outage", "order_outage", "replay_failure", "dark", "jitter"]


def digests(sweep):
    return [(run.seed, run.digest) for run in sweep.summaries()]


def stored_results():
    return sum(path.read_text().count("\n") for path in Path("runs").glob("*/results.jsonl"))


def test_a_grid_keeps_evidence_of_failures_only_and_groups_them():
    def dedupe(context, emit):
        is_broken = context.settings.order.late_policy == "drop"
        return wb.reference.dedupe(context, lambda event: (is_broken and event.sequence == 9) or emit(event))

    grid = {"late-policy": ["flag", "drop"], "dedupe.window": ["10m", "20m"]}
    sweep = wb.sweep(
        seeds=[3, 8], grid=grid, pipeline=dedupe, check=EXAMPLES / "within_ten_minutes.sql", **SMALL
    )
    assert sweep.verdict == "fail_contract"
    assert [(cause.cause, cause.runs) for cause in sweep.causes] == [("no_loss", 4)]
    assert [run.folder for run in sweep.runs] != [] and len(wb.runs()) == len(sweep.runs) == 4
    assert sweep.sql(
        "select late_policy, count(*), sum(lost) from runs group by all order by 1"
    ).fetchall() == [
        ("drop", 4, 12),
        ("flag", 4, 0),
    ]
    lost = sweep.sql(
        "select distinct seed, event_id from fates join runs using (run) where fate = 'lost' order by all"
    )
    assert lost.fetchall() == [(seed, f"edge-{n}-000000000009") for seed in (3, 8) for n in "abc"]
    assert sweep.sql("select count(*) from checks where name = 'within_ten_minutes'").fetchall() == [(8,)]
    assert sweep.to_frame().groupby("dedupe.window").size().to_dict() == {"10m": 4, "20m": 4}
    cells = sweep.chart().to_dict()["datasets"]["cells"]
    assert {(cell["x"], cell["y"]): cell["did not pass"] for cell in cells} == {
        **{("flag", window): "0/2" for window in grid["dedupe.window"]},
        **{("drop", window): "2/2" for window in grid["dedupe.window"]},
    }
    worst = sweep.worst
    assert wb.run(worst.folder / "scenario.toml", pipeline=dedupe).digest == worst.digest
    assert digests(wb.open_sweep()) == digests(sweep)


def test_the_command_gives_json_junit_markdown_and_sql():
    broken = ["--pipeline", EXAMPLES / "high_water_dedupe.py", "--duration", "10m"]
    files = ["--junit", "junit.xml", "--markdown", "summary.md"]
    done = cli("sweep", "--seeds", 3, "--seed", 5, *broken, *files, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "fail_contract")
    assert [run["seed"] for run in result["runs"]] == [5, 6, 7]
    assert len(ElementTree.parse("junit.xml").findall(".//failure")) == 3
    assert "0 of 3 runs passed" in Path("summary.md").read_text()
    for many in (result["sweep_dir"], "all"):
        rows = json.loads(
            cli("sql", many, "select count(*) n from fates where fate = 'lost'", "--json").stdout
        )
        assert rows == [{"n": sum(run["counts"]["lost"] for run in result["runs"])}]
    assert "Failures by cause" in cli("summary", result["sweep_dir"]).stdout
    assert cli("run", Path(result["runs"][0]["run_dir"], "scenario.toml")).returncode == 1


@pytest.mark.long
def test_a_killed_sweep_leaves_no_worker_and_resumes_only_with_the_same_code():
    write("helper.py", "from workbench.reference import order\n")
    write("mine.py", "def order(context, emit):\n    import helper\n    return helper.order(context, emit)\n")
    arguments = ["sweep", *SMALL_FLAGS, "--pipeline", "mine.py", "--resume", "--json"]
    process = start_cli(*arguments, "--seeds", 5_000)
    try:
        wait_for(lambda: stored_results() >= 3)
        workers = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.kill()
        process.communicate()
    assert workers
    wait_for(lambda: not any(map(is_alive, workers)))
    cut_short = wb.open_sweep()
    assert cut_short.verdict == "invalid_run"
    with (cut_short.folder / "results.jsonl").open("a") as results:
        results.write('\n{"seed": 1, "ce')

    count = len(cut_short.results) + 4
    resumed = json.loads(support.cli(*arguments, "--seeds", count).stdout)
    assert (resumed["verdict"], len(resumed["runs"]), Path(resumed["sweep_dir"])) == (
        "pass",
        count,
        cut_short.folder,
    )
    assert stored_results() == count + 1
    assert sorted(path.name for path in cut_short.folder.iterdir() if path.is_dir()) == []

    write("helper.py", "from workbench.reference import dedupe as order\n")
    changed = json.loads(support.cli(*arguments, "--seeds", 2).stdout)
    assert (changed["verdict"], "nothing was resumed" in changed["notes"][0]) == ("fail_contract", True)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.long
def test_ctrl_c_ends_a_sweep_as_invalid_and_stores_no_interrupted_run():
    process = subprocess.Popen(
        [sys.executable, "-m", "workbench", "sweep", "--seeds", "5000", "--duration", "1h", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        wait_for(stored_results)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in errors) == (3, False)
    assert {run["verdict"] for run in json.loads(output)["runs"]} == {"pass"}


@pytest.mark.long
def test_a_worker_that_dies_costs_no_run_unless_the_run_always_kills_it():
    once = str(Path("died-once").absolute())

    def order(context, emit):
        draw = context.random.random()
        if draw == draws[3] or (draw == draws[2] and not Path(once).exists()):
            if draw == draws[2]:
                Path(once).touch()
            os._exit(1)
        return wb.reference.order(context, emit)

    draws = {}
    for seed in (2, 3):
        small_run(
            seed=seed,
            pipeline={
                "order": lambda c, e, s=seed: (
                    draws.update({s: c.random.random()}),
                    wb.reference.order(c, e),
                )[1]
            },
        )
    sweep = wb.sweep(seeds=4, pipeline=order, **SMALL)
    assert (sweep.verdict, [run.seed for run in sweep.summaries()]) == ("invalid_run", [1, 2, 4])
    assert Path(once).exists()
    assert sweep.notes == ["seed 3 gave no result in 3 tries: its worker died"]
    assert 'name="finished"' in sweep.junit()


@pytest.mark.long
def test_dask_workers_with_their_own_folders_give_the_same_digests_though_one_is_killed():
    write("project/lib/stages.py", (EXAMPLES / "careless_monitor.py").read_text())
    write("project/mine.py", "from lib.stages import monitor\n")
    options = {"seeds": 14, "random_faults": 4, **SMALL}
    local = wb.sweep(pipeline="project/mine.py", output_dir="local", **options)
    assert {"pass", "fail_contract"} <= {run.verdict for run in local.summaries()}

    with ExitStack() as stack:

        def start(folder, *command):
            Path(folder).mkdir()
            environment = os.environ | {"TMPDIR": str(Path(folder).absolute())}
            process = subprocess.Popen([sys.executable, "-m", *command], cwd=folder, env=environment)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        start(
            "scheduler",
            "distributed.cli.dask_scheduler",
            *loopback,
            "--port",
            "0",
            "--scheduler-file",
            "at.json",
        )

        def address():
            with suppress(OSError, ValueError):
                return json.loads(Path("scheduler/at.json").read_text())["address"]

        worker = [
            "distributed.cli.dask_worker",
            wait_for(address),
            *loopback,
            "--no-nanny",
            "--nthreads",
            "1",
        ]
        doomed = start("first", *worker)
        flags = [*SMALL_FLAGS, "--seeds", 14, "--random-faults", 4, "--pipeline", "project/mine.py"]
        sweeping = start_cli("sweep", *flags, "--scheduler", address())
        stack.callback(sweeping.kill)
        wait_for(stored_results)
        # From here on, only the copy that travels with each job can be used.
        Path("project").rename("gone")
        doomed.kill()
        assert stored_results() < 14
        start("second", *worker)
        sweeping.communicate(timeout=240)
    remote = wb.open_sweep()
    assert (sweeping.returncode, digests(remote)) == (1, digests(local))
    Path("gone").rename("project")
    last = remote.runs[-1]
    assert last.judge().counts == last.counts
    assert wb.run(last.folder / "scenario.toml").digest == last.digest


def test_any_executor_will_do():
    with ThreadPoolExecutor(2) as threads:
        sweep = wb.sweep(seeds=2, executor=threads, keep_all=True, **SMALL)
    assert [run.digest for run in sweep.runs] == [small_run(seed=seed).digest for seed in (1, 2)]
    assert len(sweep.chart().to_dict()["datasets"]["cells"]) == 2


@pytest.mark.long
def test_random_plans_raise_no_false_alarm_on_the_reference():
    sweep = wb.sweep(seeds=30, random_faults=5, **SMALL)
    assert (sweep.causes, len(sweep.results)) == ([], 30)
    assert {kind for (kind,) in sweep.sql("select kind from faults where witnessed").fetchall()} == set(KINDS)


@given(st.integers(0, 2**40), st.integers(1, 8), st.sampled_from(["30s", "5m", "20m", "8h"]))
def test_a_random_plan_follows_from_its_seed_and_lies_in_the_run(seed, most, duration):
    base = wb.load_scenario(seed=seed, duration=duration)
    plan = with_random_faults(base, KINDS, most)
    assert plan == with_random_faults(base, KINDS, most)
    assert 1 <= len(plan.windows()) <= most
    assert all(w.end_ms <= 0.8 * base.duration_ms for w in plan.windows() if w.fault.kind != "replay_failure")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds", 0], "--seeds: must be greater than 0"),
        (["--seeds", 10**9], "1 to 100,000 runs"),
        (["--grid", "late_polcy=flag"], "did you mean 'late_policy'"),
        (["--grid", "late_policy=flag,dorp"], "did you mean 'drop'"),
        (["--grid", "late_policy"], "KEY=A,B"),
        (["--grid", "duration=1m,2m", "--duration", "3m"], "given twice"),
        (["--random-faults", 2, "--fault-kinds", "reset"], "does not support the reset fault"),
        (["--grid", "profile.duplicates=0.1"], "give profile whole"),
        (["--workers", 0], "--workers must be"),
        (["--pipeline", "lacking.py", "--duration", "1m"], "lacks push(), close()"),
    ],
)
def test_refusals_leave_nothing(arguments, message):
    write("lacking.py", "def order(context, emit):\n    return object()\n")
    done = cli("sweep", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not list(Path("runs").glob("*"))


@pytest.mark.long
def test_resuming_neither_drops_a_stored_failure_nor_overlooks_code_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src")
    write("src/impl.py", "from workbench.reference import dedupe as order\n")
    write("mine.py", "from impl import order\n")
    arguments = ["sweep", *SMALL_FLAGS, "--pipeline", "mine.py", "--resume", "--seeds", 1]
    assert support.cli(*arguments).returncode == 1
    assert "resumed with 1 runs done" in support.cli(*arguments, "--seed", 50).stdout
    assert [run.seed for run in wb.open_sweep().summaries()] == [1, 50]
    write("src/impl.py", "from workbench.reference import order\n")
    assert support.cli(*arguments).returncode == 0


def test_any_change_in_a_services_folder_is_other_code():
    write("svc/service.toml", '[service]\ncommand = ["{python}", "-m", "app.main"]\n')
    prints = []
    for text in ("a = 1", "a = 1", "a = 2"):
        write("svc/app/helper.py", text)
        prints.append(Trials("svc/service.toml", {}, 1, {}, None, None).fingerprint)
    assert prints[0] == prints[1] != prints[2]
