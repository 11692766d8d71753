"""What every fault on a service has in common: its trigger, its length and its record."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from workbench.engine.witness import Witness
from workbench.subjects.service.parts import Parts

# How much was touched, and of what. Nothing touched means that the fault was not witnessed.
Testimony = tuple[int, str]


class ServiceFault:
    # Whether it means something when only the workbench uses the broker.
    needs_no_subject: ClassVar[bool] = False

    def __init__(self, parts: Parts, witness: Witness) -> None:
        self.parts = parts
        self.witness = witness
        self.fault: Any = witness.window.fault
        self.touched = 0
        self._began_ms: float | None = None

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
