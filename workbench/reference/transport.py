"""The model transport: instant and lossless, and it holds a disconnected node's sends until it returns."""

import asyncio

from workbench.engine.context import Context, Emit
from workbench.errors import SendRefused
from workbench.scenario.event import Event


class Transport:
    def __init__(self, context: Context, emit: Emit) -> None:
        self._context = context
        self._emit = emit
        self._held: dict[str, list[tuple[Event, asyncio.Future[None]]]] = {}

    async def start(self) -> None:
        for node_id in self._context.node_ids:
            self._context.report_peer_state(node_id, True)

    def send_now(self, event: Event) -> bool:
        """Deliver the event if its node is connected. This is `send` without the cost of a task."""
        if event.node_id in self._held:
            return False
        self._emit(event)
        return True

    async def send(self, event: Event) -> None:
        if self.send_now(event):
            return
        held = self._held[event.node_id]
        if len(held) == self._context.settings.transport.max_in_flight_per_node:
            raise SendRefused(f"{event.node_id} already has {len(held)} sends in flight")
        delivered = asyncio.get_running_loop().create_future()
        held.append((event, delivered))
        await delivered

    async def set_node_connectivity(self, node_id: str, connected: bool) -> None:
        self._context.report_peer_state(node_id, connected)
        if not connected:
            self._held.setdefault(node_id, [])
            return
        for event, delivered in self._held.pop(node_id, []):
            self._emit(event)
            if not delivered.done():
                delivered.set_result(None)

    async def stop(self) -> None:
        for node_id, held in self._held.items():
            for _, delivered in held:
                if not delivered.done():
                    delivered.set_exception(ConnectionError(f"stopped while {node_id} was disconnected"))
        self._held.clear()


def adapter(context: Context, emit: Emit) -> Transport:
    return Transport(context, emit)
