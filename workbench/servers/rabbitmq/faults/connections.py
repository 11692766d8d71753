"""Faults in which the broker ends the subject's connections."""

import secrets
from asyncio import to_thread
from dataclasses import replace
from typing import Annotated

from workbench.faults.base import DISCONNECTS, Momentary
from workbench.faults.strike import Strike
from workbench.scenario.validation import one_of
from workbench.servers.rabbitmq.faults.base import BrokerFault


class CloseConnections(Momentary, BrokerFault):
    kind: str = "close_connections"
    touches = "connections that the broker closed"
    traits = BrokerFault.traits | {DISCONNECTS}

    async def apply(self, strike: Strike) -> int:
        part = self.broker(strike)
        links = strike.system.proxy.live(server=part.name)
        await to_thread(
            part.managed.control,
            "close_all_user_connections",
            part.host.service.user,
            "closed by the workbench",
        )
        strike.in_effect()

        def closed() -> int:
            return sum("error" in link.kinds or link.server_has_left for link in links)

        await strike.system.soon(lambda: closed() == len(links), 5)
        return closed()


class RotateCredentials(CloseConnections):
    """Open connections survive a new password, so they are closed to force a new handshake."""

    kind: str = "rotate_credentials"

    side: Annotated[str, one_of("side", ("both", "broker", "service"))] = "both"

    async def apply(self, strike: Strike) -> int:
        part, password = self.broker(strike), secrets.token_hex(16)
        strike.system.rig.secrets.add(password)
        if self.side != "service":
            await to_thread(part.managed.set_password, replace(part.host.service, password=password))
        if self.side != "broker":
            part.hand_out(password)
        return await super().apply(strike)
