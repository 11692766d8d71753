"""What every fault on a service has in common: what it needs, its trigger, its length and its record."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from workbench.engine.witness import Witness
from workbench.infra.brokers.managed import ManagedBroker
from workbench.scenario.model import Scenario
from workbench.scenario.service import Service
from workbench.subjects.service.parts import Parts

# How much was touched, and of what. Nothing touched means that the fault was not witnessed.
Testimony = tuple[int, str]


class ServiceFault:
    """Preflight, suites and sweeps learn from these attributes and `why_unsupported` where a fault can run."""

    # It means something when only the workbench uses the broker.
    needs_no_subject: ClassVar[bool] = False
    needs_a_command: ClassVar[bool] = False
    needs_a_cluster: ClassVar[bool] = False
    # It changes, holds or follows what is sent, which an outbox's relay would not allow.
    needs_the_sender: ClassVar[bool] = False
    # It uses `broker`, so it is refused on one that the user runs.
    controls_the_broker: ClassVar[bool] = False
    kills_a_node: ClassVar[bool] = False

    def __init__(self, parts: Parts, witness: Witness) -> None:
        self.parts = parts
        self.witness = witness
        self.fault: Any = witness.window.fault
        self.touched = 0
        self._began_ms: float | None = None

    @classmethod
    def why_unsupported(cls, scenario: Scenario, service: Service) -> str | None:
        """Any need that is this fault's alone."""
        return None

    @property
    def broker(self) -> ManagedBroker:
        assert isinstance(self.parts.broker, ManagedBroker), "preflight refuses this fault on other brokers"
        return self.parts.broker

    async def start(self) -> None:
        raise NotImplementedError

    async def stop(self) -> Testimony:
        """Returns once the fault is known to be over."""
        raise NotImplementedError

    async def inject(self) -> None:
        after, proxy = self.fault.after, self.parts.proxy
        if after and not await self.before_the_load_ends(
            self.parts.ledger.trigger(after, self.fault.nth, proxy.flowing.clear)
        ):
            self.witness.saw(0, False, f"it waited for {after} number {self.fault.nth}, which never came")
            return
        # Traffic goes on once `start` has had its first turn, which is all that the proxy's faults need.
        self.parts.rig.clock.loop.call_soon(proxy.flowing.set)
        self._consumers = [link for link in proxy.live_links if link.conversation.habits.consumed]
        self._began_ms = self.parts.rig.clock.now_ms
        self.parts.ledger.faults_begun += 1
        self.witness.began()
        await self.start()

    async def heal(self) -> None:
        if self._began_ms is None:
            return
        rig, window = self.parts.rig, self.witness.window
        end_ms = self._began_ms + window.end_ms - window.start_ms
        await rig.until(lambda: bool(rig.ended_by) or rig.clock.now_ms >= end_ms)
        touched, what = await self.stop()
        self.witness.saw(touched, touched > 0, f"{what}: {touched:,}")
        self.witness.ended()
        kept = bool(self._consumers) and set(self._consumers) <= set(self.parts.proxy.live_links)
        self.parts.ledger.watch_recovery(self.witness, kept)

    async def before_the_load_ends(self, happening: asyncio.Future[None]) -> bool:
        rig = self.parts.rig
        fired = asyncio.Event()
        happening.add_done_callback(lambda _: fired.set())
        alarm = rig.spawn(rig.until(lambda: rig.phase != "running"), "the runner")
        alarm.add_done_callback(lambda _: happening.cancel())
        await fired.wait()
        alarm.cancel()
        return not happening.cancelled()

    async def soon(self, condition: Callable[[], bool], within_s: float = 10) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(
                self.parts.rig.until(lambda: condition() or bool(self.parts.rig.ended_by)), within_s
            )
        return condition()


class TakingTurns(ServiceFault):
    """One at a time on a server: one that is down cannot also raise an alarm."""

    @property
    def turn(self) -> asyncio.Lock:
        raise NotImplementedError

    async def inject(self) -> None:
        await self.turn.acquire()
        await super().inject()

    async def heal(self) -> None:
        try:
            await super().heal()
        finally:
            self.turn.release()
