"""A private RabbitMQ node on loopback, with random ports and credentials. Every call here blocks."""

import base64
import http.client
import json
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from workbench.infra.installer import install
from workbench.infra.reaper import Reaper

PACKAGE = "rabbitmq-server"
HOST = "127.0.0.1"
_PATIENCE_S = 120
_NORMAL_WATERMARK = "0.6"


class BrokerError(RuntimeError):
    """The workbench's own broker did not do as it was told."""


@dataclass(frozen=True)
class Account:
    """A virtual host, with a user of the same name."""

    name: str
    password: str = field(repr=False)

    def url(self, port: int) -> str:
        return f"amqp://{self.name}:{self.password}@{HOST}:{port}/{self.name}"


def _free_ports(count: int) -> list[int]:
    """Below the range that outgoing connections draw from, so that none is taken while the node is down."""
    with ExitStack() as stack:
        ports: list[int] = []
        while len(ports) < count:
            with suppress(OSError):
                probe = stack.enter_context(socket.socket())
                probe.bind((HOST, port := 10_000 + secrets.randbelow(22_000)))
                ports.append(port)
        return ports


class LocalNode:
    def __init__(self, version: str) -> None:
        self._prefix = install(PACKAGE, version)
        self.reaper = Reaper()
        self._folder = self.reaper.folder()
        self._password = secrets.token_hex(16)
        self.port, self._http_port, self._cluster_port, self._epmd_port = _free_ports(4)
        self._server: subprocess.Popen[bytes] | None = None
        self._alarmed = False
        self.version = version
        self._configure()
        self._launch([str(self._prefix / "bin/epmd"), "-address", HOST, "-port", str(self._epmd_port)])

    def start(self) -> None:
        """Returns once the node serves AMQP and its management API. Does nothing if it does already."""
        if not self._server or self._server.poll() is not None:
            self.kill()
            self._server = self._launch([str(self._prefix / "lib/rabbitmq/sbin/rabbitmq-server")])
        deadline = time.monotonic() + _PATIENCE_S
        while not self._is_serving():
            if self._server.poll() is not None or time.monotonic() > deadline:
                log = (self._folder / "output.log").read_text(errors="replace")
                raise BrokerError(f"RabbitMQ did not start: {log[-1_500:].strip()}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._server:
            self._server.send_signal(signal.SIGTERM)
            self._server.wait(_PATIENCE_S)
            self.kill()

    def kill(self) -> None:
        server, self._server, self._alarmed = self._server, None, False
        if server:
            self.reaper.end(server)

    def close(self) -> None:
        self.kill()
        self.reaper.close()

    @contextmanager
    def account(self) -> Iterator[Account]:
        """A fresh virtual host on a healthy node, whatever the last run did to it."""
        self.start()
        if self._alarmed:
            self.set_memory_alarm(False)
        account = Account(f"run-{secrets.token_hex(4)}", secrets.token_hex(16))
        name = account.name
        self.request("PUT", f"vhosts/{name}", {})
        self.request("PUT", f"users/{name}", {"password": account.password, "tags": ""})
        self.request("PUT", f"permissions/{name}/{name}", dict.fromkeys(("configure", "write", "read"), ".*"))
        yield account
        with suppress(OSError, BrokerError):
            self.request("DELETE", f"vhosts/{name}")

    def set_memory_alarm(self, on: bool) -> None:
        self._alarmed = on
        self.control("set_vm_memory_high_watermark", "0.000001" if on else _NORMAL_WATERMARK)

    def control(self, *arguments: str) -> str:
        command = [str(self._prefix / "lib/rabbitmq/sbin/rabbitmqctl"), "--silent", *arguments]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = self.reaper.start(command, env=self._environment, cwd=self._folder, **pipes)
        try:
            output = process.communicate(timeout=_PATIENCE_S)[0].decode(errors="replace")
        finally:
            self.reaper.end(process)
        if process.returncode:
            raise BrokerError(f"rabbitmqctl {arguments[0]} failed: {output[-500:].strip()}")
        return output

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Call the management API."""
        login = base64.b64encode(f"workbench:{self._password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection(HOST, self._http_port, timeout=_PATIENCE_S)
        try:
            connection.request(method, f"/api/{path}", None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            answer = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise BrokerError(f"{method} {path} gave status {response.status}: {answer[:300]!r}")
        return json.loads(answer) if answer else None

    def _is_serving(self) -> bool:
        try:
            socket.create_connection((HOST, self.port), timeout=1).close()
            self.version = self.request("GET", "overview")["rabbitmq_version"]
        except (OSError, BrokerError, http.client.HTTPException):
            return False
        return True

    def _launch(self, command: list[str]) -> subprocess.Popen[bytes]:
        with (self._folder / "output.log").open("ab") as log:
            return self.reaper.start(command, env=self._environment, cwd=self._folder, stdout=log, stderr=log)

    def _configure(self) -> None:
        folder = self._folder
        settings = {
            "listeners.tcp.default": f"{HOST}:{self.port}",
            "management.tcp.ip": HOST,
            "management.tcp.port": self._http_port,
            "distribution.listener.interface": HOST,
            "default_user": "workbench",
            "default_pass": self._password,
            "vm_memory_high_watermark.relative": _NORMAL_WATERMARK,
            "log.console": "true",
            "log.console.level": "warning",
            "log.file": "false",
        }
        (folder / "rabbitmq.conf").write_text(
            "".join(f"{key} = {value}\n" for key, value in settings.items())
        )
        (folder / "enabled_plugins").write_text("[rabbitmq_management].\n")
        (folder / "rabbitmq-env.conf").touch()
        # Without these, Erlang spins while it waits, and takes the CPU from the service under test.
        quiet = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"
        self._environment = {
            "PATH": f"{self._prefix / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": "workbench@localhost",
            "RABBITMQ_DIST_PORT": str(self._cluster_port),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": quiet,
            "RABBITMQ_CTL_ERL_ARGS": f"{quiet} -kernel inet_dist_use_interface {{127,0,0,1}}",
        }
