"""Faults of the network between the subject and the broker, done by the proxy."""

from collections.abc import Callable
from typing import Any

from workbench.subjects.service.faults import conditions
from workbench.subjects.service.faults.base import ServiceFault, Testimony


class _Reset(ServiceFault):
    async def start(self) -> None:
        for link in self.parts.proxy.live_links:
            if conditions.is_chosen(link, self.fault.connections):
                self.touched += 1
                if self.fault.kind == "half_open":
                    link.is_silenced = True
                else:
                    link.reset()

    async def stop(self) -> Testimony:
        return self.touched, "connections cut"


class _Refuse(_Reset):
    """Also `half_open`, where the open connections go silent and are not reset."""

    async def start(self) -> None:
        self._refusing, self._refused_before = conditions.Refusing(), self.parts.proxy.refused
        self.parts.proxy.conditions.append(self._refusing)
        await super().start()

    async def stop(self) -> Testimony:
        self.parts.proxy.conditions.remove(self._refusing)
        return (
            self.touched + self.parts.proxy.refused - self._refused_before,
            "connections cut off or refused",
        )


def _spoiling(make: Callable[[Any], conditions.Spoiling], what: str) -> type[ServiceFault]:
    class Spoil(ServiceFault):
        async def start(self) -> None:
            self._condition = make(self.fault)
            self._condition.connections = self.fault.connections
            self.parts.proxy.conditions.append(self._condition)

        async def stop(self) -> Testimony:
            self.parts.proxy.conditions.remove(self._condition)
            self._condition.lifted.set()
            return self._condition.touched, what

    return Spoil


KINDS: dict[str, type[ServiceFault]] = {
    "reset": _Reset,
    "refuse": _Refuse,
    "half_open": _Refuse,
    "partition": _spoiling(lambda fault: conditions.Holding(fault.direction), "frames held"),
    "latency": _spoiling(
        lambda fault: conditions.Delaying(fault.direction, fault.delay_ms), "frames delayed"
    ),
    "bandwidth": _spoiling(
        lambda fault: conditions.Narrowing(fault.direction, fault.bytes_per_second), "frames slowed"
    ),
    "lose_confirms": _spoiling(
        lambda _: conditions.LosingConfirms("to_service"), "publisher confirms dropped"
    ),
}
