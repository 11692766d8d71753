"""What the read-only drills share: finding the broker, and a session with no load."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator

from workbench.drills.base import BaseRecipe
from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, PlannedPhase
from workbench.engine.witness import Witness
from workbench.errors import InputError
from workbench.infra.shared import Shared
from workbench.scenario.event import Event
from workbench.scenario.model import Scenario
from workbench.scenario.service import choose_broker
from workbench.secrets.shapes import secrets_in
from workbench.servers.rabbitmq.brokers import shared_broker
from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.brokers.managed import ManagedBroker
from workbench.servers.rabbitmq.management import Management


def _address(url: str) -> str:
    if any(secrets_in(url)) or not url.lower().startswith(("http://", "https://")):
        raise InputError("must look like http://HOST:15672, with the login left in the broker's variable")
    return url


class OnAnyBroker(BaseRecipe):
    is_read_only = True

    vhost: str | None = None
    management: Annotated[str, AfterValidator(_address)] | None = None


class Inspection(ABC):
    """It is its own session. Its run lasts until `look` returns."""

    is_model = lingers = False

    def __init__(self, scenario: Scenario, drill: OnAnyBroker) -> None:
        self._choice, self._where = choose_broker(scenario.broker, False), drill
        self.is_live = self._choice.kind == "env"
        self.broker = f"the broker in ${self._choice.detail}" if self.is_live else "a private broker"
        if scenario.service or scenario.pipeline or scenario.adapter or scenario.time_scale != 1:
            raise InputError(
                f"the {drill.name} drill only reads a broker, in real time; it takes no subject of yours"
            )

    @abstractmethod
    def furnish(self, api: Management) -> None:
        """Fill a private broker."""

    @abstractmethod
    def prepare(self, api: Management, vhost: str) -> None:
        """Raise if there is nothing to look at."""

    @abstractmethod
    async def look(self, rig: Rig) -> None: ...

    def why_unsupported(self, fault_kind: str) -> str | None:
        return "this drill only reads"

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        # A private broker is this run's alone, because what it is furnished with may be in any virtual host.
        with Shared() as own:
            try:
                if self.is_live:
                    api, vhost = Management.from_environment(self._choice.detail, self._where.management)
                else:
                    broker = shared_broker(own, self._choice)
                    assert isinstance(broker, ManagedBroker)
                    broker.start()
                    self.furnish(api := broker.management())
                    vhost = "/"
                self._password = api.login.password
                self.prepare(api, self._where.vhost or vhost)
            except BrokerError as error:
                raise InputError(str(error)) from None
            yield

    def session(self, rig: Rig) -> "Inspection":
        self._rig = rig
        rig.secrets.add(self._password)
        return self

    async def start(self) -> None:
        async def look_and_end() -> None:
            await self._rig.until(lambda: self._rig.phase != "starting")
            await self.look(self._rig)
            self._rig.halted.set()

        self._rig.spawn(look_and_end(), "reading the broker")

    def offer(self, event: Event, is_repeat: bool) -> None:
        raise AssertionError("a scenario with a read-only drill has no load")

    def injection(self, witness: Witness) -> Injection:
        raise AssertionError("preflight refuses every fault")

    def sends_in_flight(self) -> int:
        return 0

    def pending(self) -> dict[str, int]:
        return {}

    def shutdown_phases(self) -> list[PlannedPhase]:
        return []
