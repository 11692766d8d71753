"""Getting the load into the input queue: by the workbench's own publisher, or by the user's."""

import asyncio
import json
import socket
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workbench.engine.rig import Rig
from workbench.evidence.records import Outcome
from workbench.infra.publisher import Publisher, Settled
from workbench.scenario.event import Event
from workbench.scenario.service import Input
from workbench.subjects.service.ledger import Ledger
from workbench.subjects.service.messages import compose
from workbench.subjects.service.observer import RECONNECT_S
from workbench.subjects.service.replicas import Fleet


class Send(NamedTuple):
    event: Event
    # In place of the body that the event would get.
    body: bytes | None = None


class Sender(ABC):
    """Sends wait their turn here while the broker is away. None is ever sent twice."""

    window: int

    def __init__(self, rig: Rig, ledger: Ledger) -> None:
        self._rig, self._ledger = rig, ledger
        self._waiting: deque[Send] = deque()
        self._task: asyncio.Task[bool] | None = None
        self.unsettled = 0
        self.holds = 0

    @property
    def pending(self) -> int:
        return len(self._waiting) + self.unsettled

    def start(self) -> None:
        self._task = self._rig.spawn(self._serve(), "publishing")

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    def send(self, send: Send) -> None:
        self._waiting.append(send)
        self.resume()

    def resume(self) -> None:
        while self._waiting and self.unsettled < self.window and not self.holds and self._is_ready():
            send = self._waiting.popleft()
            self.unsettled += 1
            self._transmit(send, partial(self._settle, send.event.id, self._ledger.attempt(send.event.id)))

    def _settle(self, event_id: str, attempt: int | None, outcome: Outcome) -> None:
        self.unsettled -= 1
        self._ledger.settle(event_id, attempt, outcome)
        self.resume()

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @abstractmethod
    def _transmit(self, send: Send, settled: Settled) -> None: ...

    @abstractmethod
    async def _serve(self) -> None: ...


class OwnSender(Sender):
    window = 1_000

    def __init__(self, rig: Rig, ledger: Ledger, publisher: Publisher, shape: Input) -> None:
        super().__init__(rig, ledger)
        self._publisher, self._shape = publisher, shape

    def _is_ready(self) -> bool:
        return self._publisher.is_open

    def _transmit(self, send: Send, settled: Settled) -> None:
        properties, body = compose(send.event, self._shape)
        self._publisher.publish(properties, body if send.body is None else send.body, settled)

    async def _serve(self) -> None:
        while True:
            with suppress(OSError):
                await self._publisher.serve(self.resume)
            await asyncio.sleep(RECONNECT_S)


class ProducerSender(Sender):
    """Calls the user's function, one event at a time, in a process of its own and through the proxy."""

    window = 1

    def __init__(
        self, rig: Rig, ledger: Ledger, fleet: Fleet, command: Callable[[Path, int], list[str]]
    ) -> None:
        super().__init__(rig, ledger)
        self._fleet, self._command = fleet, command
        self._writer: asyncio.StreamWriter | None = None
        self._settled: Settled | None = None
        self._sent_ms = 0.0

    def _is_ready(self) -> bool:
        return self._writer is not None

    def _transmit(self, send: Send, settled: Settled) -> None:
        assert self._writer
        self._settled, self._sent_ms = settled, self._rig.clock.now_ms
        self._writer.write(send.event.to_json() + b"\n")

    async def _serve(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            host = Path(__file__).with_name("producer_host.py")
            process = self._fleet.launch(self._command(host, theirs.fileno()), pass_fds=[theirs.fileno()])
        reader, self._writer = await asyncio.open_connection(sock=ours)
        answers = self._rig.spawn(self._read(reader), "the producer")
        try:
            self.resume()
            await self._rig.until(lambda: answers.done() or self._is_hopeless())
        finally:
            answers.cancel()
            self._writer.close()
            self._writer = None
            self._answer(Outcome.unknown)
        await asyncio.to_thread(process.end)
        while True:  # With the producer gone, what is left of the load can never be offered.
            self._waiting.clear()
            await asyncio.sleep(RECONNECT_S)

    def _is_hopeless(self) -> bool:
        rig = self._rig
        is_overdue = rig.clock.now_ms - self._sent_ms > rig.scenario.contract.publish_within_ms
        return bool(self._settled) and is_overdue and rig.phase == "ingress_stopping"

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            async for line in reader:
                self._answer(Outcome[json.loads(line)])

    def _answer(self, outcome: Outcome) -> None:
        settled, self._settled = self._settled, None
        if settled:
            settled(outcome)
