"""What the faults of the broker have in common."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from workbench.faults.base import DISTURBS_PUBLISHING, SystemFault
from workbench.faults.needs import A_SUBJECT, Need, need
from workbench.faults.strike import Strike
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.client import RECONNECT_S
from workbench.servers.rabbitmq.part import BrokerPart

OUR_BROKER = need(
    lambda scenario, _: choose_broker(scenario.broker, False).kind != "env",
    "it would touch other traffic on your broker",
)


class BrokerFault(SystemFault):
    usual_target = "broker"
    traits = frozenset({DISTURBS_PUBLISHING})
    needs: ClassVar[tuple[Need, ...]] = (A_SUBJECT, OUR_BROKER)
    takes_turns = True

    def broker(self, strike: Strike) -> BrokerPart:
        return strike.system.parts.one(BrokerPart, strike.target.name)


async def once_it_answers(strike: Strike, request: Callable[[], Awaitable[object]]) -> None:
    """Another fault may have the broker down."""
    while not strike.system.rig.ended_by:
        with suppress(OSError, BrokerError):
            await request()
            return
        await asyncio.sleep(RECONNECT_S)
