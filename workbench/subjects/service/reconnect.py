"""The reconnect drill: it counts what the service holds open, and stops it in the middle of an outage."""

import asyncio
from collections.abc import Mapping

from workbench.engine.rig import Rig
from workbench.engine.subject import Step
from workbench.errors import InputError
from workbench.evidence.records import Gauge
from workbench.scenario.drills import Reconnect
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.subjects.service import ServiceSubject
from workbench.subjects.service.faults.conditions import Refusing
from workbench.subjects.service.parts import Parts
from workbench.subjects.service.session import ServiceSession

# Long enough for the service to notice, and to begin its first wait.
_NOTICE_S = 0.2


class ReconnectSubject(ServiceSubject):
    def __init__(self, scenario: Scenario, service: Service, drill: Reconnect) -> None:
        if service.replicas != 1 or service.producer or not service.command or scenario.outbox:
            raise InputError(
                "the reconnect drill follows one consumer: give a command, and no producer or outbox"
            )
        super().__init__(scenario, service)
        self._drill = drill

    def terms(self) -> Mapping[str, object]:
        return {**super().terms(), **{f"backoff.{key}": value for key, value in self._drill if key != "name"}}

    def _make_session(self, rig: Rig, service: Service) -> ServiceSession:
        assert self._whereabouts
        return _ReconnectSession(Parts(rig, service, self._definitions, *self._whereabouts))


class _ReconnectSession(ServiceSession):
    def pending(self) -> dict[str, int]:
        links = self._parts.proxy.live_links
        counts = {
            "connections": len(links),
            "channels": sum(len(link.conversation.open_channels) for link in links),
            "consumers": sum(link.conversation.consumers for link in links),
        }
        for name, value in counts.items():
            self._rig.recorder.note(Gauge(at_ms=self._rig.clock.now_ms, name=f"open {name}", value=value))
        return super().pending()

    def shutdown_steps(self) -> list[Step]:
        draining, *rest = super().shutdown_steps()
        return [draining, Step("last_outage", self._cut_off), *rest]

    async def _cut_off(self) -> None:
        proxy = self._parts.proxy
        proxy.conditions.append(Refusing())
        for link in proxy.live_links:
            link.reset()
        await asyncio.sleep(_NOTICE_S)
