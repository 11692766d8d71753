"""Faults of what the subject publishes."""

import asyncio
from typing import Annotated, ClassVar

from pamqp.commands import Basic
from pydantic import Field

from workbench.faults.base import DISCONNECTS, Lasting, Momentary
from workbench.faults.message import OnTheNextEvent
from workbench.faults.needs import A_SUBJECT, NO_OUTBOX, StepNeed, need
from workbench.faults.network import Ending, OnLinks
from workbench.faults.strike import Strike
from workbench.parts.load import Send
from workbench.parts.part import Part
from workbench.scenario.event import Event
from workbench.scenario.service import MAX_MESSAGE_BYTES
from workbench.scenario.validation import Count, Length
from workbench.servers.rabbitmq.codec import method_frame
from workbench.servers.rabbitmq.faults.base import BrokerFault
from workbench.servers.rabbitmq.topology import declare_queue
from workbench.wire.aims import Side
from workbench.wire.conditions import Condition, Loss
from workbench.wire.frames import Frame
from workbench.wire.link import Link


class LoseConfirms(Lasting, OnLinks):
    """With `ends = "reset"`, each link that lost one is then cut. No broker stays silent on a healthy one."""

    kind: str = "lose_confirms"
    touches = "publisher confirms dropped"
    needs_step = StepNeed("publish", ("confirms",), "nothing is published with confirms")
    in_random_plans = False

    ends: Ending = "never"

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(Loss(self.chooser(strike), "confirm")) as loss:
            await strike.lasts()
        for link in loss.links if self.ends == "reset" else ():
            link.reset()
        return loss.touched


class _Diversion(Condition):
    """Sends one publish to another queue, so that the broker itself refuses it or drops it."""

    def __init__(self, strike: Strike, queue: str, is_silent: bool) -> None:
        super().__init__(lambda link: link.server == strike.target.name)
        self._strike, self._queue, self._is_silent = strike, queue, is_silent
        self.done = asyncio.get_running_loop().create_future()
        self.link: Link | None = None
        self._channel = self._serial = 0

    async def admits(self, link: Link, frame: Frame, read_at: float) -> bool:
        command, aimed = frame.parsed, self._strike.step
        if not command or not frame.steps:
            return True
        step, said = frame.steps[0], command.method
        is_the_one = (
            step is aimed if aimed and aimed.kind == "publish" and self._strike.is_before else step.event_id
        )
        if isinstance(said, Basic.Publish) and is_the_one and not self.link:
            self.link, self._channel, self._serial = link, command.channel, step.serial
            mandatory = said.mandatory and not self._is_silent
            diverted = method_frame(
                command.channel, Basic.Publish, routing_key=self._queue, mandatory=mandatory
            )
            frame.data = b"".join([diverted, *command.frames[1:]])
            frame.steps = [step._replace(marks=(*step.marks, "diverted"))]
            self.done.set_result(None)
        elif (
            self._is_silent
            and step.kind == "confirm"
            and (link, command.channel) == (self.link, self._channel)
        ):
            self._withhold(link, frame)
        return True

    def _withhold(self, link: Link, frame: Frame) -> None:
        """A `multiple` confirm would cover it, so each of the others gets one of its own."""
        pairs = list(zip(frame.parsed.tags, frame.steps, strict=True))
        kept = [(tag, step) for tag, step in pairs if step.serial != self._serial]
        frame.data = b"".join(method_frame(self._channel, Basic.Ack, delivery_tag=tag) for tag, _ in kept)
        frame.steps = [step for _, step in kept]
        for _, step in pairs:
            if step.serial == self._serial:
                self._strike.system.record(step, link, is_lost=True)


class _OnOnePublish(BrokerFault):
    """Unless it is aimed elsewhere, the next one that has an event's id, on any exchange."""

    touches = "publishes diverted"
    needs = (A_SUBJECT,)
    needs_step = StepNeed("publish", (), "nothing is published")
    takes_turns = in_random_plans = False
    is_silent: ClassVar[bool] = False

    def aim(self, target: Part) -> tuple[Side, str] | None:
        return super().aim(target) or ("before", "publish")

    async def queue(self, strike: Strike) -> str:
        return f"{self.broker(strike).names.prefix}.nowhere"

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(
            _Diversion(strike, await self.queue(strike), self.is_silent)
        ) as diversion:
            strike.in_effect()
            # In a transaction, the publish has gone by the time that it is a step.
            is_out_of_reach = strike.step and "transaction" in strike.step.marks
            if is_out_of_reach or not await strike.while_loaded(diversion.done):
                return 0
            if self.is_silent and diversion.link:
                await strike.lasts()
                diversion.link.reset()
        return 1


class NackPublish(Momentary, _OnOnePublish):
    """It goes to a queue that is full, so the broker nacks it. Without confirms, nobody is told."""

    kind: str = "nack_publish"

    async def queue(self, strike: Strike) -> str:
        part, full = self.broker(strike), {"x-max-length": 0, "x-overflow": "reject-publish"}
        await declare_queue(
            part.call, queue := part.topology.add_queue(f"{part.names.prefix}.full", "classic", **full)
        )
        return queue.name


class ReturnPublish(Momentary, _OnOnePublish):
    """It has no route. The broker returns it if it is mandatory, and confirms it either way."""

    kind: str = "return_publish"


class DropPublish(Lasting, _OnOnePublish):
    """The broker neither keeps nor confirms it, while its neighbours succeed. Then that link is cut."""

    kind: str = "drop_publish"
    traits = _OnOnePublish.traits | {DISCONNECTS}
    is_silent = True

    for_ms: Length = 1_000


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
