"""One node in a container, through testcontainers."""

from contextlib import suppress
from typing import Any

from docker.errors import DockerException
from testcontainers.core.container import DockerContainer

from workbench.infra.brokers.base import LOOPBACK, BrokerError
from workbench.infra.brokers.managed import PATIENCE_S, PLUGINS, ManagedBroker
from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice


class ContainerBroker(ManagedBroker):
    """testcontainers' own RabbitMQ class needs pika and exposes AMQP alone, so this uses the plain container."""

    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        super().__init__(choice, reaper)
        self._container: Any = None

    def stop_node(self, node: int, kill: bool) -> None:
        self._engine.kill() if kill else self._engine.stop(timeout=PATIENCE_S)
        self._engine.wait()

    def close(self) -> None:
        if self._container:
            with suppress(DockerException, OSError):
                self._container.stop()

    @property
    def _engine(self) -> Any:
        return self._container.get_wrapped_container()

    def _launch(self, node: int) -> None:
        try:
            self._engine.start() if self._container else self._create()
        except (DockerException, OSError) as error:
            raise BrokerError(f"cannot run the image {self.choice.detail}: {error}") from None

    def _create(self) -> None:
        container: Any = DockerContainer(self.choice.detail, hostname="workbench")
        # Fixed, and on loopback. Ports that the engine picks are open to the network, and change on a restart.
        container.ports.update(
            {"5672/tcp": (LOOPBACK, self._amqp_ports[0]), "15672/tcp": (LOOPBACK, self._http_ports[0])}
        )
        container.with_copy_into_container(self._configuration({}).encode(), "/etc/rabbitmq/rabbitmq.conf")
        container.with_copy_into_container(PLUGINS.encode(), "/etc/rabbitmq/enabled_plugins")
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
