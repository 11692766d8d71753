"""Faults that press on the path of a rejected message."""

import asyncio
import re
from contextlib import suppress

from workbench.infra.brokers.base import BrokerError
from workbench.infra.management import path_of
from workbench.scenario.event import Event
from workbench.subjects.service.faults.base import ServiceFault, Testimony
from workbench.subjects.service.faults.message import Poisoning
from workbench.subjects.service.senders import Send


class _PoisonStream(Poisoning):
    async def start(self) -> None:
        self._is_on = True
        self.parts.tamperers.append(self._tamper)

    def _tamper(self, event: Event) -> list[Send]:
        if self._is_on:
            self.parts.tamperers.append(self._tamper)
        if not self._is_on or event.sequence % self.fault.every:
            return [Send(event)]
        self.touched += 1
        return self.poisoned(event)

    async def stop(self) -> Testimony:
        self._is_on = False
        return await super().stop()


class _DeadLettersFull(ServiceFault):
    """Nobody reads the dead-letter queue, and a policy below any of the user's own gives it a limit."""

    controls_the_broker = True

    async def start(self) -> None:
        parts, queue = self.parts, self.parts.topology.dead_letter_queue
        definition = {"max-length": self.fault.limit, "overflow": self.fault.overflow}
        await self._policy(
            "PUT",
            {
                "pattern": f"^{re.escape(queue)}$",
                "apply-to": "queues",
                "priority": -1,
                "definition": definition,
            },
        )
        parts.observer.unread.add(queue)
        self._rejections = parts.ledger.rejections

    async def stop(self) -> Testimony:
        parts, queue = self.parts, self.parts.topology.dead_letter_queue
        waiting = None
        while waiting is None and not parts.rig.ended_by:
            waiting = await parts.observer.ready_in(queue)
            await asyncio.sleep(0.05)
        beyond = parts.ledger.rejections - self._rejections - (waiting or 0)
        await self._policy("DELETE")
        parts.observer.unread.discard(queue)
        return max(beyond, 0) if (
            waiting or 0
        ) >= self.fault.limit else 0, "rejected messages that found it full"

    async def _policy(self, method: str, policy: object = None) -> None:
        path = path_of("policies", self.parts.place.vhost, "workbench-full")
        while not self.parts.rig.ended_by:  # Another fault may have the broker down.
            with suppress(BrokerError):
                await asyncio.to_thread(self.broker.request, method, path, policy)
                return
            await asyncio.sleep(0.2)


KINDS: dict[str, type[ServiceFault]] = {"poison_stream": _PoisonStream, "dead_letters_full": _DeadLettersFull}
