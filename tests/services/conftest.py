from functools import partial

import pytest
from support import service_run

from workbench.engine.subject import Shared


@pytest.fixture(scope="session")
def shared():
    with Shared() as resources:
        yield resources


@pytest.fixture
def run_service(shared):
    return partial(service_run, shared)
