"""Faults of the network between the subject and its servers, done by the proxy."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, ClassVar

from workbench.faults.base import DISCONNECTS, DISTURBS_PUBLISHING, SILENCES, Lasting, Momentary, SystemFault
from workbench.faults.needs import A_DEPENDENCY
from workbench.faults.strike import Strike
from workbench.parts.fleet import Fleet
from workbench.parts.part import Part, Server
from workbench.parts.system import Parts
from workbench.scenario.service import Service
from workbench.scenario.validation import Count, Length, one_of
from workbench.wire.aims import Side
from workbench.wire.conditions import Chooser, Condition, Delay, Refusal, Standstill, Throttle
from workbench.wire.frames import Direction
from workbench.wire.link import Link

_STEP_OF = {"consuming": "consume", "publishing": "publish"}
_BROKERS_STEPS = ("declare", "consume", "deliver", "publish", "confirm", "ack", "effect")
_DIRECTIONS: dict[str, Direction | None] = {"both": None, "to_broker": "to_server", "to_service": "to_client"}
# What becomes of the links that it has spoilt.
Ending = Annotated[str, one_of("ending", ("never", "reset"))]


class OnLinks(SystemFault):
    """Those to its target, or those of its target if that is a service."""

    usual_target: ClassVar[str | None] = "broker"
    target_types: ClassVar[tuple[type[Part], ...]] = (Server, Fleet)
    traits = frozenset({DISTURBS_PUBLISHING})

    connections: Annotated[str, one_of("connections", ("all", *_STEP_OF))] = "all"

    def chooser(self, strike: Strike) -> Chooser:
        return partial(self._chooses, strike.target.name)

    def chosen(self, strike: Strike) -> list[Link]:
        """A server may have answered and hung up, while its client has yet to hear of either."""
        links = (link for link in strike.system.proxy.links if link.is_live or link.is_awaited)
        return list(filter(self.chooser(strike), links))

    def _chooses(self, target: str, link: Link) -> bool:
        is_of_its_kind = self.connections == "all" or _STEP_OF[self.connections] in link.kinds
        return target in (link.server, link.client) and is_of_its_kind


class Reset(Momentary, OnLinks):
    kind: str = "reset"
    touches = "connections cut"
    traits = OnLinks.traits | {DISCONNECTS}

    async def apply(self, strike: Strike) -> int:
        for link in (links := self.chosen(strike)):
            link.reset()
        return len(links)


class LoseReply(Reset):
    """A dependency does what it is asked, and the link is cut before it can say so."""

    kind: str = "lose_reply"
    usual_target = None
    target_types = (Server,)
    needs = (A_DEPENDENCY,)
    in_random_plans = False

    def part_in(self, parts: Parts, service: Service) -> Part:
        return super().part_in(
            Parts({name: part for name, part in parts.items() if name != "broker"}), service
        )

    def aim(self, target: Part) -> tuple[Side, str] | None:
        assert isinstance(target, Server)
        return super().aim(target) or ("before", target.reply)

    def label(self, target: Part) -> str | None:
        """A step on the broker is never the dependency's own."""
        is_on_the_broker = (self.after or self.before) in _BROKERS_STEPS
        return self.on or (None if is_on_the_broker else f"{target.name}*")


class Refuse(Lasting, OnLinks):
    kind: str = "refuse"
    touches = "connections cut off or refused"
    traits = Reset.traits

    def cut(self, link: Link) -> None:
        link.reset()

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(Refusal(strike.target.name)) as refusal:
            for link in (links := self.chosen(strike)):
                self.cut(link)
            await strike.lasts()
            # With no clock to keep to, it waits for a service that is slow to start.
            if strike.system.rig.scenario.load and not links:
                await strike.system.soon(lambda: refusal.touched, strike.system.patience.limit_ms / 1_000)
        return len(links) + refusal.touched


class HalfOpen(Refuse):
    """With `ends = "reset"`, the network comes back and tells both sides that the link is gone."""

    kind: str = "half_open"
    traits = Refuse.traits | {SILENCES}

    ends: Ending = "never"

    def cut(self, link: Link) -> None:
        link.silence()

    async def apply(self, strike: Strike) -> int:
        links, touched = self.chosen(strike), await super().apply(strike)
        for link in links if self.ends == "reset" else ():
            link.reset()
        return touched


class Impairment(Lasting):
    """A condition holds on the proxy while the fault lasts."""

    @abstractmethod
    def condition(self, strike: Strike) -> Condition: ...

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(self.condition(strike)) as condition:
            await strike.lasts()
        return condition.touched


class _Directed(Impairment, OnLinks):
    direction: Annotated[str, one_of("direction", _DIRECTIONS)] = "both"


class Partition(_Directed):
    kind: str = "partition"
    touches = "frames held"

    def condition(self, strike: Strike) -> Condition:
        return Standstill(self.chooser(strike), _DIRECTIONS[self.direction])


class Latency(_Directed):
    kind: str = "latency"
    touches = "frames delayed"

    delay_ms: Length = 500

    def condition(self, strike: Strike) -> Condition:
        return Delay(self.chooser(strike), _DIRECTIONS[self.direction], self.delay_ms)


class Bandwidth(_Directed):
    kind: str = "bandwidth"
    touches = "frames slowed"

    bytes_per_second: Count = 4_000

    def condition(self, strike: Strike) -> Condition:
        return Throttle(self.chooser(strike), _DIRECTIONS[self.direction], self.bytes_per_second)
