"""Faults of the database."""

from asyncio import to_thread
from typing import ClassVar

from workbench.faults.base import DISTURBS_PUBLISHING, Momentary, SystemFault
from workbench.faults.needs import AN_OUTBOX
from workbench.faults.network import Impairment
from workbench.faults.strike import Strike
from workbench.scenario.validation import Length
from workbench.servers.postgres.part import DatabasePart
from workbench.wire.conditions import Condition, Delay


class _DatabaseFault(SystemFault):
    target = "database"
    # A relay marks what it has published in the database.
    traits = frozenset({DISTURBS_PUBLISHING})
    needs = (AN_OUTBOX,)


class DatabaseRestart(_DatabaseFault):
    kind: str = "database_restart"
    touches = "connections that saw the database go"
    takes_turns = True
    is_a_crash: ClassVar[bool] = False

    async def apply(self, strike: Strike) -> int:
        system = strike.system
        server, links = (
            system.parts.one(DatabasePart, self.target).server,
            system.proxy.live(server=self.target),
        )
        await to_thread(server.stop, self.is_a_crash)
        await system.soon(lambda: all(link.server_has_left for link in links))
        await strike.lasts()
        await to_thread(server.start)
        return sum(link.server_has_left for link in links)


class DatabaseKill(DatabaseRestart):
    kind: str = "database_kill"
    is_a_crash = True


class DatabaseReset(Momentary, _DatabaseFault):
    kind: str = "database_reset"
    touches = "connections to the database cut"

    async def apply(self, strike: Strike) -> int:
        for link in (links := strike.system.proxy.live(server=self.target)):
            link.reset()
        return len(links)


class DatabaseLatency(Impairment, _DatabaseFault):
    """Only the relays' queries are slowed, which widens any race between them."""

    kind: str = "database_latency"
    touches = "replies delayed"
    traits = frozenset()

    delay_ms: Length = 50

    def condition(self) -> Condition:
        return Delay(
            lambda link: (link.client, link.server) == ("relay", self.target), "to_client", self.delay_ms
        )
