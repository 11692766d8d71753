"""Runs that an earlier release stored. Never make this archive again: it is the promise that they still open."""

import zipfile
from pathlib import Path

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


@pytest.mark.parametrize("step", [1, -1])
def test_one_query_takes_runs_from_before_and_after_a_table_gained_a_column(step):
    zipfile.ZipFile(Path(__file__).with_name("format-1.zip")).extractall("runs")
    old, new = wb.open("runs/service"), wb.run(duration="1m")
    query = "select count(*), count(is_relay) from replicas"
    with connect_across([old.summary, new.summary][::step], (), query) as connection:
        assert connection.sql(query).fetchall() == [(len(old.rows("from replicas")), 0)]
