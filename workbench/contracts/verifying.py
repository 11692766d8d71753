"""Holds each message to every pact that has an interaction for its routing key."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from workbench.contracts.limits import MAX_ROUTING_KEYS
from workbench.contracts.matching import Matcher, Mismatch, Unreadable, shown, why_unusable
from workbench.contracts.pacts import Interaction, Pact
from workbench.contracts.traffic import Sent
from workbench.errors import InputError
from workbench.judge.findings import Found, Kind
from workbench.secrets.hiding import Secrets
from workbench.secrets.shapes import HIDDEN

_NAMED_MESSAGES = 5
_PATHS_AN_INTERACTION = 100
_INDEX = re.compile(r"\[\d+]")


@dataclass
class _Alike:
    """Messages with one thing in common. The first few are named."""

    first: Mismatch
    names: list[str] = field(default_factory=list)
    count: int = 0

    def add(self, name: str) -> None:
        self.count += 1
        if len(self.names) < _NAMED_MESSAGES:
            self.names.append(name)

    @property
    def others(self) -> str:
        rest = self.count - len(self.names)
        return f"; also {', '.join(self.names[1:])}{f' and {rest:,} more' * bool(rest)}" * (self.count > 1)


@dataclass
class Tally:
    """How one interaction fared."""

    pact: Pact
    interaction: Interaction
    problem: str | None
    matched: int = 0
    failed: int = 0
    mismatches: dict[str, _Alike] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{shown(self.interaction.description)!r} in {Path(self.pact.path).name}"

    def fail(self, name: str, mismatches: list[Mismatch]) -> None:
        self.failed += 1
        places: dict[str, Mismatch] = {}
        for mismatch in mismatches:
            place = _INDEX.sub("[*]", mismatch.path)
            is_room = place in self.mismatches or len(self.mismatches) < _PATHS_AN_INTERACTION
            self.mismatches.setdefault(place := place if is_room else "elsewhere", _Alike(mismatch))
            places[place] = mismatch
        for place in places:
            self.mismatches[place].add(name)


@dataclass
class Verification:
    tallies: list[Tally]
    messages: int
    kinds: list[Kind]
    findings: list[Found]


def verify(
    pacts: Sequence[Pact], traffic: Iterable[Sent], source: str, gaps: Sequence[str] = ()
) -> Verification:
    """`gaps` say why `traffic` is not all that was sent."""
    tallies = [Tally(pact, one, why_unusable(one)) for pact in pacts for one in pact.interactions]
    # The interactions of one pact for one key are alternatives. Those of different pacts must all hold.
    by_key: dict[str, dict[Pact, list[tuple[Tally, Matcher]]]] = defaultdict(lambda: defaultdict(list))
    for tally in tallies:
        if not tally.problem:
            by_key[tally.interaction.key][tally.pact].append((tally, Matcher(tally.interaction)))
    named_keys = {tally.interaction.key for tally in tallies}
    uncovered: dict[str, _Alike] = {}
    unread: dict[str, _Alike] = {}
    messages = compared = 0
    for sent in traffic:
        messages += 1
        if sent.routing_key not in named_keys:
            if sent.routing_key not in uncovered and len(uncovered) >= MAX_ROUTING_KEYS:
                sent = sent._replace(routing_key="(other keys)")
            uncovered.setdefault(sent.routing_key, _Alike(Mismatch("", ""))).add(sent.name)
        elif sent.routing_key in by_key:
            try:
                for alternatives in by_key[sent.routing_key].values():
                    _hold(sent, alternatives)
                compared += 1
            except Unreadable as error:
                unread.setdefault(str(error), _Alike(Mismatch("", ""))).add(sent.name)
    hide = Secrets().hide
    findings = [found for tally in tallies for found in _findings_of(tally, by_key)]
    findings = [replace(found, message=hide(found.message)) for found in findings]
    gaps = [
        *gaps,
        *(f"{alike.names[0]} was not verified: {why}{alike.others}" for why, alike in unread.items()),
    ]
    findings += [Found("unread", source, gap, severity="doubt") for gap in gaps]
    for key, alike in uncovered.items():
        text = f"no pact covers {shown(key)}: {alike.names[0]}{alike.others}"
        findings.append(Found("uncovered", shown(key), text, severity="note"))
    usable = sum(not tally.problem for tally in tallies)
    kinds = [
        Kind("mismatch", "Each message that was compared is as its pacts say", "compared messages", compared),
        Kind("unverified", "Each usable interaction met a real message", "usable interactions", usable),
        Kind("unusable", "The engine can apply each interaction", "interactions", len(tallies)),
        Kind("unread", "All the traffic was read", "messages", messages),
        Kind("uncovered", "Traffic that no pact covers is listed", "messages", messages),
    ]
    return Verification(tallies, messages, kinds, findings)


def require_usable(pacts: Sequence[Pact]) -> None:
    """For a run, which should not begin if it could never pass."""
    for pact in pacts:
        for interaction in pact.interactions:
            if problem := why_unusable(interaction):
                raise InputError(
                    f"{pact.path}: {interaction.description!r:.120} cannot be verified: {problem}"
                )


def _hold(sent: Sent, alternatives: list[tuple[Tally, Matcher]]) -> None:
    results = [(tally, matcher.mismatches(sent)) for tally, matcher in alternatives]
    for tally, mismatches in results:
        tally.matched += not mismatches
    nearest, mismatches = min(results, key=lambda result: len(result[1]))
    # Hiding changes a value, and never its type.
    is_by_hiding = all(HIDDEN in one.text and "Type mismatch" not in one.text for one in mismatches)
    if mismatches and sent.is_altered and is_by_hiding:
        raise Unreadable(
            "its pact looks at a secret, which the run did not store; name the pact in service.pacts"
        )
    if mismatches:
        nearest.fail(sent.name, mismatches)


def _findings_of(tally: Tally, by_key: dict[str, dict[Pact, list[tuple[Tally, Matcher]]]]) -> list[Found]:
    key = shown(tally.interaction.key)
    if tally.problem:
        return [Found("unusable", key, f"{tally.name} is unverified: {tally.problem}", severity="doubt")]
    if not (tally.matched or tally.failed):
        if any(other.matched or other.failed for other, _ in by_key[tally.interaction.key][tally.pact]):
            why = f"each message to {key} was nearer to another of its interactions"
        elif tally.interaction.routing_key is None:
            why = "its metadata has no routing_key, and no message has its description for one"
        else:
            why = f"no message that could be read has the routing key {key}"
        return [Found("unverified", key, f"{tally.name} is unverified: {why}", severity="doubt")]
    return [
        Found(
            "mismatch",
            shown(alike.first.path, 300),
            f"{key}, {alike.names[0]}: at {shown(alike.first.path, 300)} {alike.first.text}{alike.others}."
            f" Breaks {tally.name}",
        )
        for alike in tally.mismatches.values()
    ]
