"""A private node or cluster on loopback, with random ports and credentials."""

import os
import re
import secrets
import signal
import subprocess
from typing import Any

from workbench.infra.installer import install
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice
from workbench.servers.rabbitmq.brokers.managed import ADVANCED_CONFIG, PATIENCE_S, PLUGINS, ManagedBroker

PACKAGE = "rabbitmq-server"
# Without the first three, Erlang spins while it waits, and takes the CPU from the service under test.
_ERLANG_FLAGS = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"


class LocalBroker(ManagedBroker):
    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        self._prefix = install(PACKAGE, choice.detail)
        super().__init__(choice, reaper)
        self._folder = reaper.folder()
        self._epmd_port, *self._cluster_ports = free_ports(1 + choice.nodes)
        self._servers: dict[int, subprocess.Popen[bytes]] = {}
        self._configure()
        self._epmd = self._spawn(0, "epmd", "-address", LOOPBACK, "-port", str(self._epmd_port))

    def stop_node(self, node: int, kill: bool) -> None:
        if server := self._servers.pop(node, None):
            try:
                if not kill:
                    server.send_signal(signal.SIGTERM)
                    server.wait(PATIENCE_S)
            finally:
                self.reaper.end(server)

    def close(self) -> None:
        for node in self.nodes:
            self.stop_node(node, kill=True)
        self.reaper.end(self._epmd)

    def _launch(self, node: int) -> None:
        self.stop_node(node, kill=True)
        self._servers[node] = self._spawn(node, "sh", "sbin/rabbitmq-server")

    def _is_running(self, node: int) -> bool:
        return node in self._servers and self._servers[node].poll() is None

    def _output(self, node: int) -> str:
        return (self._folder / f"{node}.log").read_text(errors="replace")

    def _rabbitmqctl(self, node: int, arguments: list[str]) -> tuple[int, str]:
        process = self._spawn(node, "sh", "sbin/rabbitmqctl", *arguments, stdout=subprocess.PIPE)
        try:
            output = process.communicate(timeout=PATIENCE_S)[0]
        finally:
            self.reaper.end(process)
        return process.returncode, output.decode(errors="replace")

    def _spawn(self, node: int, *command: str, stdout: Any = None) -> subprocess.Popen[bytes]:
        with (self._folder / f"{node}.log").open("ab") as log:
            return self.reaper.start(
                list(command),
                env=self._environment(node),
                cwd=self._folder,
                stdout=stdout or log,
                stderr=subprocess.STDOUT,
            )

    def _configure(self) -> None:
        peers: dict[str, object] = {
            f"cluster_formation.classic_config.nodes.{node + 1}": f"node{node}@localhost"
            for node in self.nodes
        }
        for node in self.nodes:
            own: dict[str, object] = {
                "listeners.tcp.default": f"{LOOPBACK}:{self._amqp_ports[node]}",
                "management.tcp.ip": LOOPBACK,
                "management.tcp.port": self._http_ports[node],
                "distribution.listener.interface": LOOPBACK,
            }
            (self._folder / f"{node}.conf").write_text(
                self._configuration(own | (peers if len(peers) > 1 else {}))
            )
        self._copy_scripts()
        (self._folder / "enabled_plugins").write_text(PLUGINS)
        (self._folder / "rabbitmq-env.conf").touch()
        (self._folder / "advanced.config").write_text(ADVANCED_CONFIG)
        # Written here, because nodes that start together would race to make it.
        (cookie := self._folder / ".erlang.cookie").write_text(secrets.token_hex(20))
        cookie.chmod(0o400)

    def _copy_scripts(self) -> None:
        """RabbitMQ's scripts leave their own paths unquoted, so a space in the cache's would break them."""
        installed = self._prefix / "lib/rabbitmq"
        (self._folder / "sbin").mkdir()
        for name in ("plugins", "escript"):
            (self._folder / name).symlink_to(installed / name)
        for script in (installed / "sbin").iterdir():
            text = re.sub(rb"(?m)^SYS_PREFIX=.*", b"SYS_PREFIX=.", script.read_bytes())
            (self._folder / "sbin" / script.name).write_bytes(text)

    def _environment(self, node: int) -> dict[str, str]:
        folder = self._folder
        return {
            "PATH": f"{self._prefix / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": f"node{node}@localhost",
            "RABBITMQ_DIST_PORT": str(self._cluster_ports[node]),
            "RABBITMQ_CONFIG_FILE": str(folder / f"{node}.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": _ERLANG_FLAGS,
            "RABBITMQ_CTL_ERL_ARGS": f"{_ERLANG_FLAGS} -kernel inet_dist_use_interface {{127,0,0,1}}",
        }
