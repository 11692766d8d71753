"""Faults that change how the next event is sent."""

from workbench.scenario.event import Event
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.subjects.service.faults.base import ServiceFault, Testimony
from workbench.subjects.service.senders import Send


class Poisoning(ServiceFault):
    needs_a_command = True
    needs_the_sender = True

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        return "the workbench cannot make your producer send it" if service.producer else None

    def poisoned(self, event: Event) -> list[Send]:
        self.parts.ledger.poisoned(event.id)
        return [Send(event, self.fault.body.encode())]

    async def stop(self) -> Testimony:
        return self.touched, "poison messages sent"


class _Tampering(ServiceFault):
    needs_the_sender = True

    def change(self, event: Event) -> list[Send]:
        raise NotImplementedError

    async def start(self) -> None:
        used = self.parts.rig.clock.loop.create_future()

        def tamper(event: Event) -> list[Send]:
            if used.cancelled():
                return [Send(event)]
            used.set_result(None)
            return self.change(event)

        self.parts.tamperers.append(tamper)
        self.touched = int(await self.before_the_load_ends(used))


class _Poison(Poisoning, _Tampering):
    def change(self, event: Event) -> list[Send]:
        return self.poisoned(event)


class _Redeliver(_Tampering):
    needs_no_subject = True

    def change(self, event: Event) -> list[Send]:
        return [Send(event)] * 2

    async def stop(self) -> Testimony:
        return self.touched, "events sent twice"


class _Oversized(_Tampering):
    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        return None if service.producer else "it needs a service.producer"

    def change(self, event: Event) -> list[Send]:
        self._links = self.parts.proxy.links[:]
        return [Send(event.replace(payload={**event.payload, "padding": "x" * self.fault.size}))]

    async def stop(self) -> Testimony:
        def has_passed() -> bool:
            self._links += [link for link in self.parts.proxy.links if link not in self._links]
            return any(link.conversation.habits.largest_bytes >= self.fault.size for link in self._links)

        return int(self.touched and await self.soon(has_passed)), "oversized messages that reached the broker"


KINDS: dict[str, type[ServiceFault]] = {"poison": _Poison, "redeliver": _Redeliver, "oversized": _Oversized}
