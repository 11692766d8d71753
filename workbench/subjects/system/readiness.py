"""The wait before the load, so that a wrong set-up is named, and not reported as total loss."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic

import psutil

from workbench.evidence.steps import Step
from workbench.parts.effects import Effects
from workbench.parts.fleet import Fleet
from workbench.parts.part import NotStarted
from workbench.parts.system import System
from workbench.scenario.durations import format_duration
from workbench.scenario.event import trial_event
from workbench.scenario.service import Service
from workbench.wire.link import Link

_SET_UP = ("connect", "open", "declare", "consume")
# A process that has declared nothing and has hardly run for this long is taken to be up.
_STILL_S, _STILL_SHARE = 0.4, 0.15
_POLL_S = 0.02
_HOW_TO_CONNECT = (
    'give it the address, as in env = { URL = "{broker.url}" }, or set listen = 5672 if that is built in'
)
_MISHAPS = {"unsent", "dead_letter", "reject"}


def wants_to_run(fleet: Fleet) -> bool:
    """On a busy machine, a process that has hardly run may only be waiting for its turn."""
    for process in (process for replica in fleet.alive for process in replica.family()):
        with suppress(psutil.Error):
            if process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                return True
    return False


def _how_to_log_in(link: Link) -> str:
    built_in = ", or set `listen` if the login is built in" * (link.server == "broker")
    return f"; give it {{{link.server}.user}}, {{{link.server}.password}} and {{{link.server}.name}} in `env`{built_in}"


class Readiness:
    """A system is ready once its services are up and one message, the canary, has got through."""

    def __init__(self, system: System, service: Service, settings: Mapping[str, object]) -> None:
        self._system, self._service, self._settings = system, service, settings
        self._has_canary = service.canary and system.load.takes_a_canary
        self._fleets = [one for one in system.parts.of(Fleet) if one.role == "service" and not one.stands_by]
        self._main = [fleet for fleet in self._fleets if fleet.name == service.name]
        # By client and server: those that have logged in, and why others could not.
        self._opened: set[tuple[str, str]] = set()
        self._refusals: dict[tuple[str, str], str] = {}
        self._consumed: set[tuple[str, str]] = set()
        self._last_error, self._set_up_steps = "", 0
        self._deadline_s = 0.0
        self.canary_ms = 0.0

    def note(self, step: Step, link: Link | None) -> None:
        if not link:
            return
        ends, who = (link.client, link.server), self._system.parts.one(Fleet, link.client).called
        self._set_up_steps += step.kind in _SET_UP
        if step.kind == "open":
            self._opened.add(ends)
        elif step.kind == "consume":
            self._consumed.add((link.client, step.address))
        elif step.kind == "error" and "protocol" in step.marks:
            self._refusals[ends] = f"{who} connected to the {link.server}, but {step.detail}"
        elif step.kind == "error" and "open" not in link.kinds:
            self._refusals[ends] = (
                f"the {link.server} refused {who}'s login: {step.detail}{_how_to_log_in(link)}"
            )
        elif step.kind == "error":
            self._last_error = f"; the {link.server} said: {step.detail}"
        # A client that has not asked to be told of a refusal is simply hung up on.
        elif (step.kind, step.detail) == ("disconnect", "server") and link.kinds & {"login", "open"} == {
            "login"
        }:
            self._refusals.setdefault(
                ends, f"the {link.server} hung up on {who}'s login{_how_to_log_in(link)}"
            )

    async def wait(self) -> None:
        """Raises NotStarted."""
        system, within_s = self._system, self._service.start_within_ms / 1_000
        self._deadline_s = monotonic() + within_s
        # One that looks at its queue's length may consume only once a message is there.
        await self._soon(self._all_consume, within_s / 3 if self._service.has_one_output else within_s)
        if self._fleets[1:] or not self._service.has_one_output:
            await self._until_all_are_up()
        for part in system.parts.values():
            await part.prepare()
        if self._has_canary and not self._is_over():
            await self._send_canaries()
        await self._soon(lambda: self._has_worked() and self._all_consume())
        if not (self._has_worked() or system.rig.ended_by):
            raise NotStarted((self._why_hopeless() or self._how_far_it_got()) + self._last_error)
        if system.watcher and self._has_canary:
            await self._until_the_canary_is_through()

    async def _soon(self, condition: Callable[[], object], within_s: float | None = None) -> None:
        left_s = self._deadline_s - monotonic()
        await self._system.soon(lambda: self._why_hopeless() or condition(), min(left_s, within_s or left_s))

    def _is_over(self) -> bool:
        return bool(self._system.rig.ended_by or self._why_hopeless()) or monotonic() > self._deadline_s

    async def _until_all_are_up(self) -> None:
        """Only a run that has been told what each consumes need not wait for them to fall still."""
        known = self._system.briefing.consumed
        while not self._is_over():
            before = self._set_up_steps, self._processor_seconds()
            await asyncio.sleep(5 * _POLL_S if known else _STILL_S)
            if known:
                is_up = len(self._consumed) >= len(known)
            else:
                await self._system.backlog()  # A service may only be waiting for a slow server, as this does.
                used_s = self._processor_seconds() - before[1]
                is_busy = used_s >= _STILL_SHARE * _STILL_S * len(self._fleets)
                is_up = self._set_up_steps == before[0] and not (
                    is_busy or any(map(wants_to_run, self._fleets))
                )
            if is_up and not self._absent():
                return

    def _processor_seconds(self) -> float:
        return sum(replica.processor_seconds() for fleet in self._fleets for replica in fleet.alive)

    def _absent(self) -> Fleet | None:
        """One that has neither connected to anything nor opened a port."""
        clients = {link.client for link in self._system.proxy.live()}
        for fleet in self._fleets:
            needs_its_port = fleet.port is not None and fleet in self._main and self._service.input.url
            if (needs_its_port or fleet.name not in clients) and not any(
                one.listening_ports() for one in fleet.alive
            ):
                return fleet
        return None

    async def _send_canaries(self) -> None:
        """A service may fail now and then by design, so a canary that it has let go of is followed by another."""
        system, steps = self._system, self._system.ledger.canary_steps
        for canary in system.ids.canaries:
            steps.difference_update(_MISHAPS, ["ack"])
            if clean_run := system.briefing.clean_run:
                clean_run.effects.pop(0, None)
            system.load.offer(trial_event(canary))
            sent_s, share_s = monotonic(), self._service.start_within_ms / 3_000

            def is_settled(sent_s: float = sent_s, share_s: float = share_s) -> bool:
                has_failed = "unsent" in steps or not system.ledger.parked.isdisjoint([system.ledger.latest])
                is_dropped = bool(steps & {"ack", "reject"}) and monotonic() - sent_s > share_s
                return self._has_worked() or has_failed or is_dropped

            await self._soon(is_settled)
            self.canary_ms = 1_000 * (monotonic() - sent_s)
            if self._has_worked() or self._is_over():
                return
            await asyncio.sleep(_STILL_S)
        if steps & _MISHAPS or system.ids.canaries[-1] in system.ledger.parked:
            reason = (
                system.load.why_refused()
                if "unsent" in steps
                else "the service rejected the first 3 messages"
            )
            raise NotStarted(reason + self._last_error)

    async def _until_the_canary_is_through(self) -> None:
        """Or a fault could strike what is left of it. A clean run cannot know what is left, and waits for quiet."""
        system, quiet_ms = self._system, self._service.quiet_ms
        if not system.briefing.clean_run:
            quiet_ms = 0
        elif "ack" in system.ledger.canary_steps:
            quiet_ms //= 4
        while not self._is_over() and (
            system.held()
            or await system.backlog()
            or await system.lacking()
            or system.rig.clock.now_ms - system.ledger.progress_ms < quiet_ms
        ):
            await asyncio.sleep(_POLL_S)

    def _all_consume(self) -> bool:
        consuming = [link for link in self._system.ledger.consuming if link.is_live]
        return bool(self._service.input.url) or all(len(consuming) >= fleet.size for fleet in self._main)

    def _has_worked(self) -> bool:
        ledger = self._system.ledger
        if self._has_canary:
            return ledger.has_a_done_canary and (
                bool(self._system.watcher) or "deliver" in ledger.canary_steps
            )
        is_served = bool(ledger.consuming or self._service.input.url or not self._main)
        return is_served and not self._why_not_ready()

    def _why_not_ready(self) -> str | None:
        return next(filter(None, (part.why_not_ready() for part in self._system.parts.values())), None)

    def _why_hopeless(self) -> str | None:
        reasons = [reason for ends, reason in self._refusals.items() if ends not in self._opened]
        reasons += filter(None, (part.why_hopeless() for part in self._system.parts.values()))
        return next(iter(reasons), None)

    def _how_far_it_got(self) -> str:
        system, within = self._system, format_duration(self._service.start_within_ms)
        steps, source, sink = (
            system.ledger.canary_steps,
            self._settings["service.input"],
            self._settings["service.output"],
        )
        if self._refusals:
            return next(iter(self._refusals.values()))
        if system.watcher and steps & {"deliver", "response"}:
            lacking = (
                " and ".join(f"`{name}`" for name in system.ledger.owed_by_a_canary) or "acknowledgement"
            )
            return f"the service took the first message, but no {lacking} came in {within}"
        if "effect" in steps:
            return "the first message was done, but was not seen to be delivered with its id"
        if "deliver" in steps:
            cause = "".join(f" ({part.error})" for part in system.parts.of(Effects) if part.error)
            return (
                f"the service took the first message, but its id did not show in {sink} in {within}{cause}; if its"
                ' effects are elsewhere, set effects = "learned"'
            )
        if (absent := self._absent()) and (self._service.input.url or absent not in self._main):
            return f"{absent.called} neither connected nor opened its port in {within}; {_HOW_TO_CONNECT}"
        if system.ledger.consuming or self._service.input.url or not self._main:
            reason = self._why_not_ready() or f"the first message did not come out of {source} with its id"
            return f"{reason} in {within}"
        if others := sorted({queue for _, queue in self._consumed}):
            found = ", ".join(others)
            return f"the service consumed from {found}, but did not consume from {source} in {within}; set input.queue"
        if system.proxy.opened[self._service.name, "broker"]:
            return f"the service connected, but did not consume from {source} in {within}"
        return f"the service did not connect to WORKBENCH_AMQP_URL in {within}; {_HOW_TO_CONNECT}"
