"""The wait after the load, in which a system finishes its work by itself."""

import asyncio
from functools import partial

from workbench.evidence.steps import Step
from workbench.parts.system import System
from workbench.scenario.durations import format_duration
from workbench.scenario.event import trial_event

_POLL_S, _BEFORE_A_PROBE_S = 0.03, 2.0
# The phase's own deadline would make a broken contract of what is only a slow service.
_SHARE_OF_THE_LIMIT = 0.9


class Drain:
    def __init__(self, system: System, quiet_ms: int) -> None:
        """It lasts at least until the system has been quiet for that long."""
        self._system, self._quiet_ms = system, quiet_ms
        # What waits in a queue, or is held and has had no effect.
        self.unfinished = 0

    async def wait(self) -> None:
        await self._until_done()
        system, ledger = self._system, self._system.ledger
        if (
            system.rig.scenario.faults
            and ledger.last_sent in ledger.parked
            and not (ledger.missing or self.unfinished)
        ):
            await self._probe()

    async def _probe(self) -> None:
        """The last input was set aside, perhaps by chance. Only another can show that the service is at work again."""
        system, ledger = self._system, self._system.ledger
        for canary in system.ids.canaries if system.load.takes_a_canary else ():
            if not (ledger.was_sent(canary) or system.rig.ended_by):
                await asyncio.sleep(_BEFORE_A_PROBE_S)
                system.load.offer(trial_event(canary))
                await system.soon(partial(ledger.is_settled, canary), system.patience.limit_ms / 1_000)
                if ledger.is_done(canary):
                    system.record(Step("probe"))
                if canary not in ledger.parked or ledger.is_done(canary):
                    return

    async def _until_done(self) -> None:
        """Ends as soon as all is done, or when nothing has moved for too long."""
        system, rig, ledger = self._system, self._system.rig, self._system.ledger
        limit_ms = rig.scenario.contract.shutdown_within_ms
        deadline_ms, was_done = rig.clock.now_ms + limit_ms * _SHARE_OF_THE_LIMIT, False
        system.patience.allow_for_more_work()
        while rig.ended_by not in ("not_started", "too_slow"):
            waiting, held = await system.backlog(), system.held()
            self.unfinished = waiting + len(ledger.missing.intersection(held))
            is_done = not (waiting or held or ledger.missing or await system.lacking())
            # Seen twice, because a message that is on its way to the service is counted nowhere.
            if is_done and was_done and rig.clock.now_ms - ledger.progress_ms >= self._quiet_ms:
                return
            was_done = is_done
            if delay_ms := await self._delay_ms():
                system.patience.renew()
            if not is_done and system.patience.has_run_out:
                return
            if not is_done and rig.clock.now_ms + delay_ms > deadline_ms:
                self.unfinished = max(self.unfinished, len(ledger.missing), 1)
                rig.fail("too_slow", self._why_too_slow(limit_ms, delay_ms))
            await asyncio.sleep(_POLL_S)

    async def _delay_ms(self) -> float:
        ledger = self._system.ledger
        if not ledger.missing or ledger.is_going_in_circles:
            return 0
        return max([await part.delay_ms() for part in self._system.parts.values()])

    def _why_too_slow(self, limit_ms: int, delay_ms: float) -> str:
        system, within = self._system, f"`contract.shutdown_within` ({format_duration(limit_ms)})"
        if delay_ms:
            return f"a message has {format_duration(round(delay_ms, -3))} to wait in a retry queue; raise {within}"
        load = "`load.messages`" if system.rig.scenario.load else "`rate` or `duration`"
        if system.rig.clock.now_ms - system.ledger.progress_ms > system.patience.turn_ms:
            return f"the time ran out before the service could be called stuck; raise {within}"
        return (
            f"the service is too slow for this load: it was still making progress, with {self.unfinished:,} messages"
            f" left; lower {load}, or raise {within}"
        )
