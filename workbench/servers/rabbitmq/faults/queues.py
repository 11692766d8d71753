"""Faults of the run's own queues and bindings."""

from asyncio import to_thread
from typing import Annotated, Any

from pamqp.commands import Queue

from workbench.evidence.steps import Step
from workbench.faults.base import Lasting
from workbench.faults.needs import A_PUBLISH, A_SUBJECT, NO_OUTBOX, need
from workbench.faults.strike import Strike
from workbench.scenario.validation import Count, one_of
from workbench.servers.rabbitmq.faults.base import BrokerFault, once_it_answers
from workbench.servers.rabbitmq.management import path_of

_A_NAMED_EXCHANGE = need(
    lambda _, service: service.output.exchange or (service.producer and service.input.exchange),
    "it needs the subject to publish through a named exchange",
)


class QueueDelete(Lasting, BrokerFault):
    """The load waits meanwhile, so that what the deletion destroyed is known by id."""

    kind: str = "queue_delete"
    touches = "queues deleted"
    needs = (NO_OUTBOX, A_SUBJECT)

    async def apply(self, strike: Strike) -> int:
        system, part = strike.system, self.broker(strike)
        with system.load.paused():
            # A producer's confirm cannot come while the traffic is held.
            await system.soon(lambda: not system.load.unsettled, 1 if strike.is_aimed else 10)
            doomed = system.ledger.missing - system.ledger.acknowledged
            await part.call(Queue.Delete, queue=part.names.input_queue)
            for event_id in sorted(doomed):
                system.record(Step("destroy", event_id, part.names.input_queue))
            await strike.lasts()
            await once_it_answers(strike, part.declare)
        return 1


class Unbind(Lasting, BrokerFault):
    kind: str = "unbind"
    touches = "publishes that had no route"
    needs = (NO_OUTBOX, A_SUBJECT, _A_NAMED_EXCHANGE)
    needs_step = A_PUBLISH

    async def apply(self, strike: Strike) -> int:
        part, names = self.broker(strike), self.broker(strike).names
        exchange, queue, arrival = (
            (names.output_exchange, names.output_queue, "effect")
            if names.output_exchange
            else (names.input_exchange, names.input_queue, "deliver")
        )
        # As the broker has them, because the subject may have added its own.
        listed = await to_thread(
            part.managed.request, "GET", path_of("bindings", part.host.name, "e", exchange, "q", queue)
        )
        bindings = [
            {"routing_key": one["routing_key"], "arguments": one["arguments"] or {}} for one in listed
        ]

        async def each(method: Any) -> None:
            for binding in bindings:
                await part.call(method, queue=queue, exchange=exchange, **binding)

        await each(Queue.Unbind)
        with strike.system.collecting(["publish", arrival]) as steps:
            await strike.lasts()
        await once_it_answers(strike, lambda: each(Queue.Bind))
        published = [step.event_id for step in steps if step.kind == "publish" and step.address == exchange]
        # If even the first of them arrived, another route leads there.
        arrived = {step.event_id for step in steps if step.kind == arrival and step.address == queue}
        return (
            0 if not bindings or arrived & {*published[:1]} else sum(one not in arrived for one in published)
        )


class DeadLettersFull(Lasting, BrokerFault):
    """Nobody reads the dead-letter queue, and a policy gives it a limit."""

    kind: str = "dead_letters_full"
    touches = "rejected messages that found it full"
    traits = frozenset()
    takes_turns = in_full_suite = in_random_plans = False

    limit: Count = 10
    overflow: Annotated[str, one_of("overflow", ("reject-publish", "drop-head"))] = "reject-publish"

    async def apply(self, strike: Strike) -> int:
        part, queue, waiting = self.broker(strike), self.broker(strike).names.dead_letter_queue, 0

        async def set_policy(definition: dict[str, Any]) -> None:
            await to_thread(
                part.topology.set_policy, part.managed.management(), part.host.name, "full", queue, definition
            )

        async def count() -> None:
            nonlocal waiting
            waiting = (await part.call(Queue.Declare, queue=queue, passive=True)).message_count

        await once_it_answers(
            strike, lambda: set_policy({"max-length": self.limit, "overflow": self.overflow})
        )
        part.observer.unread.add(queue)
        with strike.system.collecting(["reject"]) as rejections:
            await strike.lasts()
            await once_it_answers(strike, count)
        await once_it_answers(strike, lambda: set_policy({}))
        part.observer.unread.discard(queue)
        return max(len(rejections) - waiting, 0) if waiting >= self.limit else 0
