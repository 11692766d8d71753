"""What each queue of a run is for, and what is left in them at its end."""

import asyncio
from contextlib import aclosing, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pamqp.commands import Basic

from workbench.evidence.steps import Step
from workbench.servers.rabbitmq.client import Client
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.layout import Layout, setting
from workbench.servers.rabbitmq.messages import death_of

if TYPE_CHECKING:
    from workbench.servers.rabbitmq.part import BrokerPart

_LOOK_EVERY_S, _LOOK_AGAIN_S = 0.02, 0.5
_SILENCE_S = 2.0
_USUAL_DELIVERY_LIMIT = 20


class Queues:
    """A work queue has a service to consume it. A delay queue leads back to one. The rest are ends, which are read."""

    def __init__(self, part: "BrokerPart", may_read: bool) -> None:
        self._part, self._topology, self._may_read = part, part.topology, may_read
        self.work = dict.fromkeys(self._topology.inputs)
        self._reached: set[str] = set()
        self._was_read: set[str] = set()
        self._longest_expiration_ms = 0
        # By delay queue, since when it has held the messages that it now holds.
        self._delaying_since_ms: dict[str, float] = {}
        self._marks: dict[str, tuple[str, ...]] = {}
        self._has_changed = False

    @cached_property
    def layout(self) -> Layout:
        return self._topology.layout()

    def changed(self) -> None:
        vars(self).pop("layout", None)
        self._marks.clear()
        self._has_changed = True

    def marks_of(self, queue: str) -> tuple[str, ...]:
        """Those of a delivery from it."""
        if queue not in self._marks:
            is_input = queue in self._topology.inputs or not self._topology.inputs
            drops = not self._part.has_one_output and not self._dead_letter_queues(queue)
            self._marks[queue] = ("input",) * is_input + ("no_dead_letters",) * drops
        return self._marks[queue]

    def note_consumer(self, queue: str) -> bool:
        """Returns whether the workbench must now stop reading it."""
        if queue not in self.work and queue != self._part.names.output_queue:
            self.work[queue] = None
            self.changed()
        if queue in self._was_read:
            self.note_a_late_comer()
        return queue in self.work and queue in self._part.observer.readers

    def note_a_late_comer(self) -> None:
        if clean_run := self._part.system.briefing.clean_run:
            clean_run.was_misled = True

    def note_reached(self, queues: set[str]) -> None:
        self._reached |= queues
        self._has_changed = True

    def note_expiration(self, expiration: str) -> None:
        if expiration.isdecimal():
            self._longest_expiration_ms = max(self._longest_expiration_ms, int(expiration))

    async def keep_reading_the_ends(self) -> None:
        """Each from when a message may come to it, since a queue's consumer may be slow to start."""
        part, is_owed = self._part, False
        while self._may_read:
            await asyncio.sleep(_LOOK_AGAIN_S if is_owed else _LOOK_EVERY_S)
            if self._has_changed or is_owed or part.observer.has_lost_a_queue:
                self._has_changed = is_owed = part.observer.has_lost_a_queue = False
                for queue in self._ends() - part.observer.readers.keys():
                    if await part.ready_in(queue) is None:
                        is_owed = True
                    elif queue not in self.work:
                        part.observer.read_if_there(queue, partial(self._read, queue))

    async def until_read(self, queues: set[str]) -> None:
        """Or a short run could move on, or end, before it saw the first effect that came to one of them."""
        part = self._part
        self.changed()
        if self._may_read:
            await part.system.soon(lambda: part.observer.has_taken_up(queues & self._ends()), _SILENCE_S)

    async def backlog(self) -> int:
        """A queue that went with its consumer holds nothing. If the input is away, there is no telling."""
        counts = {
            name: await self._part.ready_in(name) for name in list(self.work) if self._is_open_to_us(name)
        }
        return sum(
            name in self._topology.inputs if count is None else count for name, count in counts.items()
        )

    def delivery_limit(self) -> int:
        """The highest that the user has given a work queue. RabbitMQ's default counts if it keeps dead letters."""
        limits = [0]
        for queue in filter(None, map(self.layout.queues.get, self.work)):
            policy = self.layout.policies_in_force(queue)[0]
            keeps_them = self._dead_letter_queues(queue.name) - {f"{self._part.names.prefix}.dead-letters"}
            if queue.queue_type == "quorum" and isinstance(
                limit := setting(queue, policy, "delivery-limit"), int
            ):
                limits.append(limit)
            elif queue.queue_type == "quorum" and keeps_them:
                limits.append(_USUAL_DELIVERY_LIMIT)
        return max(limits)

    async def delay_ms(self) -> float:
        now_ms, progress_ms, left_ms = (
            self._part.system.rig.clock.now_ms,
            self._part.system.ledger.progress_ms,
            0.0,
        )
        for name in self._delays():
            if await self._part.ready_in(name):
                since_ms = self._delaying_since_ms[name] = max(
                    self._delaying_since_ms.get(name, now_ms), progress_ms
                )
                left_ms = max(left_ms, since_ms + self._lifetime_ms(name) - now_ms)
            else:
                self._delaying_since_ms.pop(name, None)
        return left_ms

    async def take_census(self) -> None:
        """Empties each queue that is not being read. Call this once the services have stopped."""
        part, delays = self._part, self._delays()
        for name in [name for name in self._topology.queues if name not in part.observer.readers]:
            if self._is_open_to_us(name) and (self._may_read or name in self._topology.inputs):
                role = "waiting" if name in self.work else "delayed" if name in delays else None
                if count := await part.ready_in(name):
                    with suppress(OSError):
                        await self._empty(name, count, role)

    async def _empty(self, queue: str, count: int, role: str | None) -> None:
        part, found = self._part, asyncio.Queue[Command]()
        async with aclosing(await Client.connect(part.host)) as client:
            client.on_delivery = found.put_nowait
            await client.call(Basic.Consume, queue=queue, no_ack=True)
            with suppress(TimeoutError):  # Some may have expired since they were counted.
                for _ in range(count):
                    message = (
                        found.get_nowait()
                        if found.qsize()
                        else await asyncio.wait_for(found.get(), _SILENCE_S)
                    )
                    if role:
                        part.system.record(
                            Step("found", part.identities.of_delivery(message), queue, marks=(role,))
                        )
                    elif death_of(message):
                        self._read(queue, message)

    def _read(self, queue: str, message: Command) -> None:
        self._was_read.add(queue)
        self._part.read_at_an_end(queue, message)

    def _is_open_to_us(self, name: str) -> bool:
        queue = self._topology.queues.get(name)
        return bool(queue and not queue.exclusive and queue.queue_type != "stream")

    def _dead_letter_queues(self, name: str) -> set[str]:
        layout, queue = self.layout, self.layout.queues.get(name)
        if not queue:
            return set()
        policy = layout.policies_in_force(queue)[0]
        exchange = setting(queue, policy, "dead-letter-exchange")
        if exchange is None or setting(queue, policy, "dead-letter-routing-key") is not None:
            return layout.dead_letter_queues(queue, policy)
        # A message keeps the key that it came with.
        keys: list[str | None] = [*layout.arriving_keys(queue), name]
        by_key = set[str]().union(*(layout.queues_reached(str(exchange), key) for key in keys))
        return (by_key - {name}) or layout.dead_letter_queues(queue, policy)

    def _delays(self) -> set[str]:
        leads_to = {
            name: self._dead_letter_queues(name) for name in self._topology.queues if name not in self.work
        }
        delays: set[str] = set()
        while more := {name for name, queues in leads_to.items() if queues & {*self.work, *delays}} - delays:
            delays |= more
        return delays - self._part.observer.readers.keys()

    def _ends(self) -> set[str]:
        delays = self._delays()
        dead = set[str]().union(*map(self._dead_letter_queues, [*self.work, *delays]))
        return set(filter(self._is_open_to_us, (self._reached | dead) - delays - self.work.keys()))

    def _lifetime_ms(self, name: str) -> float:
        queue = self.layout.queues[name]
        stated = setting(queue, self.layout.policies_in_force(queue)[0], "message-ttl")
        return stated if isinstance(stated, int) else self._longest_expiration_ms
