"""The wait after the load, in which a system finishes its work by itself."""

import asyncio

from workbench.parts.system import System

_POLL_S = 0.05
# With an empty queue and events missing: how long the service gets to finish what it has acknowledged.
_QUIET_MS = 3_000


class Drain:
    def __init__(self, system: System) -> None:
        self._system = system
        self.backlog = 0

    async def wait(self) -> None:
        """Ends when nothing waits in any part, or when the system has made no progress for too long."""
        rig, ledger, parts = self._system.rig, self._system.ledger, self._system.parts.values()
        began_ms, patience_ms = rig.clock.now_ms, rig.scenario.contract.recover_within_ms or 0
        was_empty = False
        while rig.ended_by != "not_started":
            waiting = sum([await part.backlog() for part in parts])
            # The broker may still hold messages for a silent connection. That matters only if some are missing.
            is_silent = any(link.is_cut and not link.server_has_left for link in ledger.consuming)
            idle_ms = rig.clock.now_ms - max(began_ms, ledger.progress_ms)
            is_saving_up_acks = not ledger.missing and idle_ms > min(_QUIET_MS, patience_ms)
            held = 0 if is_saving_up_acks else sum(part.held() for part in parts)
            self.backlog = max(waiting + held, is_silent * len(ledger.missing))
            quiet_ms = max(_QUIET_MS, patience_ms * ledger.may_be_retried)
            # Seen twice, because a message that is on its way to the service is counted nowhere.
            if was_empty and not self.backlog and (not ledger.missing or idle_ms > quiet_ms):
                return
            if self.backlog and idle_ms > patience_ms:
                return
            was_empty = not self.backlog
            await asyncio.sleep(_POLL_S)
