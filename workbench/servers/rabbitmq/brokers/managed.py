"""A broker that the workbench started, and so may break. Every call here blocks."""

import json
import secrets
import socket
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.reaper import Reaper
from workbench.scenario.service import MAX_MESSAGE_BYTES, BrokerChoice
from workbench.servers.rabbitmq.brokers.base import Broker, BrokerError, Login, VirtualHost
from workbench.servers.rabbitmq.management import Management, NotFound, path_of

PATIENCE_S = 120
PLUGINS = "[rabbitmq_management].\n"
# A dead letter that a full queue refused is tried again after three minutes by default, which no run could wait for.
# Nor for the once a minute that a channel looks for acks that are overdue.
ADVANCED_CONFIG = (
    "[{rabbit, [{dead_letter_worker_publisher_confirm_timeout, 2000}, {channel_tick_interval, 1000}]}].\n"
)
_NORMAL_WATERMARK = "0.6"


class ManagedBroker(Broker):
    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        super().__init__(choice, reaper)
        self.nodes = range(choice.nodes)
        self._host = LOOPBACK
        self._admin = Login("workbench", secrets.token_hex(16))
        ports = free_ports(2 * choice.nodes)
        self._amqp_ports, self._http_ports = ports[::2], ports[1::2]
        self._version = ""
        self._alarmed = False
        self._spent: list[str] = []
        self._starting = threading.Lock()

    @abstractmethod
    def _launch(self, node: int) -> None: ...

    @abstractmethod
    def _is_running(self, node: int) -> bool: ...

    @abstractmethod
    def _output(self, node: int) -> str: ...

    @abstractmethod
    def _rabbitmqctl(self, node: int, arguments: list[str]) -> tuple[int, str]: ...

    @abstractmethod
    def stop_node(self, node: int, kill: bool) -> None: ...

    @property
    def description(self) -> str:
        return f"RabbitMQ {self._version}" + (f", {len(self.nodes)} nodes" if len(self.nodes) > 1 else "")

    def start(self) -> None:
        """Returns once every node serves AMQP and its management API."""
        with self._starting:
            for node in self.nodes:
                if not self._is_running(node):
                    self._launch(node)
        deadline = time.monotonic() + PATIENCE_S
        for node in self.nodes:
            while not self._is_serving(node):
                if not self._is_running(node) or time.monotonic() > deadline:
                    raise BrokerError(f"RabbitMQ did not start: {self._output(node)[-1_500:].strip()}")
                time.sleep(0.05)

    @contextmanager
    def virtual_host(self, default_queue_type: str) -> Iterator[VirtualHost]:
        """A fresh one, with a user of the same name, on a healthy broker, whatever the last run did to it."""
        self.start()
        if self._alarmed:
            self.set_memory_alarm(False)
        login = Login(name := f"run-{secrets.token_hex(4)}", secrets.token_hex(16))
        try:
            self.request("PUT", f"vhosts/{name}", {"default_queue_type": default_queue_type})
            self.set_password(login)
            for user in (name, self._admin.user):
                self.request(
                    "PUT", f"permissions/{name}/{user}", dict.fromkeys(("configure", "write", "read"), ".*")
                )
            yield VirtualHost(self._host, self._amqp_ports, name, login, self._admin)
        finally:
            with self._starting:
                spent, self._spent = [*self._spent, f"vhosts/{name}", f"users/{name}"], []
            with suppress(BrokerError):
                while spent:
                    with suppress(NotFound):
                        self.request("DELETE", spent[-1])
                    spent.pop()
            self._spent += spent  # If the run has left the broker down, these go when the next one ends.

    def set_password(self, login: Login) -> None:
        self.request("PUT", f"users/{login.user}", {"password": login.password, "tags": ""})

    def set_memory_alarm(self, on: bool) -> None:
        self._alarmed = on
        self.control("set_vm_memory_high_watermark", "0.000001" if on else _NORMAL_WATERMARK)

    def leader_of(self, vhost: str, queue: str) -> int | None:
        rows = json.loads(self.control("list_queues", "-p", vhost, "name", "leader", "--formatter", "json"))
        leader = next((str(row["leader"]) for row in rows if row["name"] == queue), "")
        return next((node for node in self.nodes if leader.startswith(f"node{node}@")), None)

    def home_of(self, vhost: str, queue: str) -> int | None:
        """The node that a classic queue is on."""
        home = str(self.request("GET", path_of("queues", vhost, queue) + "?disable_stats=true").get("node"))
        return next((node for node in self.nodes if home.startswith(f"node{node}@")), None)

    def control(self, *arguments: str) -> str:
        status, output = self._rabbitmqctl(self._a_running_node(), ["--silent", *arguments])
        if status:
            raise BrokerError(f"rabbitmqctl {arguments[0]} failed: {output[-500:].strip()}")
        return output

    def management(self, node: int | None = None) -> Management:
        port = self._http_ports[self._a_running_node() if node is None else node]
        return Management(self._host, port, self._admin, timeout_s=PATIENCE_S)

    def request(self, method: str, path: str, body: object = None) -> Any:
        return self.management().request(method, path, body)

    def _configuration(self, own: dict[str, object]) -> str:
        settings = {
            "default_user": self._admin.user,
            "default_pass": self._admin.password,
            "max_message_size": MAX_MESSAGE_BYTES,
            "vm_memory_high_watermark.relative": _NORMAL_WATERMARK,
            "log.console": "true",
            "log.console.level": "warning",
            "log.file": "false",
        }
        return "".join(f"{key} = {value}\n" for key, value in (settings | own).items())

    def _a_running_node(self) -> int:
        return next(filter(self._is_running, self.nodes), 0)

    def _is_serving(self, node: int) -> bool:
        try:
            # A container's port accepts before anything listens behind it, so wait for the broker's greeting.
            with socket.create_connection((self._host, self._amqp_ports[node]), timeout=5) as probe:
                probe.sendall(b"AMQP\x00\x00\x09\x01")
                if not probe.recv(1):
                    return False
            self._version = self.management(node).request("GET", "overview")["rabbitmq_version"]
        except (OSError, BrokerError):
            return False
        return True
