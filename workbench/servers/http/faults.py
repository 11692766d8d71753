"""Faults of an HTTP dependency. None of them reaches the server itself."""

import asyncio
from typing import Annotated

from pydantic import Field

from workbench.faults.base import Lasting, Momentary, SystemFault
from workbench.faults.needs import a_dependency
from workbench.faults.strike import Strike
from workbench.parts.part import Part
from workbench.scenario.validation import Count, Length
from workbench.servers.http.exchange import response
from workbench.servers.http.part import HttpPart
from workbench.wire.aims import Side
from workbench.wire.conditions import Condition
from workbench.wire.frames import Frame
from workbench.wire.link import Link


class _Interception(Condition):
    """Keeps so many requests from the server, and gives each the answer if there is one."""

    def __init__(self, strike: Strike, times: int, answer: bytes | None) -> None:
        super().__init__(lambda link: link.server == strike.target.name, "to_server")
        self._first = (
            strike.step if strike.is_before and strike.step and strike.step.kind == "request" else None
        )
        self._times, self._answer = times, answer
        self.links: list[Link] = []
        self.done = asyncio.get_running_loop().create_future()

    async def admits(self, link: Link, frame: Frame, read_at: float) -> bool:
        if (
            not frame.steps
            or self.done.done()
            or (self._first and not self.links and frame.steps[0] is not self._first)
        ):
            return True
        self.links.append(link)
        if self._answer:
            asyncio.get_running_loop().call_soon(link.answer, self._answer)
        if len(self.links) == self._times:
            self.done.set_result(None)
        return False


class _OnRequests(SystemFault):
    target_types = (HttpPart,)
    needs = (a_dependency("http"),)
    in_random_plans = False

    def aim(self, target: Part) -> tuple[Side, str] | None:
        return super().aim(target) or ("before", "request")

    def label(self, target: Part) -> str | None:
        return self.on or (None if self.after or self.before else f"{target.name} *")


class HttpError(Momentary, _OnRequests):
    kind: str = "http_error"
    touches = "requests turned down"

    status: Annotated[int, Field(ge=400, le=599)] = 503
    times: Count = 1

    async def apply(self, strike: Strike) -> int:
        headers = {"connection": "close"} | ({"retry-after": "1"} if self.status == 429 else {})
        answer = response(self.status, b'{"error": "a fault of the workbench"}', headers)
        with strike.system.proxy.under(_Interception(strike, self.times, answer)) as interception:
            strike.in_effect()
            await strike.while_loaded(interception.done)
        return len(interception.links)


class HttpTimeout(Lasting, _OnRequests):
    """One request gets no answer until the client gives up, or the time is over and the link is cut."""

    kind: str = "http_timeout"
    touches = "requests left unanswered"

    for_ms: Length = 5_000

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(_Interception(strike, 1, None)) as interception:
            strike.in_effect()
            await strike.while_loaded(interception.done)
        for link in interception.links:
            await strike.lasts(until=lambda: link.client_has_left)  # noqa: B023
            link.reset()
        return len(interception.links)
