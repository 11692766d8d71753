"""From the steps of a clean run to the trials of a search."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from workbench.faults.base import SystemFault
from workbench.scenario.faults import fault_kinds
from workbench.scenario.model import Scenario
from workbench.search.steps.trials import Keys, Site, Trial

_KILL, _STOP, _CUT = "service_kill", "service_stop", "reset"
# By step, where a kill, a SIGTERM and a cut link differ from those at its neighbours. `--all` tries every side.
_SIDES = {
    "deliver": {_KILL: "after", _STOP: "after", _CUT: "before after"},
    "publish": {_KILL: "before after", _STOP: "before", _CUT: "before after"},
    "confirm": {_KILL: "before after", _STOP: "before", _CUT: "before after"},
    "ack": {_KILL: "before after", _STOP: "before", _CUT: "before after"},
    "request": {_KILL: "before", _STOP: "before", _CUT: "before"},
    "response": {_KILL: "before after"},
    "commit": {_KILL: "before after", _STOP: "before"},
    "statement": {},
}
_SIDES_WITH_NO_ID = {step: {_KILL: "after"} for step in ("commit", "response")}
_EVERY_SIDE = dict.fromkeys((_KILL, _STOP, _CUT), "before after")
_BRIEFLY = {"for": "1s"}
_ENDED = {**_BRIEFLY, "ends": "reset"}
_SLOW = {"kind": "latency", "delay": "1s", **_BRIEFLY}
_ONLY_BOOKKEEPING = re.compile(
    r"(begin|start transaction|rollback|savepoint|release|set|show|deallocate)\b", re.I
)
_RESTARTS = {"postgres": "database_restart", "tcp": "dependency_restart"}
_UNDER_LOAD = 40
_WORDS_LENGTH = 48


class Planner:
    def __init__(
        self, scenario: Scenario, sites: Sequence[Site], messages: int, has_lesson: bool, is_deep: bool
    ) -> None:
        """`messages` is the load of the clean run. With a lesson, no trial may have more."""
        assert scenario.service
        self._scenario, self._service, self._sites, self._is_deep = (
            scenario,
            scenario.service,
            list(sites),
            is_deep,
        )
        self._messages, self._has_lesson = messages, has_lesson
        self._has_state = any(getattr(one, "state", ()) for one in (scenario.dependencies or {}).values())
        # For faults of the whole load, if the user has said what that should be.
        self.timed_load: Keys | None = None

    def trials(self) -> list[Trial]:
        """Those that find the most come first."""
        found = [trial for site in self._sites for trial in self._at(site)]
        for part in dict.fromkeys(site.part for site in self._sites if not site.is_anonymous):
            own = [site for site in self._sites if site.part == part and not site.is_anonymous]
            found += [*self._overlapping(own), *self._starting_and_idle(own), *self._recovering(own)]
        found += [*self._deliveries(), *self._whole_run()]
        return found + list(self._other_kinds({kind for trial in found for kind in trial.kinds}))

    def follow_ups(self, first: Trial, sites: Sequence[Site]) -> list[Trial]:
        """A second fault at each step that the first one brought out, such as a retry."""
        if len(first.faults) > 1 or first.needs_its_own_server:
            return []
        new = [
            site
            for site in sites
            if site not in self._sites
            and not site.is_anonymous
            and site.step in ("publish", "request", "commit", "deliver")
        ]
        self._sites += new
        return [
            Trial(
                f"{second.at}, after {first.name}",
                second.does,
                [*first.faults, *second.faults],
                self._load(site.first_input, 2),
                True,
            )
            for site in new
            for second in self._at(site)
            if self._is_deep or second.kinds[0] in (_KILL, "nack_publish", "http_error", "lose_reply")
        ]

    def _at(self, site: Site) -> Iterator[Trial]:
        usual = _SIDES_WITH_NO_ID.get(site.step, {}) if site.is_anonymous else _SIDES[site.step]
        for kind, sides in (_EVERY_SIDE if self._is_deep else usual).items():
            for side in sides.split():
                yield from self._aimed(site, side, self._of_its_kind(kind, site))
        for fault in self._refusals(site):
            yield from self._aimed(site, "before", fault)

    def _refusals(self, site: Site) -> list[Keys]:
        """What its server may do in place of answering."""
        there = {"target": site.server} if site.server != "broker" else {}
        match site.step, site.protocol:
            case "publish", _ if not site.is_transactional:
                unroutable = [{"kind": "return_publish"}] * self._is_deep
                return [{"kind": "nack_publish"}, {"kind": "drop_publish"}, _SLOW, *unroutable]
            case "confirm", _:
                return [{"kind": "lose_confirms", **_ENDED}]
            case "request", "http":
                statuses = [{"kind": "http_error", "status": status, **there} for status in (503, 429)]
                return [*statuses, {"kind": "http_timeout", **there}, *[_SLOW | there] * self._is_deep]
            case "request", _:
                return [_SLOW | there]
            case (("response" | "commit"), _):
                return [{"kind": "lose_reply", **there}, *[_SLOW | there] * (site.step == "commit")]
            case "statement", _ if not _ONLY_BOOKKEEPING.match(site.words):
                return [{"kind": "database_error", **there}]
        return []

    def _of_its_kind(self, kind: str, site: Site) -> Keys | None:
        """None if it cannot be done to that part."""
        if kind == _CUT:
            return {"kind": kind} | ({"target": site.server} if site.server != "broker" else {})
        if site.is_of_a_relay:
            return {"kind": "relay_kill"} if kind == _KILL else None
        target = {"target": site.part} if site.part != self._service.name else {}
        return None if site.is_of_a_producer else {"kind": kind, **target}

    def _aim(self, site: Site, side: str) -> Keys:
        """It is narrowed only if the step's kind alone would not find it."""
        is_plain = sum(other.step == site.step for other in self._sites) == 1 and self._service.has_one_output
        is_plain = (
            is_plain
            and site.step not in ("commit", "statement")
            and site.part == self._service.name
            and not site.is_anonymous
        )
        return {side: site.step} | ({} if is_plain else {"by": site.part, "on": site.pattern})

    def _place(self, site: Site, side: str) -> str:
        who = f"{site.part}'s " if len({other.part for other in self._sites}) > 1 else ""
        is_alone = Counter((other.part, other.step) for other in self._sites)[site.part, site.step] == 1
        words = site.words if len(site.words) <= _WORDS_LENGTH else f"{site.words[:_WORDS_LENGTH]}..."
        return f"{side} {who}{site.step}" + ("" if is_alone or not words else f" {words}")

    def _aimed(self, site: Site, side: str, fault: Keys | None) -> Iterator[Trial]:
        if fault:
            does = " ".join(str(fault[key]) for key in ("kind", "status") if key in fault)
            faults = [fault | self._aim(site, side)]
            yield Trial(
                self._place(site, side), does, faults, self._load(site.first_input), site.is_anonymous
            )

    def _load(self, first_input: int = 1, faults: int = 1) -> Keys:
        """The least in which each fault meets that input, and a message comes after them all."""
        wanted = self._messages if self._has_state else max(first_input * (faults + 1), 1 + faults)
        return {
            "load": {"messages": min(wanted, self._messages) if self._has_lesson else wanted, "at_once": 1}
        }

    def _together(self, messages: int | None = None) -> Keys:
        return {"load": {"messages": self._messages if self._has_lesson else messages or self._messages}}

    def _overlapping(self, own: Sequence[Site]) -> Iterator[Trial]:
        """Several messages are in hand, and the fault is meant for the first."""
        wanted = {
            "deliver": [("after", _STOP)],
            "publish": [("before", "nack_publish"), ("before", "drop_publish"), ("after", "half_open")],
            "ack": [("after", _KILL), ("after", _CUT)],
        }
        for site in {site.step: site for site in reversed(own)}.values():
            for side, kind in wanted.get(site.step, ()):
                fault = self._of_its_kind(kind, site) if kind in _EVERY_SIDE else {"kind": kind}
                if fault and not (site.is_transactional and kind.endswith("_publish")):
                    fault |= (
                        _ENDED
                        if kind == "half_open"
                        else {"input": site.first_input}
                        if side == "before"
                        else {}
                    )
                    yield Trial(
                        f"{self._place(site, side)}, among others",
                        kind,
                        [fault | self._aim(site, side)],
                        self._together(),
                    )

    def _starting_and_idle(self, own: Sequence[Site]) -> Iterator[Trial]:
        part, kill = own[0].part, self._of_its_kind(_KILL, own[0])
        who = f" of {part}" if any(site.part != part for site in self._sites) else ""
        for server in dict.fromkeys(site.server for site in own if site.protocol != "http"):
            if not any(site.server == server for site in self._sites[: self._sites.index(own[0])]):
                there = {"target": server} if server != "broker" else {}
                at = "while idle" + f", to {server}" * bool(there)
                yield Trial(at, _CUT, [{"kind": _CUT, "after": "idle", **there}], self._load())
                yield Trial(
                    at, "refuse", [{"kind": "refuse", "after": "idle", "for": "2s", **there}], self._load()
                )
                if not there:
                    yield Trial(
                        at, "half_open", [{"kind": "half_open", "after": "idle", **_ENDED}], self._load()
                    )
        if kill:
            # It is restarted half a second after the kill, and so starts while nothing answers.
            yield Trial(
                f"at the start{who}",
                "refuse",
                [kill, {"kind": "refuse", "for": "2s", "target": part}],
                self._load(1, 2),
            )
            if any(site.step == "deliver" for site in own):
                cut = {"kind": _CUT, "before": "consume", "by": part}
                yield Trial(f"at the start{who}, before consume", _CUT, [kill, cut], self._load(1, 2))

    def _recovering(self, own: Sequence[Site]) -> Iterator[Trial]:
        site = next((site for site in own if site.step == "deliver"), None) or next(
            (site for site in own if site.step == "publish"), None
        )
        if not site:
            return
        aim, place, kill = (
            self._aim(site, "after"),
            self._place(site, "after"),
            self._of_its_kind(_KILL, site),
        )
        yield Trial(
            f"{place}, three times", _CUT, [{"kind": _CUT, **aim}] * 3, self._load(site.first_input, 3)
        )
        if site.step == "deliver":
            again = {"kind": _CUT, "before": "consume", "by": site.part}
            yield Trial(
                f"{place}, and again as it reconnects",
                _CUT,
                [{"kind": _CUT, **aim}, again],
                self._load(site.first_input, 2),
            )
        if kill:
            for second in (kill, {"kind": _CUT}):
                yield Trial(
                    f"{place}, while it clears a backlog",
                    second["kind"],
                    [kill, second | aim],
                    self._together(),
                )

    def _deliveries(self) -> Iterator[Trial]:
        if any(site.step == "deliver" for site in self._sites):
            yield Trial("of an input, twice at once", "redeliver", [{"kind": "redeliver"}], self._load())
            yield Trial("in place of an input", "poison", [{"kind": "poison"}], self._load())

    def _whole_run(self) -> Iterator[Trial]:
        def aimed_at(*steps: str, side: str) -> Keys:
            site = next(
                (
                    site
                    for step in steps
                    for site in reversed(self._sites)
                    if site.step == step and not site.is_anonymous
                ),
                None,
            )
            return self._aim(site, side) if site else {}

        late = aimed_at("ack", "confirm", "publish", "deliver", side="after")
        for kind in ("broker_restart", "broker_kill"):
            yield Trial(
                "with messages unread",
                kind,
                [{"kind": kind, **late} | ({"unread": True} if late else {})],
                self._together(),
            )
        if (publish := aimed_at("publish", side="before")) or not self._sites:
            yield Trial(
                "as it publishes",
                "memory_alarm",
                [{"kind": "memory_alarm", **_BRIEFLY, **publish}],
                self._together(),
            )
        for name, service in self._scenario.all_services.items():
            deploy = {"kind": "rolling_deploy"} | ({"target": name} if service is not self._service else {})
            at = "under load" + f", of {name}" * bool(self._scenario.services)
            if self.timed_load and not self._has_lesson:
                yield Trial(at, "rolling_deploy", [deploy], self.timed_load)
            elif service.command:
                yield Trial(at, "rolling_deploy", [deploy], self._together(_UNDER_LOAD))
        for server, protocol in dict.fromkeys((site.server, site.protocol) for site in self._sites):
            if kind := _RESTARTS.get(protocol, ""):
                site = next(site for site in self._sites if site.server == server)
                yield Trial(
                    f"of {server}, in use",
                    kind,
                    [{"kind": kind, "target": server, **self._aim(site, "after")}],
                    self._together(),
                )

    def _other_kinds(self, tried: set[str]) -> Iterator[Trial]:
        """With `--all`, every kind that is left, and a silent link that nothing ends."""
        for kind, shape in fault_kinds().items() if self._is_deep else ():
            if (
                issubclass(shape, SystemFault)
                and shape.in_full_suite
                and (kind not in tried or kind == "half_open")
            ):
                needed = shape.needs_step
                if not needed or any(site.step == needed.step for site in self._sites):
                    load = (
                        self._together()
                        if self._has_lesson
                        else self.timed_load or {"duration": "6s", "rate": 5}
                    )
                    yield Trial(
                        "for good" if kind == "half_open" else "under load", kind, [{"kind": kind}], load
                    )
