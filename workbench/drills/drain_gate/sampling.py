"""Sampling queues for the drain gate. The checks judge the samples; this only decides when there are enough."""

import asyncio
import re
from itertools import count
from typing import Annotated, Any

from pydantic import Field

from workbench.drills.drain_gate.blind_spots import BlindSpots
from workbench.engine.rig import Rig
from workbench.evidence.records import Inspected, QueueSample
from workbench.scenario.drills import Drill
from workbench.scenario.validation import Duration, Length
from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.management import Management, path_of

_COLUMNS = (
    "name,type,state,messages_ready,messages_unacknowledged,consumers,message_stats"
    ",arguments,effective_policy_definition"
)
_COUNTERS = ("publish", "deliver_get", "ack", "redeliver")

Reading = dict[str, tuple[int | None, int | None, int | None, int]]


class Gate(Drill):
    quiet_ms: Length = 15_000
    # The management API's numbers lag. At its default interval of 5 s, they are right after two.
    lag_ms: Duration = 10_000
    within_ms: Duration = 20_000
    every_ms: Annotated[Length, Field(ge=100)] = 1_000
    consumers: Annotated[int, Field(ge=0)] | None = None


def gate_settings(gate: Gate) -> dict[str, object]:
    return {
        "gate.watch_ms": gate.quiet_ms + gate.lag_ms,
        "gate.every_ms": gate.every_ms,
        "gate.consumers": gate.consumers,
    }


def _numbers(queue: dict[str, Any]) -> tuple[int | None, int | None, int | None, int]:
    """A queue that is down may still show the numbers that it last had."""
    known = queue if queue.get("state", "running") in ("running", "idle", "flow") else {}
    traffic = sum((queue.get("message_stats") or {}).get(name, 0) for name in _COUNTERS)
    return known.get("messages_ready"), known.get("messages_unacknowledged"), known.get("consumers"), traffic


class QueueWatch:
    def __init__(self, api: Management, vhost: str, pattern: str, gate: Gate) -> None:
        self._api, self._vhost, self._pattern, self._gate = api, vhost, pattern, gate
        self._latest: list[dict[str, Any]] = []
        self._blind_spots = BlindSpots(api, vhost)
        # Those of every sample since the queues became calm, because one may connect only now and then.
        self._uncounted_clients: dict[str, str] = {}

    def require_queues(self) -> None:
        overview = self._api.overview(self._vhost)
        if overview.get("disable_stats") or overview.get("rates_mode") == "none":
            raise BrokerError(
                "the broker keeps no message counters, so traffic between samples could not be seen"
            )
        if not self._read():
            raise BrokerError(f"no queue in the virtual host {self._vhost!r} matches {self._pattern!r}")

    async def watch(self, rig: Rig) -> None:
        await self._sample(rig)
        if not rig.ended_by:
            doubts = await asyncio.to_thread(self._blind_spots.doubts, self._latest, self._uncounted_clients)
            for name, doubt in doubts.items():
                rig.recorder.note(Inspected(aspect="blind_spot", thing=name, problem=doubt))

    async def _sample(self, rig: Rig) -> None:
        gate, clock = self._gate, rig.clock
        give_up_ms, watch_ms = clock.now_ms + gate.within_ms, gate.quiet_ms + gate.lag_ms
        before: Reading | None = None
        calm_since_ms: float | None = None
        for number in count(1):
            began_ms = clock.now_ms
            try:
                reading: Reading | None = await asyncio.to_thread(self._read)
                clients = await asyncio.to_thread(self._blind_spots.uncounted_clients)
            except BrokerError as error:
                rig.log(f"a sample failed: {error}")
                reading, clients = None, {}
            for name, (ready, unacknowledged, consumers, traffic) in (reading or {}).items():
                rig.recorder.note(
                    QueueSample(
                        sample=number,
                        at_ms=began_ms,
                        queue=name,
                        ready=ready,
                        unacknowledged=unacknowledged,
                        consumers=consumers,
                        traffic=traffic,
                    )
                )
            # A sample with no queue in it, so that one that failed or found none is on record too.
            rig.recorder.note(
                QueueSample(sample=number, at_ms=began_ms, queue=None, answered=reading is not None)
            )
            is_calm = bool(reading) and all(map(self._is_empty, (reading or {}).values()))
            is_unchanged = calm_since_ms is not None and reading == before
            calm_since_ms = None if not is_calm else calm_since_ms if is_unchanged else began_ms
            self._uncounted_clients = (self._uncounted_clients if is_unchanged else {}) | clients
            before = reading
            if rig.ended_by or (calm_since_ms is not None and began_ms - calm_since_ms >= watch_ms):
                return
            if number > 1 and began_ms > give_up_ms and not (is_calm and is_unchanged):
                return
            await clock.sleep_until(began_ms + gate.every_ms)

    def _is_empty(self, numbers: tuple[int | None, int | None, int | None, int]) -> bool:
        return numbers[:2] == (0, 0) and self._gate.consumers in (None, numbers[2])

    def _read(self) -> Reading:
        query = {"name": self._pattern, "use_regex": "true", "columns": _COLUMNS, "sort": "name"}
        queues = self._api.pages(path_of("queues", self._vhost), query)
        # The broker's own filter ignores letter case.
        self._latest = [queue for queue in queues if re.search(self._pattern, queue["name"])]
        return {queue["name"]: _numbers(queue) for queue in self._latest}
