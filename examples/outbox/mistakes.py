"""The reference relay and consumer, each with one common mistake. Give its name as the argument."""

import sys

from workbench.programs.inbox import InboxConsumer
from workbench.programs.relay import Relay


class MarkBeforeConfirm(Relay):
    async def relay(self, database, channel, rows):
        await self.mark(database, rows, "published")
        for row in rows:
            await self.publish(channel, row)


class NoLock(Relay):
    async def take_lock(self, database):
        return True


class NoReaper(Relay):
    async def reap(self, database):
        pass


class HeadersByKey(Relay):
    def headers(self, row, routing_key):
        return {"x-key": routing_key}


class OldKeyForEver(Relay):
    def route(self, row):
        return super().route(row._replace(also_version=row.version - 1))


class NoVersionCheck(Relay):
    def route(self, row):
        return [("workbench.events", f"{row.routing_key}.v{row.version}", row.payload.encode())]


class BareDeadLetter(Relay):
    def route(self, row):
        return [(exchange, key, row.payload.encode()) for exchange, key, _ in super().route(row)]


class InboxBeforeEffect(InboxConsumer):
    async def apply(self, database, event_id):
        noted = await database.execute("insert into inbox values (%s) on conflict do nothing", [event_id])
        if noted.rowcount:
            await database.execute("insert into effects values (%s)", [event_id])


class NoInbox(InboxConsumer):
    async def apply(self, database, event_id):
        await database.execute("insert into effects values (%s)", [event_id])


globals()[sys.argv[1]]().main()
