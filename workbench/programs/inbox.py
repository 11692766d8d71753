"""The reference consumer of an outbox: it applies each event once, through an inbox.

With `--after`, the inbox row is written after a handler that is itself idempotent, and not in its transaction.
"""

import asyncio
import os
import sys
from typing import Any

import psycopg
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from workbench.programs.connected import PATIENCE_S, Connected

Database = psycopg.AsyncConnection[Any]
# One statement, and so one transaction: the effect happens only if the row in the table is new.
_ONCE = """
    with fresh as (insert into {table} values (%s) on conflict do nothing returning event_id)
    insert into effects select event_id from fresh
"""


class InboxConsumer(Connected):
    broken = (*Connected.broken, psycopg.OperationalError)

    async def work(self, channel: AbstractChannel) -> None:
        url, turn = os.environ["WORKBENCH_DATABASE_URL"], asyncio.Lock()
        async with await Database.connect(url, autocommit=True, connect_timeout=PATIENCE_S) as database:

            async def handle(message: AbstractIncomingMessage) -> None:
                async with turn:
                    await self.apply(database, str(message.message_id))
                await message.ack()

            await self.consume(channel, int(os.environ.get("WORKBENCH_PREFETCH", 50)), handle)

    async def apply(self, database: Database, event_id: str) -> None:
        await database.execute(_ONCE.format(table="inbox"), [event_id])


class InboxAfterHandler(InboxConsumer):
    async def apply(self, database: Database, event_id: str) -> None:
        if not await (
            await database.execute("select 1 from inbox where event_id = %s", [event_id])
        ).fetchone():
            await database.execute(_ONCE.format(table="shipments"), [event_id])
            await database.execute("insert into inbox values (%s) on conflict do nothing", [event_id])


if __name__ == "__main__":
    (InboxAfterHandler if "--after" in sys.argv else InboxConsumer)().main()
