"""Counts what the service holds open, and has it stopped in the middle of an outage."""

import asyncio
from collections.abc import Mapping

from workbench.engine.subject import PlannedPhase
from workbench.evidence.records import Gauge
from workbench.parts.part import Part
from workbench.servers.rabbitmq.wire import AmqpWire
from workbench.wire.conditions import Refusal

# Long enough for the service to notice, and to begin its first wait.
_NOTICE_S = 0.2


class ReconnectWatch(Part):
    def __init__(self, stated_backoff: Mapping[str, object]) -> None:
        super().__init__("reconnect watch")
        self._stated_backoff = stated_backoff

    def settings(self) -> Mapping[str, object]:
        return self._stated_backoff

    def sample(self) -> None:
        rig, links = self.system.rig, self.system.proxy.live(client="service")
        wires = [link.wire for link in links if isinstance(link.wire, AmqpWire)]
        counts = {
            "connections": len(wires),
            "channels": sum(len(wire.open_channels) for wire in wires),
            "consumers": sum(wire.consumers for wire in wires),
        }
        for name, value in counts.items():
            rig.recorder.note(Gauge(at_ms=rig.clock.now_ms, name=f"open {name}", value=value))

    def phases_before_stop(self) -> list[PlannedPhase]:
        return [PlannedPhase("last_outage", self._cut_off)]

    async def _cut_off(self) -> None:
        self.system.proxy.impose(Refusal("broker"))
        for link in self.system.proxy.live(server="broker"):
            link.reset()
        await asyncio.sleep(_NOTICE_S)
