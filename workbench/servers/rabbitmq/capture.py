"""Copies of what a service publishes, for those who ask, and the verdict of its pacts on them."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path

from workbench.contracts.pacts import read_pact
from workbench.contracts.traffic import as_sent, past_the_bound
from workbench.contracts.verifying import require_usable, verify
from workbench.engine.subject import PlannedPhase
from workbench.errors import InputError
from workbench.evidence.records import CaptureRecord, PactFinding, Published
from workbench.parts.part import Part
from workbench.scenario.service import Service
from workbench.servers.rabbitmq.codec import Command
from workbench.servers.rabbitmq.messages import headers_as_json
from workbench.servers.rabbitmq.part import BrokerPart

_PROPERTIES = {
    **{name: name for name in ("content_type", "content_encoding", "message_id", "correlation_id")},
    "reply_to": "reply_to",
    "app_id": "app_id",
    "message_type": "type",
}


class Capture(Part):
    def __init__(self, service: Service) -> None:
        super().__init__("capture")
        if not (service.command or service.producer):
            raise InputError("service.pacts and service.capture need a service.command or a service.producer")
        self._service = service
        self._pacts = [read_pact(Path(service.folder, name)) for name in dict.fromkeys(service.pacts)]
        require_usable(self._pacts)
        # As they were sent. A password may also be a word that a pact expects, such as the service's name.
        self._kept: list[Published] = []
        self._bytes = self._missed = 0

    def settings(self) -> Mapping[str, object]:
        return {"service.capture": True, "service.pacts": ", ".join(self._service.pacts) or None}

    async def start(self) -> None:
        for broker in self.system.parts.of(BrokerPart):
            broker.copy = self._add

    def phases_after_close(self) -> list[PlannedPhase]:
        return [PlannedPhase("pacts_verifying", self._verify)] if self._pacts else []

    def _add(self, message: Command, event_id: str | None) -> None:
        rig, service = self.system.rig, self._service
        named = {
            name: value for field, name in _PROPERTIES.items() if (value := message.properties.get(field))
        }
        published = Published(
            number=len(self._kept) + self._missed + 1,
            at_ms=rig.load_time_ms,
            event_id=event_id,
            routing_key=message.method.routing_key,
            # The default exchange's name is empty, and a pact may ask for it.
            properties=json.dumps(named | {"exchange": message.method.exchange}),
            headers=headers_as_json(message),
            body=message.body,
        )
        size = len(message.body) + len(published.headers) + len(published.properties)
        if len(self._kept) < service.capture_messages and self._bytes + size <= service.capture_bytes:
            self._bytes += size
            self._kept.append(published)
            rig.recorder.note(published)
        else:
            self._missed += 1
            rig.recorder.note(CaptureRecord(missed=self._missed))

    async def _verify(self) -> None:
        """The findings become evidence, so that judging needs neither the pact files nor the engine."""
        done = await asyncio.to_thread(
            verify, self._pacts, map(as_sent, self._kept), "the capture", past_the_bound(self._missed)
        )
        rows = [
            PactFinding(kind=f.kind, severity=f.severity, path=f.path, message=f.message)
            for f in done.findings
        ]
        rows += [
            PactFinding(
                kind="verified",
                severity="note",
                path=tally.interaction.key,
                message=f"{tally.matched:,} matched {tally.name}",
            )
            for tally in done.tallies
            if tally.matched and not tally.failed
        ]
        for row in rows:
            self.system.rig.recorder.note(row)
