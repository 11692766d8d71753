import shutil
from pathlib import Path

import duckdb
import pytest
from support import cli, column, small_run

import workbench as wb
from workbench.evidence import layout


def test_the_file_stands_alone_and_its_views_use_names(stored):
    with duckdb.connect(
        shutil.copy(wb.open("passing", output_dir=stored).folder / "evidence.duckdb", "e.duckdb")
    ) as plain:
        for view in ("events", "attempts", "sightings", "fates", "holds", "faults", "shutdown", "gauges"):
            assert plain.sql(f"select count(*) > 0 from {view}").fetchall() == [(True,)]
        life = plain.sql(
            "select point from sightings where event_id = 'edge-b-000000000001' order by position"
        )
        assert life.fetchall() == [("ingress",), ("dedupe",), ("order",), ("egress",)]
        [(tags,)] = plain.sql("select tags from duckdb_databases() where database_name = 'e'").fetchall()
        assert tags["storage_version"].startswith("v1.2")


def test_evidence_is_read_only_and_readers_do_not_block_each_other(stored):
    run = wb.open("passing", output_dir=stored)
    with pytest.raises(duckdb.Error, match="read-only"):
        run.sql("delete from raw.sightings")
    assert cli("sql", run.folder, "select count(*) from fates").returncode == 0


def test_folders_made_in_the_same_instant_differ(monkeypatch):
    monkeypatch.setattr(layout, "stamped_name", lambda name: "same")
    assert [layout.create_folder(Path("runs"), "x").name for _ in range(3)] == ["same", "same-2", "same-3"]


def test_awkward_names_stay_text():
    nodes = ["o'brien", 'né "x"; --', "a-1"]
    run = small_run(node_ids=nodes, run_name="../../Mon été", output_dir="my 'runs' é")
    assert (run.verdict, run.folder.parent.name) == ("pass", "my 'runs' é")
    assert set(column(run, "select node_id from fates")) == set(nodes)
    assert run.explain("o'brien-000000000001").data.fate == "delivered"


def test_a_damaged_or_newer_file_is_a_clear_error():
    run = small_run()
    with duckdb.connect(run.folder / "evidence.duckdb") as writable:
        writable.execute("update run set format_version = 99")
    with pytest.raises(wb.InputError, match="format version 99"):
        run.judge()
    (run.folder / "evidence.duckdb").write_bytes(b"not a database")
    with pytest.raises(wb.InputError, match="cannot read"):
        run.judge()


def test_a_damaged_summary_is_worked_out_again():
    run = small_run()
    (run.folder / "summary.json").write_text('{"verdict": "pa')
    assert wb.open().summary == run.summary
