import json
from pathlib import Path

import pytest
from in_process import cli
from support import small_run, write

import workbench as wb


@pytest.mark.parametrize(
    ("a", "b", "status", "said"),
    [
        ("passing", "passing", 0, "no regression"),
        ("passing", "failing", 1, "no_loss went from 0 violations"),
        ("failing", "passing", 0, "no regression"),
        ("passing", "degraded", 3, "they differ in faults"),
    ],
)
def test_the_gate(stored, a, b, status, said):
    done = cli("compare", a, b, "--output-dir", stored, "--gate", "--junit", "junit.xml")
    assert (done.returncode, said in done.stdout) == (status, True)
    assert done.stdout.startswith("not comparable" if status == 3 else "The runs are comparable")
    assert ('failures="0" errors="0"' in Path("junit.xml").read_text()) == (status == 0)
    assert cli("compare", a, b, "--output-dir", stored).returncode == 0


def test_slower_recovery_is_a_regression_beyond_the_tolerance():
    fast = small_run("monitor-order-outage")
    slow = small_run("monitor-order-outage", monitor={"replay_rate": 50})
    assert fast.passed and slow.passed
    comparison = wb.compare(None, slow)
    assert comparison.a.folder == fast.folder
    assert [text.split(" rose")[0] for text in comparison.regressions] == ["recovery from order_outage"]
    assert comparison.to_frame().query("part == 'setup'")["name"].tolist() == ["monitor.replay_rate"]
    assert len({row["run"] for row in comparison.chart().to_dict()["datasets"]["delays"]}) == 2
    with pytest.raises(wb.VerdictError, match="recovery from order_outage"):
        comparison.require_pass()
    assert wb.compare(fast, slow, tolerance=10).passed
    assert wb.compare(slow, fast).passed


def test_a_check_that_is_gone_is_a_regression_and_an_invalid_run_is_not_comparable():
    checked = small_run(check=write("mine.sql", "select null::text as problem from events"))
    assert wb.compare(checked, small_run()).regressions == ["mine is no longer checked"]
    crashed = small_run(pipeline={"order": lambda context, emit: 1 / 0})
    found = json.loads(cli("compare", checked.folder, crashed.folder, "--json").stdout)
    assert (found["comparable"], found["verdict"]) == (False, "invalid_run")


def test_more_of_a_permitted_loss_and_a_check_that_stops_applying_are_regressions():
    lenient, strict = (
        wb.run(duration="10m", late_policy="drop", max_late_arrival_ms=ms) for ms in (90_000, 20_000)
    )
    assert lenient.verdict == strict.verdict == "pass_with_expected_degradation"
    assert [text.split(" went")[0] for text in wb.compare(lenient, strict).regressions] == ["no_loss"]
    assert wb.compare(small_run(monitor=True), small_run()).regressions == [
        "expected_routing is no longer checked"
    ]
