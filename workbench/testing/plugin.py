"""The pytest plugin. pytest loads it in every project that has the workbench, so it imports nothing heavy."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

import pytest

if TYPE_CHECKING:
    from workbench.infra.shared import Shared
    from workbench.scenario.loading import ScenarioSource
    from workbench.testing.channel import ChannelDouble
    from workbench.testing.clock import UnitClock
    from workbench.views.many import Suite
    from workbench.views.run import Run


class RunScenario(Protocol):
    def __call__(self, scenario: ScenarioSource = None, **options: Any) -> Run: ...


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "workbench_output_dir", "Where run_scenario keeps its runs, from the root folder.", default="runs"
    )


@pytest.fixture(scope="session")
def _workbench_servers() -> Iterator[Shared]:
    from workbench.infra.shared import Shared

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


@pytest.fixture
def search_service(request: pytest.FixtureRequest, _workbench_servers: Shared) -> Callable[..., Suite]:
    """Takes what `workbench.suite` takes for a service. Returns the search if it passes, and fails with its causes."""
    from workbench.api.running import run_suite
    from workbench.engine.interrupts import Interrupts

    def search(file: str | os.PathLike[str], **options: Any) -> Suite:
        __tracebackhide__ = True
        default_dir = request.config.rootpath / request.config.getini("workbench_output_dir")
        interrupts = Interrupts()
        done = run_suite(
            file, _workbench_servers, interrupts, **{"output_dir": default_dir, "progress": False, **options}
        )
        if interrupts.requests:
            raise KeyboardInterrupt
        if not done.passed:
            pytest.fail(str(done), pytrace=False)
        return done

    return search


@pytest.fixture
def virtual_clock() -> UnitClock:
    """`virtual_clock.run(coroutine)` runs asyncio code with no real waiting."""
    from workbench.testing.clock import UnitClock

    return UnitClock()


@pytest.fixture
def channel_double() -> ChannelDouble:
    """A stand-in for an aio-pika channel, which records each call."""
    from workbench.testing.channel import ChannelDouble

    return ChannelDouble()


@pytest.fixture
def rabbitmq_url(_workbench_servers: Shared) -> Iterator[str]:
    """A virtual host of this test's own, on a real broker that the session shares."""
    from workbench.scenario.service import choose_broker
    from workbench.servers.rabbitmq.brokers import shared_broker

    with shared_broker(_workbench_servers, choose_broker(None, False)).virtual_host("classic") as own:
        yield own.url(own.service, own.host, own.ports[0])


@pytest.fixture
def postgres_url(_workbench_servers: Shared) -> Iterator[str]:
    """A database of this test's own, on a real server that the session shares. Its role is no superuser."""
    from workbench.servers.postgres.server import shared_postgres

    with shared_postgres(_workbench_servers, None).database() as database:
        yield database.url()
