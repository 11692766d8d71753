"""Faults of the network between the subject and the broker, done by the proxy."""

from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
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


class _Spoiling(ServiceFault):
    """A condition holds on the proxy while the fault lasts."""

    touches: str

    def condition(self) -> conditions.Spoiling:
        raise NotImplementedError

    async def start(self) -> None:
        self._condition = self.condition()
        self._condition.connections = self.fault.connections
        self.parts.proxy.conditions.append(self._condition)

    async def stop(self) -> Testimony:
        self.parts.proxy.conditions.remove(self._condition)
        self._condition.lifted.set()
        return self._condition.touched, self.touches


class _Partition(_Spoiling):
    touches = "frames held"

    def condition(self) -> conditions.Spoiling:
        return conditions.Holding(self.fault.direction)


class _Latency(_Spoiling):
    touches = "frames delayed"

    def condition(self) -> conditions.Spoiling:
        return conditions.Delaying(self.fault.direction, self.fault.delay_ms)


class _Bandwidth(_Spoiling):
    touches = "frames slowed"

    def condition(self) -> conditions.Spoiling:
        return conditions.Narrowing(self.fault.direction, self.fault.bytes_per_second)


class _LoseConfirms(_Spoiling):
    touches = "publisher confirms dropped"

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        if (service.output.file or service.output.sql) and not (service.producer or scenario.outbox):
            return "the service's effect is not a publish"
        return None

    def condition(self) -> conditions.Spoiling:
        return conditions.LosingConfirms("to_service")


KINDS: dict[str, type[ServiceFault]] = {
    "reset": _Reset,
    "refuse": _Refuse,
    "half_open": _Refuse,
    "partition": _Partition,
    "latency": _Latency,
    "bandwidth": _Bandwidth,
    "lose_confirms": _LoseConfirms,
}
