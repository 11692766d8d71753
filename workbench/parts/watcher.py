"""Watching all that inputs cause, for a service whose effects are learned or stated."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from zlib import crc32

from workbench.evidence.records import EffectContent, Learned
from workbench.evidence.steps import Step
from workbench.parts.contents import Fields, compared, constants_in, fields_in, is_bookkeeping, without_times
from workbench.parts.expectations import Briefing, Effect, is_a_line, is_a_row, is_of_a_log, matches
from workbench.parts.ids import json_value
from workbench.parts.part import Part
from workbench.scenario.event import Event
from workbench.scenario.service import Service
from workbench.wire.link import Link

_KEPT_CONTENTS, _CONTENT_LENGTH, _LINE_LENGTH = 2_000, 2_000, 120
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NUMBER = re.compile(r"\d+(\.\d+)?")


class Watcher(Part):
    """Records each effect, and what is expected of each input, with a fingerprint of the fields that are compared."""

    def __init__(self, service: Service, briefing: Briefing) -> None:
        super().__init__("all effects")
        lesson, self.clean_run = (briefing.lesson, briefing.clean_run) if service.effects else (None, None)
        self._service, self.lesson = service, lesson
        self._stated = service.expect or ()
        learned = (name for effects in lesson.effects.values() for name, _ in effects) if lesson else ()
        self.names = {*learned, *(one.effect for one in self._stated)}
        self._rows: dict[str, Counter[tuple[str, int]]] = {}
        self._expected: set[int] = set()
        # Those that were expected, and those that were not, each have their own room.
        self._kept: tuple[set[int], set[int]] = set(), set()
        self._inputs, self._causing, self._most = 0, Counter[str](), Counter[str]()
        self._constants = frozenset[str]()
        self._given_up: list[str] = []
        self._examples: dict[str, str] = {}
        self._known_as = lru_cache(4_096)(self._name_of)
        self.has_seen_anonymous, self.canaries_sent = False, 0

    def settings(self) -> Mapping[str, object]:
        source = "learning" if self.clean_run else "learned" if self.lesson else "stated"
        in_turn = {"service.in_turn": True} if self.lesson and self.lesson.anonymous else {}
        return {"service.effects": source, "service.effect": "any", **in_turn}

    @property
    def expects_rows(self) -> bool:
        return bool(self._rows)

    async def start(self) -> None:
        self.system.listen(self._note)
        self._constants = constants_in(" ".join(self.system.samples.texts))

    def expect(self, event: Event, body: bytes) -> None:
        """Call this before the input is sent."""
        system, is_canary = self.system, self.system.ids.is_canary(event.id)
        effects = [*self.lesson.effects.get(event.sequence, ())] if self.lesson else []
        for one in self._stated:
            if all(_is_among(json_value(body, path), wanted) for path, wanted in one.when.items()):
                effects += [(one.effect, "")] * one.count
        counts = Counter(name for name, _ in effects)
        if is_canary:
            self.canaries_sent += 1
            # One that is followed by another shows nothing, and is owed nothing.
            self._given_up = system.ids.canaries[: system.ids.canaries.index(event.id)]
            self._rows.clear()
        else:
            self._inputs += 1
            self._causing.update(counts.keys())
            self._most |= counts
            self._examples |= {name: content for name, content in effects if name not in self._examples}
        marked = [(name, self._fingerprint(content, is_expected=True)) for name, content in effects]
        # A sound service logs something else of a message that it gets again, such as that it has done it already.
        learned = self.lesson.varying if self.lesson else {}
        is_of_one_delivery = bool(counts) and all(is_of_a_log(name) and name in learned for name in counts)
        for name, fingerprint in marked:
            system.record(
                Step(
                    "expect",
                    event.id,
                    name,
                    marks=("first_delivery",) * is_of_one_delivery,
                    amount=fingerprint,
                )
            )
        if rows := Counter(effect for effect in marked if is_a_row(effect[0])):
            self._rows[event.id] = rows
        system.ledger.expect(
            event.id,
            Counter({name: n for name, n in counts.items() if not is_a_row(name)}),
            is_of_one_delivery,
        )

    def saw(self, name: str, body: bytes, event_id: str | None, marks: tuple[str, ...] = ()) -> bool:
        """Returns whether it is of a kind that is expected. With no id, it belongs to the input in flight."""
        system, is_anonymous = self.system, event_id is None
        if not (name := self._known_as(name)):
            return True
        is_expected = name in self.names
        if is_anonymous and not is_a_row(name) and (self.clean_run or is_expected):
            event_id = system.pacing.in_flight
            self.has_seen_anonymous |= not is_a_line(name)
        if is_a_line(name) and not (is_expected or self.clean_run):
            return False
        is_compared = bool(self.clean_run or (self.lesson and name in self.lesson.varying))
        fields = (
            fields_in(body, system.ids, event_id, self._constants)
            if event_id and body and is_compared
            else {}
        )
        teaches = not (is_expected or event_id in self._given_up or (is_a_row(name) and is_bookkeeping(name)))
        if self.clean_run and event_id and teaches:
            self.clean_run.effects[system.ids.sequence_of(event_id)].append(
                Effect(name, fields, is_anonymous)
            )
        if is_expected or not is_a_line(name):
            fingerprint = self._fingerprint(self._content(name, fields)) if is_expected else 0
            system.record(Step("effect", event_id, name, marks=marks, amount=fingerprint))
        return is_expected or bool(self.clean_run)

    def saw_lines(self, part: str, text: bytes) -> None:
        ids = self.system.ids
        for line in filter(None, map(bytes.strip, text.splitlines())) if self._wants_lines else ():
            words = _NUMBER.sub(
                "N", without_times(ids.blanked(_COLOUR.sub("", line.decode(errors="replace"))))
            )
            self.saw(f"line {part}: {words[:_LINE_LENGTH]}", b"", ids.first(line))

    def lacking_rows(self, part: str, rows: Iterable[tuple[str, bytes, str | None]]) -> int:
        """How many inputs do not yet have the rows that they should in this database."""
        found: Counter[tuple[str | None, str, int]] = Counter()
        for name, body, event_id in rows:
            if event_id and (name := self._known_as(name)) in self.names:
                content = self._content(name, fields_in(body, self.system.ids, event_id, self._constants))
                found[event_id, name, crc32(content.encode())] += 1
        return sum(
            any(found[event_id, *row] < n for row, n in wanted.items() if row[0].startswith(f"row {part}."))
            for event_id, wanted in list(self._rows.items())
            if self.system.ledger.is_owed(event_id)
        )

    async def close(self) -> None:
        stated = {one.effect for one in self._stated}
        for name in sorted(self.names):
            self.system.rig.recorder.note(
                Learned(
                    effect=name,
                    is_stated=name in stated,
                    inputs=self._causing[name],
                    of_inputs=self._inputs,
                    times=self._most[name],
                    example=self._excerpt(self._examples.get(name, "")) or None,
                    varying=sorted(self.lesson.varying.get(name, ())) if self.lesson else [],
                )
            )

    def _note(self, step: Step, link: Link | None) -> None:
        """A message is read a little after it is published, and the next input must wait for that."""
        if link and step.kind == "publish" and not step.event_id:
            self.has_seen_anonymous = True

    @property
    def _wants_lines(self) -> bool:
        return bool(self.clean_run) or any(map(is_a_line, self.names))

    def _name_of(self, name: str) -> str:
        """As the file states it, or else without its secrets. It is empty for an effect that is ignored."""
        if stated := next((one.effect for one in self._stated if matches(name, one.effect)), None):
            return stated
        is_ignored = any(matches(name, pattern) for pattern in self._service.ignore)
        return "" if is_ignored else self.system.rig.secrets.hide(name)

    def _excerpt(self, content: str) -> str:
        """Secrets are hidden first, since one that has been cut in two would not be known."""
        return self.system.rig.secrets.hide(content[: 2 * _CONTENT_LENGTH])[:_CONTENT_LENGTH]

    def _content(self, name: str, fields: Fields) -> str:
        """Of a stated effect, only the number is compared."""
        if not self.lesson or name not in self.lesson.varying:
            return ""
        return compared(fields, self.lesson.varying[name], self._service.ignore)

    def _fingerprint(self, content: str, is_expected: bool = False) -> int:
        fingerprint = crc32(content.encode())
        kept = self._kept[not is_expected]
        is_new = fingerprint not in self._expected and fingerprint not in kept
        if is_expected:
            self._expected.add(fingerprint)
        if content and is_new and len(kept) < _KEPT_CONTENTS:
            kept.add(fingerprint)
            self.system.rig.recorder.note(
                EffectContent(fingerprint=fingerprint, content=self._excerpt(content))
            )
        return fingerprint


def _is_among(value: object, wanted: object) -> bool:
    return value in wanted if isinstance(wanted, list) else value == wanted
