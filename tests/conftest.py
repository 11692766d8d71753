import gc
from functools import partial

import pytest
from hypothesis import settings

import workbench as wb

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Each run starts with a full collection of garbage, which need not walk pytest's own objects."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A folder with a passing, a degraded and a failing run, for tests that only read."""
    from support import EXAMPLES

    folder = tmp_path_factory.mktemp("stored")
    options = {"duration": "20m", "seed": 7, "output_dir": folder}
    wb.run("monitor-order-outage", run_name="passing", **options)
    wb.run("monitor-dedupe-outage", run_name="degraded", **options)
    wb.run("monitor-order-outage", run_name="failing", pipeline=EXAMPLES / "high_water_dedupe.py", **options)
    return folder


@pytest.fixture(scope="session")
def shared(_workbench_servers):
    return _workbench_servers


@pytest.fixture
def run_service(shared):
    from support import service_run

    return partial(service_run, shared)
