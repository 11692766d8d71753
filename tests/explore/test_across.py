from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

import workbench as wb
from workbench.explore.across import connect_across


@pytest.fixture
def sweep():
    def run(scenario):
        with ThreadPoolExecutor(1) as executor:
            return wb.sweep(scenario, seeds=2, duration="3m", events_per_second=3, executor=executor)

    return run


def test_runs_with_no_fault_and_no_failure_have_every_column(sweep):
    calm = sweep("default")
    assert str(calm.faults()).strip() == "No run had a fault."
    for query in (
        "from faults where witnessed and recovery_ms > 1.5 and node_id like 'edge%'",
        "from runs where cause like 'no%' or list_contains(faults, 'dark')",
    ):
        assert calm.sql(query).fetchall() == []


def test_a_count_that_only_a_later_run_has_is_a_column(sweep):
    first, second = sweep("default").summaries()
    runs = [first, msgspec.structs.replace(second, counts={"bypasses_counted": 4})]
    query = "select bypasses_counted from runs order by run"
    assert connect_across(runs, (), query).execute(query).fetchall() == [(None,), (4,)]


def test_the_slowest_recovery_counts_the_runs_that_never_recovered(sweep):
    outages = sweep("monitor-order-outage")
    first, second = outages.summaries()

    def row():
        [table] = outages.faults().blocks
        return table.rows[0]

    first.faults[0]["recovery_ms"], second.faults[0]["recovery_ms"] = 1500.0, 20.0
    assert row() == ("order_outage", 2, 2, 0, 0, "1.5s")
    second.faults[0]["recovery_ms"] = None
    assert row() == ("order_outage", 2, 2, 1, 0, "never")
    second.status = "crashed"
    assert row() == ("order_outage", 2, 2, 0, 1, "at least 1.5s")
    first.faults[0]["recovery_ms"], first.status = None, "crashed"
    assert row() == ("order_outage", 2, 2, 0, 2, "unknown")
