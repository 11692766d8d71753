"""One message before the load, so that a wrong set-up is named, and not reported as total loss."""

import asyncio
from contextlib import suppress

from workbench.scenario.durations import format_duration
from workbench.scenario.event import Event, HybridClock
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.replicas import Fleet
from workbench.subjects.service.senders import Send

_EXITS_BEFORE_GIVING_UP = 3


def keeps_exiting(fleet: Fleet) -> str | None:
    ended = [replica for replica in fleet.history if not replica.is_alive]
    if len(ended) < _EXITS_BEFORE_GIVING_UP * max(1, len(fleet.current)):
        return None
    is_refused = any("PRECONDITION_FAILED" in replica.tail for replica in ended)
    return (
        f"the {fleet.role} keeps exiting"
        + " (if it declares its own queues, see service.input.queue_type)" * is_refused
    )


async def wait_until_ready(parts: Parts) -> str | None:
    """What is wrong, if anything. Without a canary, a service is ready once every replica consumes."""
    service, fleet, steps = parts.service, parts.fleet, parts.ledger.canary_steps
    if service.canary:
        payload = {"amount": 1, "operation": "order.placed"}
        parts.sender.send(Send(Event(parts.ledger.canary, "canary", 0, HybridClock(0, 0), None, (), payload)))

    def has_worked() -> bool:
        return (
            {"deliver", "output"} <= steps
            if service.canary
            else parts.consumers >= min(1, len(fleet.current))
        )

    def has_failed() -> str | None:
        if any(replica.record.is_producer and not replica.is_alive for replica in fleet.history):
            return "the producer exited"
        if problem := keeps_exiting(fleet):
            return problem
        if "unsent" in steps and service.producer:
            return "the producer raised on the first event"
        if "unsent" in steps:
            return "the broker did not take the first message; check service.input against your bindings"
        return "the service rejected the first message" if "dead letter" in steps else None

    def is_decided() -> bool:
        return (has_worked() and parts.consumers >= len(fleet.current)) or bool(
            has_failed() or parts.rig.ended_by
        )

    with suppress(TimeoutError):
        await asyncio.wait_for(parts.rig.until(is_decided), service.start_within_ms / 1_000)
    return (
        None
        if has_worked() or parts.rig.ended_by
        else has_failed() or _how_far_it_got(parts, parts.consumers)
    )


def _how_far_it_got(parts: Parts, consumers: int) -> str:
    service, within = parts.service, format_duration(parts.service.start_within_ms)
    if "output" in parts.ledger.canary_steps:
        return (
            f"the first message was done, but was not seen to be delivered with its id in {service.input.id}"
        )
    if "deliver" in parts.ledger.canary_steps:
        effect = service.output.file or service.output.sql or parts.topology.output_queue
        cause = f" ({parts.ledger.effect_error})" if parts.ledger.effect_error else ""
        return f"the service took the first message, but its id did not show in {effect} in {within}{cause}"
    if consumers or not service.command:
        return f"the first message did not come out of {parts.topology.input_queue} with its id in {within}"
    if parts.proxy.opened:
        return f"the service connected, but did not consume from {parts.topology.input_queue} in {within}"
    return f"the service did not connect to WORKBENCH_AMQP_URL in {within}; see [service.variables]"
