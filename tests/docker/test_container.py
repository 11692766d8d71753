import os

import docker
import pytest
from support import service_run
from testcontainers.core.config import testcontainers_config

import workbench as wb
from workbench.infra.shared import Shared
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker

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
        broker = shared_broker(shared, choose_broker(f"docker:{IMAGE}", False))
        retry = "application:get_env(rabbit, dead_letter_worker_publisher_confirm_timeout)."
        assert broker.control("eval", retry).split()[-1] == "{ok,2000}"
    assert containers() == before


def test_an_engine_elsewhere_is_reached_at_its_own_address(monkeypatch):
    # The gateway of the engine's bridge is an address of the engine's machine, and is not its loopback.
    address = docker.from_env().networks.get("bridge").attrs["IPAM"]["Config"][0]["Gateway"]
    monkeypatch.setattr(testcontainers_config, "tc_host_override", address)
    with Shared() as shared:
        run = service_run(shared, [], broker=f"docker:{IMAGE}", duration="1s")
        assert run.passed, run.reasons
        with shared_broker(shared, choose_broker(f"docker:{IMAGE}", False)).virtual_host("classic") as vhost:
            assert vhost.host == address


def test_an_image_that_cannot_run_is_a_clear_error_each_time():
    with Shared() as shared:
        for _ in range(2):
            with pytest.raises(wb.InputError, match="cannot run the image NOT AN IMAGE"):
                service_run(shared, [], broker="docker:NOT AN IMAGE")
