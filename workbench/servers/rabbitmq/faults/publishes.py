"""Faults of what the subject publishes."""

from typing import Annotated

from pydantic import Field

from workbench.faults.message import OnTheNextEvent
from workbench.faults.needs import A_PUBLISHER, A_SUBJECT, NO_OUTBOX, StepNeed, need
from workbench.faults.network import Impairment, OnLinks
from workbench.faults.strike import Strike
from workbench.parts.load import Send
from workbench.scenario.event import Event
from workbench.scenario.service import MAX_MESSAGE_BYTES
from workbench.scenario.validation import Count
from workbench.wire.conditions import Condition, Loss


class LoseConfirms(Impairment, OnLinks):
    kind: str = "lose_confirms"
    touches = "publisher confirms dropped"
    needs = (A_SUBJECT, A_PUBLISHER)
    needs_step = StepNeed("publish", ("confirms",), "nothing is published with confirms")
    in_random_plans = False

    def condition(self) -> Condition:
        return Loss(self.chooses, "confirm")


class Oversized(OnTheNextEvent):
    kind: str = "oversized"
    touches = "oversized messages that reached the broker"
    needs = (NO_OUTBOX, need(lambda _, service: service.producer, "it needs a service.producer"))

    size: Annotated[Count, Field(le=1 << 28)] = MAX_MESSAGE_BYTES + 1

    def sends(self, event: Event, strike: Strike) -> list[Send]:
        return [Send(event.replace(payload={**event.payload, "padding": "x" * self.size}))]

    async def apply(self, strike: Strike) -> int:
        with strike.system.collecting(["publish"]) as publishes:
            was_sent = await super().apply(strike)
            return int(
                was_sent and await strike.system.soon(lambda: any(s.amount >= self.size for s in publishes))
            )
