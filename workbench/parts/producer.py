"""A load that the user's own function publishes."""

import asyncio
import json
import socket
from collections.abc import Mapping
from contextlib import suppress

from workbench.evidence.records import Outcome
from workbench.parts.fleet import Fleet
from workbench.parts.load import Load, Send, Settled


class Producer(Load):
    """Calls the function with one event at a time, in the fleet's process, which connects through the proxy."""

    window = 1

    def __init__(self, fleet: Fleet, function: str, within_ms: int) -> None:
        super().__init__()
        self._fleet, self._function, self._within_ms = fleet, function, within_ms
        self._writer: asyncio.StreamWriter | None = None
        self._settled: Settled | None = None
        self._sent_ms = 0.0

    @property
    def description(self) -> str:
        return f"the producer `{self._function}`"

    def settings(self) -> Mapping[str, object]:
        return {"contract.publish_within_ms": self._within_ms}

    def why_hopeless(self) -> str | None:
        return None if all(replica.is_alive for replica in self._fleet.history) else "the producer exited"

    def why_refused(self) -> str:
        return "the producer raised on the first event"

    def _is_open(self) -> bool:
        return self._writer is not None

    def _transmit(self, send: Send, settled: Settled) -> None:
        assert self._writer
        self._settled, self._sent_ms = settled, self.system.rig.clock.now_ms
        self._writer.write(send.event.to_json() + b"\n")

    async def _serve(self) -> None:
        rig, (ours, theirs) = self.system.rig, socket.socketpair()
        with theirs:
            process = self._fleet.launch(self._function, str(theirs.fileno()), pass_fds=[theirs.fileno()])
        reader, self._writer = await asyncio.open_connection(sock=ours)
        answers = rig.spawn(self._read(reader), "the producer")
        try:
            self._resume()
            await rig.until(lambda: answers.done() or self._has_hung())
        finally:
            answers.cancel()
            self._writer.close()
            self._writer = None
            self._answer(Outcome.unknown)
        await asyncio.to_thread(process.end)
        while True:  # With the producer gone, what is left of the load can never be offered.
            self._waiting.clear()
            await rig.until(lambda: bool(self._waiting))

    def _has_hung(self) -> bool:
        rig = self.system.rig
        is_overdue = rig.clock.now_ms - self._sent_ms > self._within_ms
        return bool(self._settled) and is_overdue and rig.phase == "ingress_stopping"

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            async for line in reader:
                self._answer(Outcome[json.loads(line)])

    def _answer(self, outcome: Outcome) -> None:
        settled, self._settled = self._settled, None
        if settled:
            settled(outcome)
