from functools import partial

import pytest
from support import service_run

from workbench.infra.shared import Shared


@pytest.fixture(scope="session")
def shared():
    with Shared() as resources:
        yield resources


@pytest.fixture
def run_service(shared):
    return partial(service_run, shared)
