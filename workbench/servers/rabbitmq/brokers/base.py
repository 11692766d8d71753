"""What a run needs of any broker."""

import asyncio
import ssl
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote

from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice


class BrokerError(RuntimeError):
    """The broker could not be reached, or did not do as it was told."""


@dataclass
class Login:
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class VirtualHost:
    """Where one run works. The workbench has a login of its own, so that a fault can change the service's."""

    host: str
    ports: list[int]
    name: str
    service: Login
    workbench: Login
    tls: ssl.SSLContext | None = None
    # What the broker's certificate must name, if that is not the host.
    server_name: str | None = None

    def url(self, login: Login, host: str, port: int) -> str:
        user, password, name = (quote(part, safe="") for part in (login.user, login.password, self.name))
        return f"amqp://{user}:{password}@{f'[{host}]' if ':' in host else host}:{port}/{name}"

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """To the first node that answers, as a load balancer would choose."""
        to_node = partial(asyncio.open_connection, self.host, ssl=self.tls, server_hostname=self.server_name)
        for port in self.ports[:-1]:
            with suppress(OSError):
                return await to_node(port)
        return await to_node(self.ports[-1])


class Broker(ABC):
    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        self.choice = choice
        self.reaper = reaper

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def virtual_host(self, default_queue_type: str) -> AbstractContextManager[VirtualHost]:
        """Room for one run, on a broker that is up. Blocks."""

    def close(self) -> None:  # noqa: B027
        """End whatever was started."""
