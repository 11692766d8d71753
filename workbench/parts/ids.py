"""Finding an event's id in what a system says."""

import json
import re
from typing import Any
from zlib import crc32

from workbench.scenario.event import SEQUENCE_DIGITS
from workbench.scenario.model import Scenario

NO_ID = "(no id)"
CANARIES = ("canary", "canary2", "canary3")
# A UUID, in either spelling, a MongoDB id or a ULID.
_GENERATED = (
    r"(?<![0-9A-Za-z])(?:[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
    r"|[0-9a-f]{24}|0[0-9A-HJKMNP-TV-Z]{25})(?![0-9A-Za-z])"
)
GENERATED_ID, _GENERATED_IN_BYTES = re.compile(_GENERATED), re.compile(_GENERATED.encode())
_OF_ONE_THING = re.compile(r"(?<=[/.])(\d+|(?=[\w-]*\d[A-Za-z_-]+\d)[\w-]{14,})(?=[/.]|$)")
_MAX_ALIASES = 2_000_000


class Ids:
    """The ids of one run, in each spelling: as they are, as `$uuid`, and as `$number`.

    An application that makes ids of its own is followed too. One that it mentions beside ours becomes an alias.
    """

    def __init__(self, scenario: Scenario, follows_aliases: bool = False, has_numbers: bool = False) -> None:
        self._node = node = scenario.nodes[0]
        self.canaries = [f"{node}-{name}" for name in CANARIES]
        stamp = crc32(node.encode())
        # Ten digits, within a 32-bit integer and clear of the times that messages carry.
        self._uuid_start, self._number_start = f"{stamp:08x}-0000-4000-8000-", str(1_001 + stamp % 400)
        spellings = [
            rf"(?:{'|'.join(map(re.escape, scenario.nodes))})-(?:\d{{{SEQUENCE_DIGITS}}}|canary[23]?)",
            rf"{self._uuid_start.replace('-', '-?')}\d{{12}}",
            *[rf"(?<![\d.]){self._number_start}\d{{6}}(?!\d)"] * has_numbers,
        ]
        self._in_text = re.compile("|".join(spellings))
        self._in_bytes = re.compile(self._in_text.pattern.encode())
        # None for one that has been seen with two events, and so is no message's own.
        self._aliases: dict[bytes, str | None] | None = {} if follows_aliases else None

    def is_canary(self, event_id: str) -> bool:
        return event_id in self.canaries

    def is_ours(self, text: str) -> bool:
        return bool(self._in_text.fullmatch(text))

    def sequence_of(self, event_id: str) -> int:
        """Every canary is number 0."""
        return int(digits) if (digits := event_id[-SEQUENCE_DIGITS:]).isdecimal() else 0

    def id_of(self, sequence: int) -> str:
        return f"{self._node}-{sequence:0{SEQUENCE_DIGITS}}"

    def spellings(self, event_id: str) -> dict[str, str]:
        """Canaries count down from the top."""
        number = (
            -1 - self.canaries.index(event_id) if event_id in self.canaries else self.sequence_of(event_id)
        )
        return {
            "id": event_id,
            "uuid": f"{self._uuid_start}{number % 10**12:012}",
            "number": f"{self._number_start}{number % 10**6:06}",
        }

    def named(self, text: str) -> str:
        """The id that this is a spelling of. Any other text stays as it is."""
        if text.startswith(self._node) or not self._in_text.fullmatch(text):
            return text
        if text.startswith(self._uuid_start[:8]):
            digits = text[-12:]
        elif text.isdecimal():
            digits = text[-6:]
        else:
            return text
        from_the_top = 10 ** len(digits) - 1 - int(digits)
        return self.canaries[from_the_top] if from_the_top < len(CANARIES) else self.id_of(int(digits))

    def find(self, data: bytes) -> list[str]:
        """The events that these bytes speak of."""
        found = list(dict.fromkeys(self.named(one.decode()) for one in self._in_bytes.findall(data)))
        if self._aliases is None or not (tokens := _tokens(data)):
            return found
        found = found or list(dict.fromkeys(filter(None, map(self._aliases.get, tokens))))
        # What a process always says is first heard beside a canary.
        found = [one for one in found if one not in self.canaries] or found
        if len(found) == 1:
            self.learn(found[0], data)
        return found

    def first(self, data: bytes) -> str | None:
        return next(iter(self.find(data)), None)

    def learn(self, event_id: str, data: bytes) -> None:
        if self._aliases is not None and len(self._aliases) < _MAX_ALIASES:
            for token in _tokens(data):
                if self._aliases.setdefault(token, event_id) != event_id:
                    self._aliases[token] = None

    def blanked(self, text: str, own: str | None = None) -> str:
        """Without the ids that differ from run to run. That of another event than `own` keeps its number."""

        def blank(found: re.Match[str]) -> str:
            named = self.named(found[0])
            return "$id" if own in (None, named) else f"$id of input {self.sequence_of(named)}"

        return GENERATED_ID.sub("*", self._in_text.sub(blank, text))

    def generic(self, route: str) -> str:
        """A path or a routing key, without the numbers and random words that stand for one thing each."""
        return _OF_ONE_THING.sub("*", self.blanked(route))


def _tokens(data: bytes) -> list[bytes]:
    return [token.replace(b"-", b"").lower() for token in _GENERATED_IN_BYTES.findall(data)]


def json_value(text: bytes, path: str) -> Any:
    try:
        value = json.loads(text)
        for step in path.removeprefix("$.").split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value
