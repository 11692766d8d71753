"""Runs that an earlier release stored. Never make these archives again: they are the promise that they still open."""

import zipfile
from pathlib import Path

import duckdb
import pytest

import workbench as wb
from workbench.explore.across import connect_across


@pytest.mark.parametrize(
    ("name", "verdict"), [("pipeline", "pass_with_expected_degradation"), ("service", "fail_contract")]
)
def test_format_1_opens_is_judged_and_is_charted(name, verdict):
    zipfile.ZipFile(Path(__file__).with_name("format-1.zip")).extractall("runs")
    run = wb.open(f"runs/{name}")
    stored, again = run.summary, run.judge()
    assert (stored.format_version, stored.verdict, again.verdict, again.digest) == (
        1,
        verdict,
        verdict,
        stored.digest,
    )
    assert stored.counts.items() <= again.counts.items()
    assert run.explain(run.rows("from events limit 1")[0]["event_id"]).data.fate == "delivered"
    for chart in (run.charts.verdict(), run.charts.replay(), run.charts.shutdown()):
        assert chart.to_dict()["datasets"]
    assert wb.load_scenario(run.folder / "scenario.toml").name == stored.scenario


def unpacked(name):
    zipfile.ZipFile(Path(__file__).with_name("format-1-systems.zip")).extractall("runs")
    return wb.open(f"runs/{name}")


@pytest.mark.parametrize("name", ["careful", "silent", "outbox", "reconnect"])
def test_a_system_of_format_1_is_whole_and_keeps_its_verdict(name):
    run = unpacked(name)
    file, stored, again = run.folder / "evidence.duckdb", run.summary, run.judge()
    before = file.read_bytes()
    assert (again.verdict, again.counts, again.digest) == (stored.verdict, stored.counts, stored.digest)
    # Poison that was parked used to be an excused loss.
    corrected = {"no_loss": "held"} if name == "careful" else {}
    assert ({check.name: check.status for check in stored.checks} | corrected).items() <= {
        check.name: check.status for check in again.checks
    }.items()
    with duckdb.connect(file, read_only=True) as plain:
        for (table,) in plain.sql("show tables").fetchall():
            columns = ", ".join(f'"{column}"' for column in plain.table(table).columns)
            query = f"select {columns} from {table} order by all"
            assert run.sql(query).fetchall() == plain.sql(query).fetchall(), table
    assert len(run.rows("from steps")) == len(run.rows("from sightings")) > 0
    assert file.read_bytes() == before


def test_the_journal_of_a_killed_run_of_format_1():
    run = unpacked("killed")
    assert (run.verdict, run.summary.format_version, run.counts["delivered"] > 20) == ("invalid_run", 1, True)
    effects = len(run.rows("from steps where step = 'effect'"))
    assert (effects, run.counts["delivered"], run.counts["duplicated"]) == (62, 61, 1)


def test_one_query_takes_runs_of_both_formats():
    old, new = unpacked("outbox"), wb.run(duration="1m")
    query = "select part, count(*) from replicas group by part order by part"
    with connect_across([new.summary, old.summary], (), query) as connection:
        assert connection.sql(query).fetchall() == [("relay", 2), ("service", 2)]


def test_a_run_that_other_sql_interpreted_is_corrected_when_it_is_opened(run_service):
    run = run_service([{"kind": "reset", "after": "publish"}], duration="1s")
    with duckdb.connect(run.folder / "evidence.duckdb") as plain:
        plain.execute("delete from raw.sightings; update faults set recovery_ms = null")
        plain.execute("update raw.interpretation set digest = 'of an earlier release'")
    again = run.judge()
    assert (again.passed, again.counts, again.faults) == (True, run.counts, run.summary.faults)
