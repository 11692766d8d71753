"""One run of a service: its queues, the canary, the load, and the order in which it stops."""

import asyncio
import dataclasses
import os
from collections.abc import Collection
from contextlib import suppress

from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, Step
from workbench.engine.witness import Witness
from workbench.evidence.records import ConnectionRecord, Outcome
from workbench.infra.amqp import Conversation
from workbench.infra.proxy import Link, Proxy
from workbench.infra.rabbitmq import HOST, Account, LocalNode
from workbench.scenario.durations import format_duration
from workbench.scenario.event import Event, HybridClock
from workbench.scenario.service import Service
from workbench.subjects.service.client import DEAD_LETTER_QUEUE, INPUT_QUEUE, OUTPUT_QUEUE, Client
from workbench.subjects.service.faults import INJECTIONS, Parts
from workbench.subjects.service.ledger import CANARY, Ledger
from workbench.subjects.service.replicas import Fleet

# A quorum queue that is killed just after its declaration can come back empty.
_SETTLE_S = 2.0
_POLL_MS = 50
_EXITS_BEFORE_GIVING_UP = 3
# With an empty queue and events missing: how long the service gets to finish what it has acknowledged.
_QUIET_MS = 3_000


class ServiceSession:
    def __init__(
        self, rig: Rig, service: Service, command: list[str], node: LocalNode, account: Account
    ) -> None:
        self._rig, self._service, self._node, self._account = rig, service, node, account
        self._ledger = ledger = Ledger(rig)
        self._client = Client(rig, account.url(node.port), ledger)
        self._proxy = Proxy(
            node.port,
            lambda: Conversation(ledger, INPUT_QUEUE),
            self._record_connection,
            lambda work: rig.spawn(work, "the proxy"),
        )
        self._fleet = Fleet(rig, node.reaper, service, command, account.password)
        self._parts = Parts(rig, service, node, account, self._proxy, self._client, ledger, self._fleet)
        self._sends: set[asyncio.Task[bool]] = set()
        self._opened_ms: dict[int, float] = {}
        self._backlog = 0

    async def start(self) -> None:
        await asyncio.to_thread(self._declare_queues)
        is_killed = any(fault.kind == "broker_kill" for fault in self._rig.scenario.faults)
        settled = asyncio.ensure_future(asyncio.sleep(_SETTLE_S if is_killed else 0))
        await self._client.start()
        await self._proxy.start()
        self._fleet.start(self._environment())
        if problem := await self._try_canary():
            tail = next((replica.tail for replica in reversed(self._fleet.history) if replica.tail), "")
            self._rig.fail("not_started", problem + (f"; its output ends:\n{tail}" if tail else ""))
        await settled

    def offer(self, event: Event, is_repeat: bool) -> None:
        tamperers = self._parts.tamperers
        for body in tamperers.popleft()(event) if tamperers else [event.to_json()]:
            task = self._rig.spawn(
                self._send(event.id, body, self._rig.recorder.attempt(event.id)), "publishing"
            )
            self._sends.add(task)
            task.add_done_callback(self._sends.discard)

    def sends_in_flight(self) -> Collection[asyncio.Task[bool]]:
        return self._sends

    def injection(self, witness: Witness) -> Injection:
        return INJECTIONS[witness.window.fault.kind](self._parts, witness)

    def pending(self) -> dict[str, int]:
        return {"not confirmed": len(self._sends), "not done": len(self._ledger.missing)}

    def shutdown_steps(self) -> list[Step]:
        return [
            Step("service_draining", self._drain, lambda: self._backlog),
            Step("service_stopping", self._fleet.stop),
            Step("output_draining", self._client.read_to_the_end),
            Step("connections_closing", self._close),
        ]

    def kill_replicas(self) -> None:
        for replica in self._fleet.history:
            replica.end()

    def _declare_queues(self) -> None:
        host, quorum = self._account.name, {"durable": True, "arguments": {"x-queue-type": "quorum"}}
        dead_letters = {"dead-letter-exchange": "", "dead-letter-routing-key": DEAD_LETTER_QUEUE}
        policy = {"pattern": f"^{INPUT_QUEUE}$", "apply-to": "queues", "definition": dead_letters}
        self._node.request("PUT", f"policies/{host}/dead-letters", policy)
        for queue in (DEAD_LETTER_QUEUE, OUTPUT_QUEUE, INPUT_QUEUE):
            self._node.request("PUT", f"queues/{host}/{queue}", quorum)

    def _environment(self) -> dict[str, str]:
        account, port = self._account, self._proxy.port
        values = {
            "url": account.url(port),
            "host": HOST,
            "port": str(port),
            "user": account.name,
            "password": account.password,
            "vhost": account.name,
            "input_queue": INPUT_QUEUE,
            "output_queue": OUTPUT_QUEUE,
        }
        return {
            "PYTHONUNBUFFERED": "1",
            **os.environ,
            "WORKBENCH_AMQP_URL": values["url"],
            "WORKBENCH_INPUT_QUEUE": INPUT_QUEUE,
            "WORKBENCH_OUTPUT_QUEUE": OUTPUT_QUEUE,
            **{name: values[part] for part, name in self._service.variables.to_table().items()},
        }

    async def _try_canary(self) -> str | None:
        """One message before the load, so that a wrong set-up is named, and not reported as total loss."""
        rig, steps, fleet = self._rig, self._ledger.canary_steps, self._fleet
        payload = {"amount": 1, "operation": "order.placed"}
        await self._client.publish(
            CANARY, Event(CANARY, "canary", 1, HybridClock(0, 0), None, (), payload).to_json()
        )

        def keeps_exiting() -> bool:
            return sum(not replica.is_alive for replica in fleet.history) >= _EXITS_BEFORE_GIVING_UP * len(
                fleet.current
            )

        def is_decided() -> bool:
            consumers = sum(link.conversation.habits.consumed for link in self._proxy.live_links)
            is_ready = "output" in steps and consumers >= len(fleet.current)
            return is_ready or "dead letter" in steps or keeps_exiting() or bool(rig.ended_by)

        with suppress(TimeoutError):
            await asyncio.wait_for(rig.until(is_decided), self._service.start_within_ms / 1_000)
        if "output" in steps or rig.ended_by:
            return None
        if keeps_exiting():
            return "the service keeps exiting"
        if "dead letter" in steps:
            return "the service rejected the first message"
        within = format_duration(self._service.start_within_ms)
        if "deliver" in steps:
            return f"the service took the first message, but put nothing with its message_id on {OUTPUT_QUEUE} in {within}"
        if self._opened_ms:
            return f"the service connected, but did not consume from {INPUT_QUEUE} (WORKBENCH_INPUT_QUEUE) in {within}"
        return f"the service did not connect to WORKBENCH_AMQP_URL in {within}; see [service.variables]"

    async def _send(self, event_id: str, body: bytes, attempt: int) -> None:
        confirmed = await self._client.publish(event_id, body)
        self._rig.recorder.settle(attempt, Outcome.confirmed if confirmed else Outcome.unknown)
        if confirmed:
            self._ledger.accepted(event_id)

    async def _drain(self) -> None:
        """Ends when the input queue is empty, or when the service has made no progress for too long."""
        rig, ledger = self._rig, self._ledger
        began_ms, patience_ms = rig.clock.now_ms, rig.scenario.contract.recover_within_ms or 0
        was_empty = False
        while rig.ended_by != "not_started":
            state = await self._client.input_state()
            # The broker may still hold messages for a silent connection. That matters only if some are missing.
            silent = sum(link.is_silenced and not link.broker_has_left for link in self._proxy.links)
            unacknowledged = sum(link.conversation.unacknowledged for link in self._proxy.live_links)
            self._backlog = (state[0] if state else 1) + unacknowledged + (silent and len(ledger.missing))
            idle_ms = rig.clock.now_ms - max(began_ms, ledger.progress_ms)
            # Seen twice, because a message that is on its way to the service is counted nowhere.
            if was_empty and not self._backlog and (not ledger.missing or idle_ms > _QUIET_MS):
                ledger.nothing_is_left()
                return
            if self._backlog and idle_ms > patience_ms:
                return
            was_empty = not self._backlog
            await rig.clock.sleep(_POLL_MS)

    async def _close(self) -> None:
        self._proxy.close()
        await self._client.close()
        await self._rig.until(lambda: not self._proxy.links)

    def _record_connection(self, link: Link) -> None:
        now_ms = self._rig.load_time_ms
        self._rig.recorder.note(
            ConnectionRecord(
                connection=link.number,
                opened_ms=self._opened_ms.setdefault(link.number, now_ms),
                closed_ms=None if link in self._proxy.links else now_ms,
                **dataclasses.asdict(link.conversation.habits),
            )
        )
