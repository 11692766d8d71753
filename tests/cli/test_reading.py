import json

import pytest
from in_process import cli
from support import column

import workbench as wb


@pytest.fixture
def read(stored):
    def command(*arguments):
        done = cli(*arguments, "--output-dir", stored)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return command


def test_every_reader_shows_the_same_verdict(read, stored):
    run = wb.open(output_dir=stored)
    assert run.verdict == "fail_contract"
    for arguments in (
        ["latest"],
        ["summary", "latest"],
        ["summary", run.folder],
        ["summary", run.folder.name[:-3]],
    ):
        assert read(*arguments).startswith("fail_contract  monitor-order-outage")
    assert read("list").splitlines()[-1].split()[:2] == [run.folder.name, "fail_contract"]
    judged = cli("judge", run.folder, "--json")
    assert (judged.returncode, json.loads(judged.stdout)) == (1, read("summary", "failing", "--json"))


def test_a_name_must_pick_one_run(stored):
    for name, message in (("2", "matches 3 runs"), ("pasing", "did you mean")):
        done = cli("summary", name, "--output-dir", stored)
        assert (done.returncode, message in done.stderr) == (2, True)


def test_compare(read):
    found = read("compare", "passing", "failing", "--json")
    assert [row["name"] for row in found["setup"]] == ["pipeline"]
    assert {"name": "no_loss", "a": "held", "b": "violated"} in found["checks"]
    assert "identical" in read("compare", "passing", "passing")
    assert "order_outage" in read("compare", "passing", "degraded")


def test_duplicates(read, stored):
    rows = read("duplicates", "degraded", "--json")["duplicates"]
    assert len(rows) == wb.open("degraded", output_dir=stored).counts["duplicated"] > 0
    assert {row["cause"] for row in rows} == {"a copy bypassed dedupe"}
    assert read("duplicates", "passing").startswith("No events left")


def test_explain(read, stored):
    run = wb.open("passing", output_dir=stored)
    [event_id] = column(
        run,
        "select event_id from holds join fates using (event_id) where attempts = 1 order by buffered_position limit 1",
    )
    life = read("explain", "passing", event_id, "--json")
    points = ["created", "send", "ingress", "buffer", "release", "dedupe", "order", "egress"]
    assert (life["fate"], [step["point"] for step in life["steps"]]) == ("delivered", points)
    assert life["steps"][3]["faults"] == ["order_outage"]
    lost = wb.open("failing", output_dir=stored).checks["no_loss"].examples[0]
    story = read("explain", "failing", lost)
    assert story.startswith(f"lost  {lost}")
    assert "entered dedupe" in story.partition("Causal neighbours")[0].strip().splitlines()[-1]
    assert cli("explain", run.folder, "edge-a-1").returncode == 2


def test_sql(read, stored):
    lost = wb.open("failing", output_dir=stored).counts["lost"]
    assert read("sql", "failing", "select count(*) as n from fates where fate = 'lost'", "--json") == [
        {"n": lost}
    ]
    assert "first 1,000 rows" in read("sql", "failing", "from events")
    done = cli("sql", "failing", "from fatez", "--output-dir", stored)
    assert (done.returncode, "fates" in done.stderr) == (2, True)


def test_scenarios_lists_every_profile_of_the_npm_harness():
    listed = json.loads(cli("scenarios", "--json").stdout)
    assert (len(listed["profiles"]), len(listed["scenarios"])) == (17, 22)
