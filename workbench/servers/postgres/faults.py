"""Faults of the database."""

import asyncio
import re
from asyncio import to_thread
from typing import ClassVar

from workbench.faults.base import DISTURBS_PUBLISHING, Momentary, SystemFault
from workbench.faults.needs import AN_OUTBOX, a_dependency
from workbench.faults.network import Impairment
from workbench.faults.strike import Strike
from workbench.parts.part import Part
from workbench.scenario.validation import Length
from workbench.servers.postgres.part import DatabasePart
from workbench.servers.postgres.wire import messages_in
from workbench.wire.aims import Side
from workbench.wire.conditions import Condition, Delay
from workbench.wire.frames import Direction, Frame
from workbench.wire.link import Link

_COMMIT = re.compile(r"(commit|end)\b", re.I)
_RAISE = b"do $$ begin raise 'could not serialize access due to concurrent update' using errcode = '40001'; end $$\0"


class _DatabaseFault(SystemFault):
    target_types = (DatabasePart,)
    # A relay marks what it has published in the database.
    traits = frozenset({DISTURBS_PUBLISHING})
    needs = (a_dependency("postgres"),)


class DatabaseRestart(_DatabaseFault):
    kind: str = "database_restart"
    touches = "connections that saw the database go"
    takes_turns = needs_its_own_server = True
    is_a_crash: ClassVar[bool] = False

    async def apply(self, strike: Strike) -> int:
        system = strike.system
        server, links = (
            system.parts.one(DatabasePart, strike.target.name).server,
            system.proxy.live(server=strike.target.name),
        )
        await to_thread(server.stop, self.is_a_crash)
        await system.soon(lambda: all(link.server_has_left for link in links))
        await strike.lasts()
        await to_thread(server.start)
        return sum(link.server_has_left for link in links)


class DatabaseKill(DatabaseRestart):
    kind: str = "database_kill"
    is_a_crash = True


class DatabaseReset(Momentary, _DatabaseFault):
    kind: str = "database_reset"
    touches = "connections to the database cut"

    async def apply(self, strike: Strike) -> int:
        for link in (links := strike.system.proxy.live(server=strike.target.name)):
            link.reset()
        return len(links)


class _Failure(Condition):
    """Has the server itself raise, in place of one statement. It then skips what was sent with that, as it would."""

    def __init__(self, strike: Strike) -> None:
        super().__init__(lambda link: link.server == strike.target.name)
        self._aimed = (
            strike.step if strike.is_before and strike.step and strike.step.kind == "statement" else None
        )
        self._link: Link | None = None
        self._is_skipping = self._has_rolled_back = self._has_raised = False
        self.done = asyncio.get_running_loop().create_future()

    async def admits(self, link: Link, frame: Frame, read_at: float) -> bool:
        statement = next((step for step in frame.steps if step.kind == "statement"), None)
        if (
            not self._link
            and statement
            and (any(step is self._aimed for step in frame.steps) or (statement.event_id and not self._aimed))
        ):
            *earlier, last = messages_in(frame.data)
            self._link, self._is_skipping = link, last[:1] == b"E"
            self._has_rolled_back = bool(_COMMIT.match(statement.detail))
            text = b"rollback; " * self._has_rolled_back + _RAISE
            frame.data = b"".join([*earlier, b"Q", (len(text) + 4).to_bytes(4), text])
        elif link is self._link and not self.done.done():
            frame.data = b"".join(one for one in messages_in(frame.data) if self._keeps(one, frame.parsed))
            self._has_raised |= any(step.kind == "error" for step in frame.steps)
            if self._has_raised and not self._is_skipping:
                self.done.set_result(None)
        return True

    def _keeps(self, message: bytes, direction: Direction) -> bool:
        if direction == "to_client":
            return not (self._has_rolled_back and message.endswith(b"ROLLBACK\0") and message[:1] == b"C")
        was_skipping, self._is_skipping = self._is_skipping, self._is_skipping and message[:1] != b"S"
        return not was_skipping


class DatabaseError(Momentary, _DatabaseFault):
    """One statement, or a commit, fails as it does when transactions collide."""

    kind: str = "database_error"
    touches = "statements that failed"
    in_random_plans = False

    def aim(self, target: Part) -> tuple[Side, str] | None:
        return super().aim(target) or ("before", "statement")

    def label(self, target: Part) -> str | None:
        return self.on or (None if self.after or self.before else f"{target.name} *")

    async def apply(self, strike: Strike) -> int:
        with strike.system.proxy.under(_Failure(strike)) as failure:
            strike.in_effect()
            return int(await strike.while_loaded(failure.done))


class DatabaseLatency(Impairment, _DatabaseFault):
    """Only the relays' queries are slowed, which widens any race between them."""

    kind: str = "database_latency"
    touches = "replies delayed"
    traits = frozenset()
    needs = (AN_OUTBOX,)

    delay_ms: Length = 50

    def condition(self, strike: Strike) -> Condition:
        return Delay(
            lambda link: (link.client, link.server) == ("relay", strike.target.name),
            "to_client",
            self.delay_ms,
        )
