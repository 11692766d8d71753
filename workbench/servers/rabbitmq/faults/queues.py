"""Faults of the run's own queues and bindings."""

import asyncio
from asyncio import to_thread
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from pamqp.commands import Queue

from workbench.evidence.steps import Step
from workbench.faults.base import DISCONNECTS, Lasting
from workbench.faults.needs import A_COMMAND, A_PUBLISH, A_SUBJECT, NO_OUTBOX, need
from workbench.faults.strike import Strike
from workbench.scenario.validation import Count, Length, one_of
from workbench.servers.rabbitmq.client import RECONNECT_S
from workbench.servers.rabbitmq.faults.base import OUR_BROKER, BrokerFault, once_it_answers
from workbench.servers.rabbitmq.management import path_of
from workbench.wire.conditions import Loss

# The broker looks for overdue acks once a second.
_TICKS_S = 10
_A_NAMED_EXCHANGE = need(
    lambda _, service: service.output.exchange or (service.producer and service.input.exchange),
    "it needs the subject to publish through a named exchange",
)


class QueueDelete(Lasting, BrokerFault):
    """The load waits meanwhile. A queue that the service declared is the service's to declare again."""

    kind: str = "queue_delete"
    touches = "queues deleted"
    needs = (NO_OUTBOX, A_SUBJECT)

    async def apply(self, strike: Strike) -> int:
        system, part, ledger = strike.system, self.broker(strike), strike.system.ledger
        queue, pause = part.input_queue, ExitStack()
        pause.enter_context(system.load.paused())
        # A producer's confirm cannot come while the traffic is held.
        await system.soon(lambda: not system.load.unsettled, 1 if strike.is_aimed else 10)
        deleted = (await part.call(Queue.Delete, queue=queue)).message_count
        # Those in the service's hands have no queue to go back to. They count only if it does not finish them.
        doomed, held = ledger.missing - ledger.acknowledged, set(system.held())
        with system.collecting(["deliver"]) as late:
            await strike.lasts()
        held |= {step.event_id for step in late if step.event_id}
        for event_id in [*sorted(doomed & held), *sorted(doomed - held, reverse=True)[:deleted]]:
            system.record(Step("destroy", event_id, queue, marks=("held",) * (event_id in held)))
        if queue in part.topology.claimed:
            system.rig.spawn(self._until_it_is_back(strike, queue, pause), "the queue_delete fault")
        else:
            with pause:
                await once_it_answers(strike, part.declare)
        return 1

    async def _until_it_is_back(self, strike: Strike, queue: str, pause: ExitStack) -> None:
        system, part = strike.system, self.broker(strike)
        with pause:
            system.patience.renew()
            while not (system.rig.ended_by or system.patience.has_run_out):
                if await part.ready_in(queue) is not None:
                    await once_it_answers(strike, part.declare)
                    return
                await asyncio.sleep(2 * RECONNECT_S)


class AckTimeout(Lasting, BrokerFault):
    """Acks do not get through, as if the work outlasted the time-out, until the broker closes the channel."""

    kind: str = "ack_timeout"
    touches = "channels closed for an overdue ack"
    traits = BrokerFault.traits | {DISCONNECTS}
    needs = (A_COMMAND, OUR_BROKER)
    in_random_plans = False

    # The broker's `consumer-timeout`.
    for_ms: Length = 2_000

    async def apply(self, strike: Strike) -> int:
        system, part = strike.system, self.broker(strike)
        layout, api = part.queues.layout, part.managed.management()
        # Only one policy applies to a queue, so this one has the keys of the one that it displaces.
        policy = layout.policies_in_force(layout.queues[part.input_queue])[0]
        definition = {**(policy.definition if policy else {}), "consumer-timeout": self.for_ms}
        set_policy = partial(part.topology.set_policy, api, part.host.name, "ack-timeout", part.input_queue)
        await to_thread(set_policy, definition, outranks=True)
        with (
            system.proxy.under(Loss(system.ledger.consuming.__contains__, "ack")) as loss,
            system.collecting(["error"]) as errors,
        ):
            await strike.lasts()
            await system.soon(lambda: errors or not any(link.is_live for link in loss.links), _TICKS_S)
        await once_it_answers(strike, lambda: to_thread(set_policy, {}))
        timed_out = sum("timed out" in error.detail for error in errors)
        # Or those acks would stay lost on a link that is healthy.
        for link in loss.links if not timed_out else ():
            link.reset()
        return timed_out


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
