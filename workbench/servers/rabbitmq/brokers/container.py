"""One node in a container, through testcontainers."""

from contextlib import suppress
from typing import Any

from docker.errors import DockerException
from testcontainers.core.container import DockerContainer

from workbench.infra.ports import LOOPBACK
from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice
from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.brokers.managed import ADVANCED_CONFIG, PATIENCE_S, PLUGINS, ManagedBroker

_FILES = "/etc/rabbitmq"
_THIS_MACHINE = ("localhost", LOOPBACK, "::1")


class ContainerBroker(ManagedBroker):
    """testcontainers' own RabbitMQ class needs pika and exposes AMQP alone, so this uses the plain container."""

    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        super().__init__(choice, reaper)
        self._container: Any = None

    def stop_node(self, node: int, kill: bool) -> None:
        self._engine.kill() if kill else self._engine.stop(timeout=PATIENCE_S)
        self._engine.wait()

    def close(self) -> None:
        container, self._container = self._container, None
        if container:
            with suppress(DockerException, OSError):
                container.stop()

    @property
    def _engine(self) -> Any:
        return self._container.get_wrapped_container()

    def _launch(self, node: int) -> None:
        try:
            self._engine.start() if self._container else self._create()
        except (DockerException, OSError) as error:
            self.close()  # The next run of a suite must not find half a container.
            raise BrokerError(f"cannot run the image {self.choice.detail}: {error}") from None

    def _create(self) -> None:
        container: Any = DockerContainer(self.choice.detail, hostname="workbench")
        # A remote engine's loopback is out of reach, and the name that we know it by may be none of its own addresses.
        host = container.get_docker_client().host()
        self._host, interface = (LOOPBACK, LOOPBACK) if host in _THIS_MACHINE else (host, "")
        # Fixed, because ports that the engine picks change on a restart.
        container.ports.update(
            {"5672/tcp": (interface, self._amqp_ports[0]), "15672/tcp": (interface, self._http_ports[0])}
        )
        for variable, name, text in (
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf", self._configuration({})),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config", ADVANCED_CONFIG),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins", PLUGINS),
        ):
            container.with_copy_into_container(text.encode(), f"{_FILES}/{name}")
            container.with_env(variable, f"{_FILES}/{name}")
        self._container = container
        container.start()

    def _is_running(self, node: int) -> bool:
        if not self._container:
            return False
        self._engine.reload()
        return bool(self._engine.status == "running")

    def _output(self, node: int) -> str:
        return str(self._engine.logs().decode(errors="replace"))

    def _rabbitmqctl(self, node: int, arguments: list[str]) -> tuple[int, str]:
        status, output = self._engine.exec_run(["rabbitmqctl", *arguments])
        return status, output.decode(errors="replace")
