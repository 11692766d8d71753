"""The pytest plugin. pytest loads it in every project that has the workbench, so it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

import pytest

if TYPE_CHECKING:
    from workbench.engine.subject import Shared
    from workbench.scenario.loading import ScenarioSource
    from workbench.views.run import Run


class RunScenario(Protocol):
    def __call__(self, scenario: ScenarioSource = None, **options: Any) -> Run: ...


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "workbench_output_dir", "Where run_scenario keeps its runs, from the root folder.", default="runs"
    )


@pytest.fixture(scope="session")
def _workbench_servers() -> Iterator[Shared]:
    from workbench.engine.subject import Shared

    with Shared() as shared:
        yield shared


@pytest.fixture
def run_scenario(request: pytest.FixtureRequest, _workbench_servers: Shared) -> RunScenario:
    """Takes what `workbench.run` takes. Returns the run if it passes, and fails with its counterexamples if not."""
    from workbench.api.running import run_plan
    from workbench.engine.interrupts import Interrupts
    from workbench.explore.launch import plan_run
    from workbench.views.document import Document, Heading

    def run(scenario: ScenarioSource = None, **options: Any) -> Run:
        __tracebackhide__ = True
        default_dir = request.config.rootpath / request.config.getini("workbench_output_dir")
        output_dir, name = options.pop("output_dir", default_dir), options.pop("run_name", request.node.name)
        progress, interrupts = options.pop("progress", False), Interrupts()
        done = run_plan(
            plan_run(scenario, options), _workbench_servers, output_dir, name, progress, interrupts
        )
        request.node.user_properties.append(("workbench_run", str(done.folder)))
        if interrupts.requests:
            raise KeyboardInterrupt
        if not done.passed:
            parts = done.sections
            blocks = [*parts.verdict().blocks, *parts.counterexamples(excused=False).blocks]
            pytest.fail(
                repr(Document([*blocks, Heading("To reproduce"), *parts.reproduce().blocks])), pytrace=False
            )
        return done

    return run
