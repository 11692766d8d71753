"""The steps of one HTTP/1.1 connection."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import h11

from workbench.evidence.steps import Step
from workbench.parts.ids import Ids
from workbench.wire.frames import Direction, Frame, ProtocolError

# So much of a request is kept, and held until it is whole.
_KEPT_BYTES = 1 << 20
# h11 reads a response only to a request of its own, and takes an upgrade only if that proposed one.
_ANY_GET, _ANY_HEAD = (
    h11.Request(method=method, target="/", headers=[("Host", "-"), ("Upgrade", "-")])
    for method in ("GET", "HEAD")
)


@dataclass
class Call:
    step: Step
    method: str
    body: bytes
    query: bytes
    has_arrived: bool = False


class HttpWire:
    """A request is one frame, so that it can be lost or answered as a whole."""

    keepalive = b""

    def __init__(self, ids: Ids, answered: Callable[[Call, int], None]) -> None:
        """`answered` is told each status as the server gives it, whether or not the client then hears it."""
        self._ids, self._answered, self._serials = ids, answered, count(1)
        self._requests, self._responses = _parser(h11.SERVER), _parser(h11.CLIENT)
        self._head: h11.Request | None = None
        self._unsent, self._body = bytearray(), bytearray()
        self._is_tunnel = self._was_answered_early = False
        self.unanswered: deque[Call] = deque()

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        try:
            if self._is_tunnel:
                return [Frame(data)]
            return self._from_client(data) if direction == "to_server" else self._from_server(data)
        except h11.ProtocolError as error:
            speaks = (
                "it speaks TLS"
                if data.startswith(b"\x16\x03")
                else f"it sent what is no HTTP/1.1 ({error!s:.60})"
            )
            raise ProtocolError(f"{speaks}, and the workbench follows only plain HTTP") from None

    def _from_client(self, data: bytes) -> list[Frame]:
        frames = []
        self._unsent += data
        self._requests.receive_data(data)
        while (event := self._requests.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Request):
                self._head = event
            elif isinstance(event, h11.Data):
                self._body += event.data[: _KEPT_BYTES - len(self._body)]
            else:
                rest = self._requests.trailing_data[0]
                frames.append(
                    Frame(bytes(self._unsent[: len(self._unsent) - len(rest)]), [self._requested()])
                )
                # One connection of h11's would wait for the response before it read on.
                self._unsent, self._body, self._requests = (
                    bytearray(rest),
                    bytearray(),
                    _parser(h11.SERVER),
                )
                if rest:
                    self._requests.receive_data(rest)
        if self._requests.they_are_waiting_for_100_continue or len(self._unsent) > _KEPT_BYTES:
            frames.append(Frame(bytes(self._unsent)))
            self._unsent.clear()
        return frames

    def _requested(self) -> Step:
        assert self._head
        head, body = self._head, bytes(self._body)
        path, _, query = head.target.partition(b"?")
        event_id = self._ids.first(b"\n".join([head.target, body, *(value for _, value in head.headers)]))
        label = f"{head.method.decode()} {self._ids.generic(path.decode(errors='replace'))}"
        step = Step("request", event_id, detail=label, serial=next(self._serials), amount=len(body))
        if not self._was_answered_early:
            self.unanswered.append(Call(step, head.method.decode(), body, query))
        self._was_answered_early = False
        return step

    def _from_server(self, data: bytes) -> list[Frame]:
        steps, rest = [], data
        while rest and not self._is_tunnel:
            if self._responses.our_state is h11.IDLE:
                self._responses.send(_ANY_HEAD if self._awaited_method == "HEAD" else _ANY_GET)
            self._responses.receive_data(rest)
            rest = b""
            while not self._is_tunnel and (event := self._responses.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Response | h11.InformationalResponse):
                    self._is_tunnel = event.status_code == 101
                    if self._is_tunnel or event.status_code >= 200:
                        steps += self._responded(event.status_code)
                elif isinstance(event, h11.EndOfMessage):
                    rest, self._responses = self._responses.trailing_data[0], _parser(h11.CLIENT)
                    break
        return [Frame(data, steps)]

    @property
    def _awaited_method(self) -> str:
        """A server may begin to answer a request that is not yet whole."""
        if self.unanswered:
            return self.unanswered[0].method
        return self._head.method.decode() if self._head else ""

    def _responded(self, status: int) -> list[Step]:
        if not self.unanswered:
            self._was_answered_early = self._requests.their_state is h11.SEND_BODY
            return []
        self._answered(call := self.unanswered.popleft(), status)
        return [call.step._replace(kind="response", marks=("ok",) * (status < 400), amount=status)]


def _parser(role: type[h11.CLIENT] | type[h11.SERVER]) -> h11.Connection:
    """How long a head may be is for the application and its server to say."""
    return h11.Connection(role, max_incomplete_event_size=_KEPT_BYTES)
