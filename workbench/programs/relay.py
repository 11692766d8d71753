"""The reference relay: it claims rows under an advisory lock, publishes them with confirms, and then marks them."""

import asyncio
import json
import os
from typing import Any, NamedTuple

import aio_pika
import psycopg
from aio_pika.abc import AbstractChannel
from psycopg.rows import class_row

from workbench.programs.connected import PATIENCE_S, Connected

Database = psycopg.AsyncConnection[Any]


class Row(NamedTuple):
    id: str
    routing_key: str
    version: int
    also_version: int | None
    payload: str


def versioned(routing_key: str, version: int) -> str:
    return routing_key if version == 1 else f"{routing_key}.v{version}"


class Relay(Connected):
    broken = (*Connected.broken, psycopg.OperationalError)
    batch, poll_s, confirm_within_s = 200, 0.05, 3
    # Longer than a live relay can take over a batch, or the reaper would hand its rows to another.
    reap_after_s = 5

    async def work(self, channel: AbstractChannel) -> None:
        url = os.environ["WORKBENCH_DATABASE_URL"]
        async with await Database.connect(url, autocommit=True, connect_timeout=PATIENCE_S) as database:
            while not self.stopping.is_set():
                if channel.is_closed:
                    raise ConnectionError("the channel is closed")
                if rows := await self.claim(database):
                    await self.relay(database, channel, rows)
                self.succeeded()
                if len(rows) < self.batch:
                    await self.pause(self.poll_s)

    async def claim(self, database: Database) -> list[Row]:
        async with database.transaction(), database.cursor(row_factory=class_row(Row)) as cursor:
            if not await self.take_lock(database):
                return []
            await self.reap(database)
            await cursor.execute(
                "select id, routing_key, version, also_version, payload from outbox"
                " where status = 'pending' order by position limit %s",
                [self.batch],
            )
            if rows := await cursor.fetchall():
                await self.mark(database, rows, "publishing")
            return rows

    async def take_lock(self, database: Database) -> bool:
        lock_id = int(os.environ["WORKBENCH_LOCK_ID"])
        cursor = await database.execute("select pg_try_advisory_xact_lock(%s)", [lock_id])
        return await cursor.fetchone() == (True,)

    async def reap(self, database: Database) -> None:
        """Rows of a relay that died in mid-publish."""
        await database.execute(
            "update outbox set status = 'pending'"
            " where status = 'publishing' and marked_at < now() - make_interval(secs => %s)",
            [self.reap_after_s],
        )

    async def relay(self, database: Database, channel: AbstractChannel, rows: list[Row]) -> None:
        errors = await asyncio.gather(*(self.publish(channel, row) for row in rows), return_exceptions=True)
        await self.mark(
            database, [row for row, error in zip(rows, errors, strict=True) if not error], "published"
        )
        if failed := [row for row, error in zip(rows, errors, strict=True) if error]:
            await self.mark(database, failed, "pending")
            raise ConnectionError(f"{len(failed)} rows were not confirmed: {next(filter(None, errors))!r}")

    async def mark(self, database: Database, rows: list[Row], status: str) -> None:
        await database.execute(
            "update outbox set status = %s, marked_at = clock_timestamp() where id = any(%s)",
            [status, [row.id for row in rows]],
        )

    async def publish(self, channel: AbstractChannel, row: Row) -> None:
        for exchange, routing_key, body in self.route(row):
            message = aio_pika.Message(
                body,
                message_id=row.id,
                headers=self.headers(row, routing_key),
                content_type="application/json",
                delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
            )
            target = await channel.get_exchange(exchange, ensure=False)
            await asyncio.wait_for(target.publish(message, routing_key), self.confirm_within_s)

    def headers(self, row: Row, routing_key: str) -> dict[str, Any]:
        return {"x-event-version": row.version}

    def route(self, row: Row) -> list[tuple[str, str, bytes]]:
        """Each exchange, routing key and body that the row is published with."""
        exchange, key = os.environ["WORKBENCH_EXCHANGE"], versioned(row.routing_key, row.version)
        payload = json.loads(row.payload)
        if payload["version"] != row.version:
            envelope = {
                "original_routing_key": key,
                "expected_version": row.version,
                "actual_version": payload["version"],
                "reason": "the payload's version is not that of its routing key",
                "payload": payload,
            }
            return [(os.environ["WORKBENCH_DEAD_LETTER_EXCHANGE"], key, json.dumps(envelope).encode())]
        keys = [key, *([versioned(row.routing_key, row.also_version)] if row.also_version else [])]
        return [(exchange, routing_key, row.payload.encode()) for routing_key in keys]


if __name__ == "__main__":
    Relay().main()
