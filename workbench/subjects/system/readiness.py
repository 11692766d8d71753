"""The wait before the load, so that a wrong set-up is named, and not reported as total loss."""

from collections.abc import Mapping

from workbench.evidence.steps import Step
from workbench.parts.effects import Effects
from workbench.parts.fleet import Fleet
from workbench.parts.part import NotStarted
from workbench.parts.system import System
from workbench.scenario.durations import format_duration
from workbench.scenario.event import trial_event
from workbench.scenario.service import Service
from workbench.wire.link import Link


class Readiness:
    """A system is ready once every replica consumes and one message, the canary, has got through."""

    def __init__(self, system: System, service: Service, settings: Mapping[str, object]) -> None:
        self._system, self._service, self._settings = system, service, settings
        self._has_canary = service.canary and system.load.takes_a_canary
        self._services = [
            one for one in system.parts.of(Fleet) if one.role == "service" and not one.stands_by
        ]
        # By client and server: those that have logged in, and why others could not.
        self._opened: set[tuple[str, str]] = set()
        self._refusals: dict[tuple[str, str], str] = {}
        self._last_error = ""

    def note(self, step: Step, link: Link | None) -> None:
        if not link:
            return
        ends, who = (link.client, link.server), f"the {link.client}"
        if step.kind == "open":
            self._opened.add(ends)
        elif step.kind == "error" and "protocol" in step.marks:
            self._refusals[ends] = f"{who} connected to the {link.server}, but {step.detail}"
        elif step.kind == "error" and "open" not in link.kinds:
            self._refusals[ends] = f"the {link.server} refused {who}'s login: {step.detail}"
        elif step.kind == "error":
            self._last_error = f"; the {link.server} said: {step.detail}"
        # A client that has not asked to be told of a refusal is simply hung up on.
        elif (step.kind, step.detail) == ("disconnect", "server") and link.kinds & {"login", "open"} == {
            "login"
        }:
            self._refusals.setdefault(ends, f"the {link.server} hung up on {who}'s login")

    async def wait(self) -> None:
        """Raises NotStarted."""
        system, within_s = self._system, self._service.start_within_ms / 1_000
        if self._has_canary:
            system.load.offer(trial_event(system.ledger.canary))
        await system.soon(
            lambda: self._why_hopeless() or (self._has_worked() and self._all_consume()), within_s
        )
        if not (self._has_worked() or system.rig.ended_by):
            raise NotStarted((self._why_hopeless() or self._how_far_it_got()) + self._last_error)

    def _all_consume(self) -> bool:
        return all(fleet.consumers >= fleet.size for fleet in self._services)

    def _has_worked(self) -> bool:
        if self._has_canary:
            return {"deliver", "effect"} <= self._system.ledger.canary_steps
        return all(fleet.consumers for fleet in self._services) and not self._why_not_ready()

    def _why_not_ready(self) -> str | None:
        return next(filter(None, (part.why_not_ready() for part in self._system.parts.values())), None)

    def _why_hopeless(self) -> str | None:
        reasons = [reason for ends, reason in self._refusals.items() if ends not in self._opened]
        reasons += filter(None, (part.why_hopeless() for part in self._system.parts.values()))
        if "dead_letter" in self._system.ledger.canary_steps:
            reasons.append("the service rejected the first message")
        return next(iter(reasons), None)

    def _how_far_it_got(self) -> str:
        steps, within = self._system.ledger.canary_steps, format_duration(self._service.start_within_ms)
        source, sink = self._settings["service.input"], self._settings["service.output"]
        if self._refusals:
            return next(iter(self._refusals.values()))
        if "effect" in steps:
            return "the first message was done, but was not seen to be delivered with its id"
        if "deliver" in steps:
            cause = "".join(f" ({part.error})" for part in self._system.parts.of(Effects) if part.error)
            return f"the service took the first message, but its id did not show in {sink} in {within}{cause}"
        if all(fleet.consumers for fleet in self._services):
            reason = self._why_not_ready() or f"the first message did not come out of {source} with its id"
            return f"{reason} in {within}"
        if self._system.proxy.opened["service", "broker"]:
            return f"the service connected, but did not consume from {source} in {within}"
        return f"the service did not connect to WORKBENCH_AMQP_URL in {within}; see [service.variables]"
