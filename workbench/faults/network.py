"""Faults of the network between the subject and the broker, done by the proxy."""

from abc import abstractmethod
from typing import Annotated

from workbench.faults.base import DISCONNECTS, DISTURBS_PUBLISHING, SILENCES, Lasting, Momentary, SystemFault
from workbench.faults.strike import Strike
from workbench.scenario.validation import Count, Length, one_of
from workbench.wire.conditions import Condition, Delay, Refusal, Standstill, Throttle
from workbench.wire.frames import Direction
from workbench.wire.link import Link

_STEP_OF = {"consuming": "consume", "publishing": "publish"}
_DIRECTIONS: dict[str, Direction | None] = {"both": None, "to_broker": "to_server", "to_service": "to_client"}


class OnLinks(SystemFault):
    target = "broker"
    traits = frozenset({DISTURBS_PUBLISHING})

    connections: Annotated[str, one_of("connections", ("all", *_STEP_OF))] = "all"

    def chooses(self, link: Link) -> bool:
        return link.server == self.target and (
            self.connections == "all" or _STEP_OF[self.connections] in link.kinds
        )

    def chosen(self, strike: Strike) -> list[Link]:
        return list(filter(self.chooses, strike.system.proxy.live()))


class Reset(Momentary, OnLinks):
    kind: str = "reset"
    touches = "connections cut"
    traits = OnLinks.traits | {DISCONNECTS}

    async def apply(self, strike: Strike) -> int:
        for link in (links := self.chosen(strike)):
            link.reset()
        return len(links)


class Refuse(Lasting, OnLinks):
    kind: str = "refuse"
    touches = "connections cut off or refused"
    traits = Reset.traits

    def cut(self, link: Link) -> None:
        link.reset()

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(Refusal(self.target)) as refusal:
            for link in (links := self.chosen(strike)):
                self.cut(link)
            await strike.lasts()
        return len(links) + refusal.touched


class HalfOpen(Refuse):
    kind: str = "half_open"
    traits = Refuse.traits | {SILENCES}

    def cut(self, link: Link) -> None:
        link.silence()


class Impairment(Lasting):
    """A condition holds on the proxy while the fault lasts."""

    @abstractmethod
    def condition(self) -> Condition: ...

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(self.condition()) as condition:
            await strike.lasts()
        return condition.touched


class _Directed(Impairment, OnLinks):
    direction: Annotated[str, one_of("direction", _DIRECTIONS)] = "both"


class Partition(_Directed):
    kind: str = "partition"
    touches = "frames held"

    def condition(self) -> Condition:
        return Standstill(self.chooses, _DIRECTIONS[self.direction])


class Latency(_Directed):
    kind: str = "latency"
    touches = "frames delayed"

    delay_ms: Length = 500

    def condition(self) -> Condition:
        return Delay(self.chooses, _DIRECTIONS[self.direction], self.delay_ms)


class Bandwidth(_Directed):
    kind: str = "bandwidth"
    touches = "frames slowed"

    bytes_per_second: Count = 4_000

    def condition(self) -> Condition:
        return Throttle(self.chooses, _DIRECTIONS[self.direction], self.bytes_per_second)
