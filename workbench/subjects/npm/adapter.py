"""A JavaScript transport, hosted by a sidecar, as an adapter."""

import asyncio
from itertools import count
from typing import Any

import msgspec

from workbench.engine.context import Context, Emit
from workbench.engine.rig import Rig
from workbench.errors import InputError, SendRefused
from workbench.scenario.event import Event
from workbench.subjects.npm.process import Sidecar, SidecarError
from workbench.subjects.pipeline.faults import TRANSPORT_FAULTS

# The transport raises these before it has written anything.
_REFUSALS = ("TRANSPORT_SEND_PRESSURE", "TRANSPORT_PEER_NOT_OPEN")


class SidecarAdapter:
    def __init__(self, context: Context, emit: Emit, rig: Rig, sidecar: Sidecar, module: str) -> None:
        self._context, self._emit, self._rig, self._sidecar, self._module = (
            context,
            emit,
            rig,
            sidecar,
            module,
        )
        self._numbers = count()
        self._calls: list[tuple[int, str, object]] = []
        self._unsettled: dict[int, asyncio.Future[None]] = {}
        self._stopping: asyncio.Future[None] | None = None
        self._is_gone = False

    async def start(self) -> None:
        self._rig.clock.loop.add_reader(self._sidecar.socket, self._read)
        options = {
            "nodeIds": self._context.node_ids,
            "runDir": str(self._context.run_dir.absolute()),
            "isDisconnected": any(fault.kind in TRANSPORT_FAULTS for fault in self._rig.scenario.faults),
        }
        if limit := self._context.settings.transport.max_in_flight_per_node:
            options["maxInFlightSendsPerPeer"] = limit
        await self._call("start", {"module": self._module, "options": options})

    async def send(self, event: Event) -> None:
        await self._call("send", event)

    async def set_node_connectivity(self, node_id: str, connected: bool) -> None:
        await self._call("connect", (node_id, connected))

    async def stop(self) -> None:
        await self._call("stop", None)

    async def _call(self, verb: str, argument: object) -> None:
        if self._is_gone:
            if verb == "send":
                raise ConnectionError("the sidecar has gone")
            return
        loop, number = self._rig.clock.loop, next(self._numbers)
        if not self._calls:
            loop.call_soon(self._flush)
        self._calls.append((number, verb, argument))
        self._unsettled[number] = answer = loop.create_future()
        if verb == "stop":
            self._stopping = answer
        try:
            await answer
        except ConnectionError:
            if verb == "send":
                raise

    def _flush(self) -> None:
        calls, self._calls = self._calls, []
        try:
            self._sidecar.say(calls)
        except SidecarError as error:
            self._give_up(error)

    def _read(self) -> None:
        try:
            self._sidecar.receive()
            while self._sidecar.has_reply():
                for kind, what in self._sidecar.reply().notes:
                    if self._stopping and self._stopping.done():
                        # Behind the caller of stop(), who has yet to learn that it returned.
                        self._rig.clock.loop.call_soon(self._hear, kind, what)
                    else:
                        self._hear(kind, what)
        except (SidecarError, InputError, msgspec.ValidationError) as error:
            self._give_up(error)

    def _hear(self, kind: str, what: Any) -> None:
        if kind == "event":
            self._emit(msgspec.convert(what, Event))
        elif kind == "peer":
            self._context.report_peer_state(*what)
        elif kind == "error":
            self._context.report_error(what)
        elif not (answer := self._unsettled.pop(what if kind == "done" else what[0])).done():
            if kind == "done":
                answer.set_result(None)
            else:
                answer.set_exception((SendRefused if what[1] in _REFUSALS else ConnectionError)(what[2]))

    def _give_up(self, error: Exception) -> None:
        self._is_gone = True
        self._rig.clock.loop.remove_reader(self._sidecar.socket)
        self._sidecar.end()
        self._rig.crash("the JavaScript adapter", error)
        for answer in self._unsettled.values():
            if not answer.done():
                answer.set_exception(ConnectionError("the sidecar has gone"))
