import json
from itertools import count
from pathlib import Path

import pytest
from in_process import cli
from support import EXAMPLES, small_run, write

import workbench as wb
from workbench.search.simpler import pinned


@pytest.mark.long
def test_a_sweep_finds_a_bug_that_needs_two_faults_and_shrink_leaves_those_two():
    careless = ["--pipeline", EXAMPLES / "careless_monitor.py", "--duration", "20m"]
    assert cli("sweep", *careless, "--random-faults", 5, "--seeds", 100, "--fail-fast").returncode == 1
    found = wb.open()
    assert len(found.summary.faults) > 2
    done = cli("shrink", "latest", "--json", "--to", "ci/minimal.toml")
    smallest = json.loads(done.stdout)
    assert (done.returncode, smallest["shrink"]["failure"]) == (1, "no_loss")
    assert sorted(fault["kind"] for fault in smallest["faults"]) == ["dedupe_outage", "order_outage"]
    assert smallest["counts"]["generated"] < 0.02 * found.counts["generated"]
    assert len([run for run in wb.runs() if "shrunk" in run.folder.name]) == 1
    assert wb.run("ci/minimal.toml").digest == smallest["digest"]
    assert wb.run("ci/minimal.toml", pipeline={"monitor": wb.reference.monitor}).passed


@pytest.mark.parametrize("name", ["T12", "monitor-replay-retry-backoff"])
def test_pinning_a_scenario_changes_nothing(name):
    scenario = wb.load_scenario(name, duration="70m", events_per_second=2, rejoin=True)
    assert wb.run(pinned(scenario)).digest == wb.run(scenario).digest


def test_a_crash_shrinks_to_the_same_crash():
    def order(context, emit):
        return wb.reference.order(context, lambda event: emit(event) if event.sequence < 5 else {}[event.id])

    shrunk = wb.shrink(small_run("monitor-order-outage", pipeline=order))
    assert "raised KeyError" in shrunk.run.reasons[0]
    assert (shrunk.run.summary.faults, shrunk.run.summary.settings["nodes"]) == ([], "1")
    assert 5 <= shrunk.run.counts["generated"] < 30


def losing(when):
    runs = count(1)

    def dedupe(context, emit):
        loses = when(next(runs))
        return wb.reference.dedupe(context, lambda event: (loses and event.sequence == 1) or emit(event))

    return dedupe


def test_a_failure_that_does_not_replay_is_invalid_and_writes_no_scenario():
    shrunk = wb.shrink(small_run(pipeline=losing(lambda run: run == 1)))
    assert (shrunk.verdict, shrunk.reproduced, shrunk.file) == ("invalid_run", (0, 1), None)


def test_on_the_wall_clock_it_counts_reproductions_and_keeps_to_its_budget():
    run = small_run(pipeline=losing(lambda run: run % 2), duration="20s", time_scale=600)
    shrunk = wb.shrink(run, budget="1ms", repeats=4)
    assert (shrunk.reproduced, shrunk.reduction.stopped_by) == ((2, 4), "the budget ran out")
    assert "reproduced 2 of 4" in str(shrunk)


@pytest.mark.long
def test_a_check_of_the_users_can_be_the_one_that_keeps_failing():
    write("few.sql", "select event_id, case when sequence = 3 then 'a third' end as problem from events")
    original = small_run(pipeline=losing(lambda _: True), check="few.sql")
    shrunk = wb.shrink(original, failing="few", to="ci/few.toml")
    assert wb.prune(keep=0) == [original.folder.relative_to(Path.cwd()), Path(shrunk.run.summary.run_dir)]
    Path("few.sql").unlink()
    assert wb.run(shrunk.file, pipeline={"dedupe": wb.reference.dedupe}).checks["few"].violations == 1


def test_refusals(stored):
    for arguments, message in [
        (["passing"], "there is no failure to shrink"),
        (["failing", "--failing", "no_los"], "did you mean 'no_loss'"),
        (["failing", "--to", "mine.py"], "must end in .toml"),
        (["failing", "--budget", "5"], "has no unit"),
    ]:
        done = cli("shrink", *arguments, "--output-dir", stored)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
