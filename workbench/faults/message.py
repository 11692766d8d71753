"""Faults that change how events are sent."""

import asyncio
from abc import abstractmethod

from workbench.evidence.steps import Step
from workbench.faults.base import Lasting, Momentary, SystemFault
from workbench.faults.needs import A_COMMAND, MESSAGES_IN, NO_OUTBOX, NO_PRODUCER
from workbench.faults.strike import Strike
from workbench.parts.load import Send
from workbench.scenario.event import Event
from workbench.scenario.validation import Count


class OnTheNextEvent(Momentary):
    usual_target = "load"

    @abstractmethod
    def sends(self, event: Event, strike: Strike) -> list[Send]:
        """What is sent in its place."""

    async def apply(self, strike: Strike) -> int:
        used, tamperers = asyncio.get_running_loop().create_future(), strike.system.load.tamperers

        def tamper(event: Event) -> list[Send] | None:
            if used.done():
                return None
            used.set_result(None)
            return self.sends(event, strike)

        tamperers.append(tamper)
        strike.in_effect()
        was_used = await strike.while_loaded(used)
        tamperers.remove(tamper)
        return int(was_used)


class Redeliver(OnTheNextEvent):
    kind: str = "redeliver"
    touches = "events sent twice"
    needs = (NO_OUTBOX, MESSAGES_IN)

    def sends(self, event: Event, strike: Strike) -> list[Send]:
        return [Send(event)] * 2


class _Poisoning(SystemFault):
    usual_target = "load"
    touches = "poison messages sent"
    needs = (NO_OUTBOX, A_COMMAND, NO_PRODUCER, MESSAGES_IN)

    body: str = "this is not JSON: $id"

    def sends(self, event: Event, strike: Strike) -> list[Send]:
        strike.system.record(Step("poison", event.id))
        return [Send(event, self.body)]


class Poison(_Poisoning, OnTheNextEvent):
    kind: str = "poison"


class PoisonStream(Lasting, _Poisoning):
    kind: str = "poison_stream"

    every: Count = 5

    async def apply(self, strike: Strike) -> int:
        sent = 0

        def tamper(event: Event) -> list[Send] | None:
            nonlocal sent
            if event.sequence % self.every:
                return None
            sent += 1
            return self.sends(event, strike)

        strike.system.load.tamperers.append(tamper)
        await strike.lasts()
        strike.system.load.tamperers.remove(tamper)
        return sent
