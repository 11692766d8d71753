"""`workbench import`, on recorded runs of the real npm harness. Damaged and older runs are edited copies."""

import json
import shutil
from pathlib import Path

import pytest
from in_process import cli
from npm.harness import RUNS, recorded_runs, run_the_harness
from support import column, fired, small_run, write

import workbench as wb
from workbench.errors import InputError
from workbench.importers import records


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return recorded_runs(tmp_path_factory.mktemp("harness"))


@pytest.fixture(scope="module")
def imported(made, tmp_path_factory):
    suite = wb.import_runs(made, output_dir=tmp_path_factory.mktemp("imported"))
    return {run.summary.scenario: run for run in suite.runs}


@pytest.fixture
def copy(made):
    return lambda name, to="source": Path(shutil.copytree(next(made.glob(f"*-{name}")), to))


def import_one(folder):
    [run] = wb.import_runs(folder).runs
    return run


def summary_of(folder):
    return json.loads((folder / "summary.json").read_bytes())


def edit(path, changes):
    """Sets each dotted key of a JSON file. None removes it."""
    document = json.loads(path.read_bytes())
    for key, value in changes.items():
        *parents, last = key.split(".")
        table = document
        for parent in parents:
            table = table[parent]
        if value is None:
            del table[last]
        else:
            table[last] = value
    path.write_text(json.dumps(document))


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, lines):
    write(path, "".join(json.dumps(line) + "\n" for line in lines))


def shown(document):
    return " ".join(str(document).split())


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def test_a_folder_of_runs_gets_a_verdict_for_each(imported):
    assert {name: run.verdict for name, run in imported.items()} == {
        "nodes": "pass",
        "order": "pass",
        "dedupe": "pass_with_expected_degradation",
        "unfired": "invalid_run",
    }


@pytest.mark.long
def test_fresh_runs_are_read_whole_whether_or_not_their_faults_land(tmp_path):
    (folder := tmp_path / "harness").mkdir()
    fresh = run_the_harness(folder)
    runs = {run.summary.scenario: run for run in wb.import_runs(fresh).runs}
    assert runs.keys() == RUNS.keys()
    for name, run in runs.items():
        recorded = summary_of(next(fresh.glob(f"*-{name}")))
        assert run.summary.status == "completed"
        assert run.counts["generated"] == recorded["simulation"]["generated"]
        assert run.counts["copies_ordered"] == recorded["stream"]["orderedEvents"]
        assert "unreadable" not in run.summary.settings.get("imported.flaws", "")


def test_a_good_run_keeps_the_harness_s_counts_and_shows_its_faults(imported, copy):
    run, recorded = imported["nodes"], summary_of(copy("nodes"))
    assert run.counts["generated"] == run.counts["copies_ordered"] == recorded["simulation"]["generated"] > 0
    faults = {fault["kind"]: fault for fault in run.summary.faults}
    assert faults["jitter"]["touched"] == recorded["simulation"]["jitterExtraDelaysApplied"] > 0
    assert 60_000 <= faults["dark"]["observed_start_ms"] < faults["dark"]["observed_end_ms"]


def test_a_degraded_run_says_why_in_plain_words(imported):
    run = imported["dedupe"]
    reason = (
        f"{run.counts['bypassed']:,} events bypassed dedupe; excused: dedupe was down, and ordering was up"
    )
    assert reason in run.reasons


def test_a_fault_that_never_fired_is_invalid_though_the_run_completed(imported):
    run = imported["unfired"]
    assert run.summary.status == "completed"
    assert "(dark on edge-b) was not witnessed: the harness counted 0 dark windows" in run.reasons[0]


def test_a_recorded_pass_is_invalid_if_the_only_disconnects_come_at_shutdown(copy):
    source = copy("order")
    log = source / "lifecycle.ndjson"
    write_lines(
        log,
        (
            line
            for line in lines_of(log)
            if line.get("status") != "disconnected" or int(line["simulatedElapsedMs"]) >= 600_000
        ),
    )
    run = import_one(source)
    assert run.verdict == "invalid_run"
    assert "transport_outage" in run.reasons[0]
    assert run.reasons[-1].endswith("it recorded pass")


@pytest.mark.parametrize(
    ("changes", "check", "reason"),
    [
        ({"stream.orderedEvents": 1}, "counts_balance", "generated events never left ordering"),
        ({"simulation.generated": 1}, "no_counted_repeat", "repeats reached ordering"),
        ({"monitor.forwardedToOrder": 1}, "counted_routing", "1 event bypassed dedupe"),
        ({"monitor.pendingRows": 1200}, "counted_routing", "ended with 1,200 pending rows"),
        ({"monitor.replayDeliveriesToDedupe": 0}, "counted_routing", "nothing was replayed"),
        ({"shutdown.transportCallbackBoundary": "open"}, "recorded_shutdown", "was open"),
        ({"shutdown.errors": ["stop hung"]}, "recorded_shutdown", "stop hung"),
    ],
)
def test_each_check_overrules_a_recorded_pass(copy, changes, check, reason):
    edit(copy("order") / "summary.json", changes)
    run = import_one("source")
    assert (run.verdict, fired(run)) == ("fail_contract", {check})
    assert reason in run.reasons[0]


@pytest.mark.parametrize(("late", "verdict"), [(3, "pass_with_expected_degradation"), (2, "fail_contract")])
def test_the_drop_policy_excuses_only_as_many_as_came_late(copy, late, verdict):
    source = copy("nodes")
    ordered = summary_of(source)["stream"]["orderedEvents"] - 3
    edit(source / "run-config.json", {"lateArrivalPolicy": "drop"})
    edit(
        source / "summary.json", {"stream.orderedEvents": ordered, "stream.byAnomalyType.late_arrival": late}
    )
    assert import_one(source).verdict == verdict


@pytest.mark.parametrize(("sent", "verdict"), [(3, "pass_with_expected_degradation"), (2, "fail_contract")])
def test_an_outage_of_dedupe_excuses_only_as_many_repeats_as_were_sent(copy, sent, verdict):
    source = copy("dedupe")
    changes = {
        "stream.orderedEvents": summary_of(source)["simulation"]["generated"] + 3,
        "stream.byAnomalyType": {},
        "simulation.duplicatesInjected": sent,
    }
    edit(source / "summary.json", changes)
    assert import_one(source).verdict == verdict


def test_a_cut_off_last_line_is_skipped_and_named(copy, imported):
    log = copy("order") / "heartbeats.ndjson"
    log.write_bytes(log.read_bytes()[:-40])
    run, beats = import_one("source"), "select count(*) from gauges where name = 'ordered'"
    assert run.verdict == "pass"
    assert column(run, beats)[0] == column(imported["order"], beats)[0] - 1
    assert "heartbeats.ndjson: skipped 1 cut-off or unreadable line" in run.summary.not_checked


@pytest.mark.parametrize("left", [None, b"", b'{"outcome": {"sta', b"{}"])
def test_a_run_with_no_usable_summary_is_invalid_and_read_as_far_as_it_goes(copy, left):
    summary = copy("nodes") / "summary.json"
    summary.unlink()
    if left is not None:
        summary.write_bytes(left)
    run = import_one("source")
    assert (run.verdict, run.counts) == ("invalid_run", {})
    assert "summary.json" in run.reasons[0]
    assert [fault["witnessed"] for fault in run.summary.faults] == [True, True]
    assert column(run, "select max(value) from gauges")[0] > 0
    assert "Its files have no final counts." in shown(run.sections.flow())


def test_a_counter_that_is_missing_is_not_called_zero(copy):
    source = copy("nodes")
    (source / "summary.json").unlink()
    (source / "lifecycle.ndjson").unlink()
    assert "the files have no count of delayed sends" in shown(import_one(source).sections.faults())


def test_an_older_layout_is_judged_on_what_it_has(copy, imported):
    source = copy("order")
    dropped = ("shutdown", "outcome.verdict", "monitor.scenarioTransportOutages", "monitor.pendingRows")
    edit(source / "summary.json", dict.fromkeys(dropped))
    for path in [source / "run-config.json", *source.glob("monitor-*")]:
        path.unlink()
    run = import_one(source)
    assert (run.verdict, run.counts) == ("pass", imported["order"].counts)
    assert [fault["kind"] for fault in run.summary.faults] == ["transport_outage", "order_outage"]
    assert "recorded_shutdown: the files keep no record of its shutdown" in run.summary.not_checked


@pytest.fixture
def transport_run(copy):
    """A real run's numbers, laid out as the transport's runner does. Its package does not ship that runner."""
    source, folder = copy("nodes"), Path("transport-runs/2026-06-27T08-28-24-smoke")
    real = summary_of(source)
    config = {"durationMs": 300_000, "maxDrainMs": 120_000, "profile": "typical-real-world-mesh"}
    summary = {
        "outcome": real["outcome"],
        "config": config,
        "timing": {"wallStartedAtIso": real["timing"]["startedAtIso"], "wallElapsedMs": 310_000},
        "generator": {"generatedEvents": real["simulation"]["generated"]},
        "ordering": real["stream"],
    }
    write(folder / "summary.json", json.dumps(summary))
    write(folder / "config.json", json.dumps(config | {"profile": {"name": config["profile"]}}))
    beats = (
        {
            "timestampIso": line["timestampIso"],
            "elapsedMs": int(line["simulatedElapsedMs"]),
            "transport": {"receivedEvents": line["received"]},
            "ordering": {"orderedEvents": line["ordered"]},
        }
        for line in lines_of(source / "heartbeats.ndjson")
    )
    write_lines(folder / "heartbeat.ndjson", beats)
    return folder


def test_a_transport_run_is_read(transport_run, imported):
    run, gauges = import_one(transport_run), "from gauges order by all"
    assert (run.verdict, run.summary.scenario) == ("pass", "smoke")
    assert run.summary.settings["profile"] == "typical-real-world-mesh"
    assert run.counts["copies_ordered"] == imported["nodes"].counts["copies_ordered"]
    assert run.rows(gauges) == imported["nodes"].rows(gauges) != []
    assert 'max_tail_drain = "2m"' in (run.folder / "scenario.toml").read_text()


def test_a_transport_run_with_no_summary_is_not_overlooked(transport_run):
    (transport_run / "summary.json").unlink()
    run = import_one("transport-runs")
    assert (run.verdict, run.summary.duration_ms) == ("invalid_run", 300_000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(copy, imported, encoding):
    for path in copy("order").glob("*json"):
        if said := path.read_text():
            path.write_text(said, encoding=encoding, newline="\r\n")
    run, plain = import_one("source"), imported["order"]
    assert (run.verdict, run.counts, run.summary.not_checked) == (
        "pass",
        plain.counts,
        plain.summary.not_checked,
    )
    assert run.rows("from gauges order by all") == plain.rows("from gauges order by all")


@pytest.mark.parametrize(
    "garbage",
    [b"", b"\x00\xff\xfe\x80", b"[1]", b'{"total": 5}', b"[" * 100_000],
    ids=lambda data: repr(data[:12]),
)
@pytest.mark.parametrize("name", ["summary.json", "heartbeats.ndjson"])
def test_garbage_is_refused_and_leaves_nothing(name, garbage):
    Path("source").mkdir()
    Path("source", name).write_bytes(garbage)
    with pytest.raises(InputError, match="source is not a run of the npm harness: "):
        wb.import_runs("source")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent", "there is no folder"),
        ("notes/a.txt", "is a file"),
        ("notes", "holds no run of the npm harness"),
    ],
)
def test_the_command_refuses_what_is_no_run(source, message):
    write("notes/a.txt", "hello")
    done = cli("import", source)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_run_of_the_workbench_is_sent_to_judge(imported):
    with pytest.raises(InputError, match="workbench judge"):
        wb.import_runs(imported["order"].folder)


@pytest.mark.parametrize("junk", ["\ud800", -1, 1e300, [[]], {"a": None}, True], ids=ascii)
def test_values_of_the_wrong_kind_give_invalid_run(copy, junk):
    # Left as they are, so that the spoilt values beside them are still read.
    kept = ("event", "enabled", "component", "scenarioId")

    def spoil(value):
        if isinstance(value, dict):
            return {key: old if key in kept else spoil(old) for key, old in value.items()}
        return junk

    source = copy("order")
    for path in source.glob("*json"):
        write_lines(
            path, map(spoil, lines_of(path) if path.suffix == ".ndjson" else [json.loads(path.read_bytes())])
        )
    run = import_one(source)
    assert run.verdict == "invalid_run"
    assert "Not checked" in shown(run.document())


def test_runs_of_one_name_are_told_apart_and_a_broken_one_is_listed(copy):
    names = ["2026-01-01T00-00-00Z-night", "2026-01-02T00-00-00Z-night"]
    for name in names:
        copy("nodes", f"all/runs/{name}")
    write("all/runs/broken/summary.json", "<html>")
    write("all/node_modules/tool/summary.json", "{}")
    done = cli("import", "all", "--json")
    verdicts = {run["scenario"]: run["verdict"] for run in json.loads(done.stdout)["runs"]}
    assert (done.returncode, verdicts) == (3, dict.fromkeys(names, "pass") | {"broken": "invalid_run"})


def test_the_source_is_never_changed(copy):
    copy("order", "all/one")
    before = contents(Path("all"))
    assert import_one("all").verdict == "pass"
    for inside in ("all/runs", "all/one/runs"):
        with pytest.raises(InputError, match="inside the folder that is being imported"):
            wb.import_runs("all", output_dir=inside)
    assert contents(Path("all")) == before


def test_no_row_is_invented_for_an_event(imported):
    run = imported["order"]
    for table in ("raw.events", "raw.attempts", "raw.sightings", "fates"):
        assert column(run, f"select count(*) from {table}") == [0]
    assert set(run.summary.latency_ms.values()) == {None}


def test_every_check_of_a_live_run_is_made_or_shown_as_not_made(imported):
    run = imported["order"]
    unmade = {check.name for check in small_run(duration="1m").summary.checks} - {"faults_witnessed"}
    assert {"no_loss", "causal_order"} <= unmade
    assert {run.summary.check(name).status for name in unmade} == {"not_applicable"}
    said = cli("summary", run.folder).stdout.partition("Not checked")[2]
    assert all(name in said for name in unmade)
    assert "no record of each event" in shown(said)


def test_duplicates_names_the_logged_repeats_even_past_the_limit(copy, imported, monkeypatch):
    assert "no repeat reached ordering" in shown(imported["nodes"].duplicates())
    source = copy("nodes")
    edit(source / "summary.json", {"stream.byAnomalyType.duplicate_event": 1})
    logged = [*[{"type": "late_arrival"}] * 5, {"type": "duplicate_event", "eventId": "edge-a-7"}]
    write_lines(source / "anomalies.ndjson", logged)
    monkeypatch.setattr(records, "_MAX_ANOMALIES", 2)
    run = import_one(source)
    assert "1 repeat reached ordering" in shown(run.duplicates())
    assert "edge-a-7" in shown(run.duplicates())
    assert "anomalies.ndjson: left out 3 after the first 2" in run.summary.not_checked
    (source / "anomalies.ndjson").unlink()
    assert "has no anomalies.ndjson" in shown(import_one(source).duplicates())


def test_compare_finds_a_regression_and_claims_nothing_about_latency(copy, imported):
    edit(copy("order") / "summary.json", {"stream.orderedEvents": 1})
    worse = wb.compare(imported["order"], import_one("source"))
    assert "the verdict went from pass to fail_contract" in worse.regressions
    assert "Latency and recovery are not compared" in shown(worse.document())
    assert not wb.compare(imported["order"], imported["dedupe"]).comparable


def test_runs_whose_settings_are_unknown_are_not_comparable(copy):
    source = copy("nodes")
    (source / "run-config.json").unlink()
    edit(source / "summary.json", {"config": None})
    run = import_one(source)
    assert "give no scenario" in wb.compare(run, run).data.why_not_comparable[0]


def test_the_charts_draw_the_heartbeats(imported):
    run = imported["order"]
    data = run.charts.timeline().to_dict()["datasets"]
    assert {row["series"] for row in data["rates"] if row["rate"]} == {"received", "ordered"}
    assert max(row["value"] for row in data["backlog"]) > 0
    assert {row["lane"] for row in data["spans"]} == {"transport_outage edge-a", "order_outage"}
    overlaid = run.charts.overlay(imported["dedupe"]).to_dict()["datasets"]
    assert len({row["run"] for row in overlaid["rates"]}) == 2
    for chart, words in {
        "verdict": "counts_balance",
        "shutdown": "order_draining",
        "latency": "no record of each event",
        "recovery": "does not measure recovery",
    }.items():
        assert words in json.dumps(getattr(run.charts, chart)().to_dict())


@pytest.mark.long
def test_the_report_is_written(imported, tmp_path):
    page = imported["order"].report(tmp_path).read_text(encoding="utf-8")
    assert "a peer disconnected in its window" in page
