import os

import docker
import pytest
from support import service_run

import workbench as wb
from workbench.infra.shared import Shared

IMAGE = os.environ.get("WORKBENCH_TEST_IMAGE", "rabbitmq:4.2-management")


def containers():
    return docker.from_env().containers.list(all=True, filters={"ancestor": IMAGE})


def test_faults_on_one_container_that_is_then_removed():
    before = containers()
    with Shared() as shared:
        for kind in ("reset", "broker_restart", "broker_kill", "memory_alarm"):
            run = service_run(shared, [{"kind": kind, "at": "1s"}], broker=f"docker:{IMAGE}", duration="8s")
            assert run.passed, run.reasons
            assert run.summary.faults[0]["witnessed"]
        [container] = set(containers()) - set(before)
        assert {port[0]["HostIp"] for port in container.ports.values() if port} == {"127.0.0.1"}
    assert containers() == before


def test_an_image_that_cannot_run_is_a_clear_error():
    with Shared() as shared, pytest.raises(wb.InputError, match="cannot run the image NOT AN IMAGE"):
        service_run(shared, [], broker="docker:NOT AN IMAGE")
