"""A transport of your own, over a real socket on loopback. Real I/O needs the wall clock.

workbench run monitor-transport-outage-burst --duration 5m --time-scale 60 --adapter examples/tcp_adapter.py
"""

import asyncio

from workbench import Event


class TcpTransport:
    def __init__(self, context, emit):
        self.context = context
        self.emit = emit
        self.connected = {node_id: asyncio.Event() for node_id in context.node_ids}
        self.received_all = asyncio.Event()

    async def start(self):
        self.server = await asyncio.start_server(self.receive, "127.0.0.1", 0)
        _, self.writer = await asyncio.open_connection(*self.server.sockets[0].getsockname())
        for node_id in self.connected:
            await self.set_node_connectivity(node_id, True)

    async def receive(self, reader, writer):
        async for line in reader:
            self.emit(Event.from_json(line))
        writer.close()
        self.received_all.set()

    async def send(self, event):
        await self.connected[event.node_id].wait()
        self.writer.write(event.to_json() + b"\n")
        await self.writer.drain()

    async def set_node_connectivity(self, node_id, connected):
        if connected:
            self.connected[node_id].set()
        else:
            self.connected[node_id].clear()
        self.context.report_peer_state(node_id, connected)

    async def stop(self):
        self.writer.close()
        await self.received_all.wait()  # Without this wait, events would arrive after stop().
        self.server.close()


def adapter(context, emit):
    return TcpTransport(context, emit)
