"""The move itself."""

import asyncio

from workbench.drills.migration.recipe import Recipe
from workbench.faults.base import DISTURBS_PUBLISHING, Momentary
from workbench.faults.needs import need
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.parts.load import Load
from workbench.parts.system import System
from workbench.servers.rabbitmq.part import BrokerPart
from workbench.wire.conditions import Standstill

# Deliveries are held for this long before the move, so that the old queue has a backlog.
_BACKLOG_S = 1.5


class Migrate(Momentary):
    """Consumers start at the new site, whatever publishes moves there, and the old consumers are retired."""

    kind: str = "migrate"
    usual_target = "broker"
    touches = "events waiting in the old queue when the load moved"
    traits = frozenset({DISTURBS_PUBLISHING})
    needs = (
        need(lambda scenario, _: isinstance(scenario.drill, Recipe), "it belongs to the migration drill"),
    )

    async def apply(self, strike: Strike) -> int:
        system, parts, drill = strike.system, strike.system.parts, strike.system.rig.scenario.drill
        assert isinstance(drill, Recipe)
        new = parts.one(Fleet, "new service")
        with system.proxy.under(Standstill(system.ledger.consuming.__contains__, "to_client")):
            strike.in_effect()
            await asyncio.sleep(_BACKLOG_S)
            waiting = len(system.ledger.missing)
            if "relay" in parts:
                await parts["relay"].stop()
                parts.one(Fleet, "new relay").deploy()
            else:
                system.load = parts.one(Load, "new load")
            new.deploy()
        if drill.retire == "when_drained":
            await self._until_drained(system)
        await parts["service"].stop()
        await system.soon(lambda: new.consumers >= new.size)
        return waiting

    async def _until_drained(self, system: System) -> None:
        rig, old, load = system.rig, system.parts.one(BrokerPart, "broker"), system.parts.one(Load, "load")
        patience_ms = rig.clock.now_ms + system.patience.limit_ms
        while rig.clock.now_ms < patience_ms and not rig.ended_by:
            if (load is system.load or not load.pending) and not await old.backlog() and not old.held():
                return
            await asyncio.sleep(0.05)
