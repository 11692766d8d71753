"""What a run needs of any broker."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from urllib.parse import quote

from workbench.infra.reaper import Reaper
from workbench.scenario.service import BrokerChoice

LOOPBACK = "127.0.0.1"


class BrokerError(RuntimeError):
    """The broker could not be reached, or did not do as it was told."""


@dataclass
class Login:
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Place:
    """Where one run works. The workbench has a login of its own, so that a fault can change the service's."""

    host: str
    ports: list[int]
    vhost: str
    service: Login
    workbench: Login
    tls: bool = False
    # On a broker that others use too: what every name of this run starts with.
    shared_prefix: str | None = None

    def url(self, login: Login, host: str, port: int, tls: bool = False) -> str:
        user, password, vhost = (quote(part, safe="") for part in (login.user, login.password, self.vhost))
        return f"amqp{'s' * tls}://{user}:{password}@{f'[{host}]' if ':' in host else host}:{port}/{vhost}"

    async def dial(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The first node that answers, as a load balancer would choose."""
        for port in self.ports[:-1]:
            try:
                return await asyncio.open_connection(self.host, port, ssl=self.tls)
            except OSError:
                continue
        return await asyncio.open_connection(self.host, self.ports[-1], ssl=self.tls)


class Broker(ABC):
    def __init__(self, choice: BrokerChoice, reaper: Reaper) -> None:
        self.choice = choice
        self.reaper = reaper

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def place(self, queue_type: str) -> AbstractContextManager[Place]:
        """Room for one run, on a broker that is up. Blocks."""

    def close(self) -> None:  # noqa: B027
        """End whatever was started."""
