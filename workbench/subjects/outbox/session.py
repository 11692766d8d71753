"""One run of an outbox."""

import asyncio
from contextlib import suppress

from workbench.scenario.durations import format_duration
from workbench.subjects.outbox.faults import INJECTIONS
from workbench.subjects.outbox.parts import OutboxParts
from workbench.subjects.service.canary import keeps_exiting
from workbench.subjects.service.session import ServiceSession


class OutboxSession(ServiceSession):
    injections = INJECTIONS
    _parts: OutboxParts

    async def start(self) -> None:
        for proxy in self._parts.database_proxies:
            await proxy.start()
        await super().start()

    async def _wait_until_ready(self) -> str | None:
        """With no canary: a relay that finds no rows has failed, and is no mistake in the set-up."""
        parts = self._parts

        def lacks() -> str | None:
            if parts.consumers < len(parts.fleet.current):
                return f"the service did not consume from {parts.topology.input_queue}"
            if parts.relay_proxy.opened < len(parts.relays.current):
                return "the relay did not connect to WORKBENCH_DATABASE_URL"
            return None

        def has_failed() -> str | None:
            return keeps_exiting(parts.fleet) or keeps_exiting(parts.relays)

        with suppress(TimeoutError):
            decided = parts.rig.until(lambda: bool(not lacks() or has_failed() or parts.rig.ended_by))
            await asyncio.wait_for(decided, parts.service.start_within_ms / 1_000)
        within = format_duration(parts.service.start_within_ms)
        return has_failed() or (f"{lacks()} in {within}" if lacks() and not parts.rig.ended_by else None)

    async def _waiting_upstream(self) -> int:
        store = self._parts.store
        if not store.pending_query:
            return self._parts.ledger.unpublished
        rows = await asyncio.to_thread(store.pending_rows)
        return 1 if rows is None else rows

    async def _close(self) -> None:
        for proxy in self._parts.database_proxies:
            proxy.close()
        await super()._close()
        await self._rig.until(lambda: not any(proxy.links for proxy in self._parts.database_proxies))
