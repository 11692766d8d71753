import pytest

from workbench.api.running import run_plan
from workbench.drills.planning import drill_scenario
from workbench.engine.interrupts import Interrupts
from workbench.explore.launch import plan_run


@pytest.fixture
def drill(shared):
    """As `wb.drill`, on the servers that the tests share."""

    def run(name, file=None, **options):
        return run_plan(
            plan_run(drill_scenario(name, file, options), {}), shared, "runs", None, False, Interrupts()
        )

    return run
