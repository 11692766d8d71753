"""Copies of what a service publishes, for those who ask, and the verdict of its pacts on them."""

import asyncio
import json
from collections.abc import Sequence

from pamqp.commands import Basic

from workbench.contracts.pacts import Pact
from workbench.contracts.traffic import as_sent, past_the_bound
from workbench.contracts.verifying import verify
from workbench.engine.rig import Rig
from workbench.evidence.records import CaptureRecord, PactFinding, Published
from workbench.scenario.service import Service
from workbench.subjects.service.messages import headers_as_json

_PROPERTIES = ("content_type", "content_encoding", "message_id", "correlation_id", "reply_to", "app_id")


class Capture:
    def __init__(self, rig: Rig, service: Service) -> None:
        self._rig, self._service = rig, service
        # As they were sent. A password may also be a word that a pact expects, such as the service's name.
        self._kept: list[Published] = []
        self._bytes = self._missed = 0

    def add(
        self, publish: Basic.Publish, properties: Basic.Properties, body: bytes, event_id: str | None
    ) -> None:
        named = {name: getattr(properties, name) for name in _PROPERTIES}
        named["type"] = properties.message_type
        # The default exchange's name is empty, and a pact may ask for it.
        named = {name: value for name, value in named.items() if value} | {"exchange": publish.exchange}
        published = Published(
            number=len(self._kept) + self._missed + 1,
            at_ms=self._rig.load_time_ms,
            event_id=event_id,
            routing_key=publish.routing_key,
            properties=json.dumps(named, default=str),
            headers=headers_as_json(properties.headers),
            body=body,
        )
        size = len(body) + len(published.headers) + len(published.properties)
        if (
            len(self._kept) < self._service.capture_messages
            and self._bytes + size <= self._service.capture_bytes
        ):
            self._bytes += size
            self._kept.append(published)
            self._rig.recorder.note(published)
        else:
            self._missed += 1
            self._rig.recorder.note(CaptureRecord(missed=self._missed))

    async def hold_to(self, pacts: Sequence[Pact]) -> None:
        """The findings become evidence, so that judging needs neither the pact files nor the engine."""
        done = await asyncio.to_thread(
            verify, pacts, map(as_sent, self._kept), "the capture", past_the_bound(self._missed)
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
            self._rig.recorder.note(row)
