"""Finding a known value in text, however a URL, JSON, Python, HTML or base64 spells it."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property

from workbench.secrets.shapes import Span

# Shorter values, such as "guest" and "password", may also be ordinary words.
_UNMISTAKABLE_LENGTH = 10
_SHORTEST_BEGINNING = 5
_SHORT_BUT_ODD = re.compile(r"(?![A-Z]?[a-z]+$|[A-Z]+$|[\d.]{1,9}$).{6,}")
_PLAIN = re.compile(r"[A-Za-z0-9]+")
# JSON that is held in JSON has its backslashes escaped again.
_BACKSLASHES = r"\\{1,4}"


class Spellings:
    def __init__(self, value: str) -> None:
        self._value = value
        # No spelling changes these, and looking for plain text is far quicker than a pattern.
        self._sign = max(_PLAIN.findall(value), key=len, default="")
        # A number could be a part of an id or of a time.
        self.is_unmistakable = len(value) >= _UNMISTAKABLE_LENGTH and not value.isdigit()
        self.is_distinctive = self.is_unmistakable or bool(_SHORT_BUT_ODD.match(value))

    def spell(self, text: str) -> bool:
        return self._sign in text and bool(self._pattern.fullmatch(text))

    def spans(self, text: str) -> Iterator[Span]:
        """A short value counts only as a word of its own."""
        for found in self._pattern.finditer(text) if self._sign in text else ():
            start, end = found.span()
            if self.is_unmistakable or not (
                text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            ):
                yield Span(start, end, "value")

    def beginnings(self, text: str) -> Iterator[Span]:
        """Where a finding quotes the value, and cuts it short."""
        beginning = re.escape(self._value[:_SHORTEST_BEGINNING])
        for found in re.finditer(rf"{beginning}[^\s…]{{0,{len(self._value)}}}+(?=…)", text):
            yield Span(*found.span(), "value")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\+|[^A-Za-z0-9]", lambda found: _escapes(found[0]), self._value))


def base64_parts(value: str) -> Iterator[str]:
    """What the value alone decides of the base64 of any text that holds it: one for each offset in a group."""
    encoded = value.encode(errors="surrogatepass")
    for offset in range(3):
        part = b64encode(bytes(offset) + encoded).decode()[
            (0, 2, 3)[offset] : (offset + len(encoded)) * 4 // 3
        ]
        if len(part) >= _UNMISTAKABLE_LENGTH:
            yield part


def _escapes(character: str) -> str:
    if character.startswith("\\"):  # A whole run of them, or matching would try each way to divide it.
        return rf"(?i:\\|%(?:25)?5c){{{len(character)},{4 * len(character)}}}"
    encoded = character.encode(errors="surrogatepass")
    spellings = {
        character,
        "+" if character == " " else character,
        *("".join(f"{percent}{byte:02x}" for byte in encoded) for percent in ("%", "%25")),
        json.dumps(character)[1:-1],
        repr(encoded)[2:-1],
        ascii(character)[1:-1],
        html.escape(character),
        f"\\u{ord(character):04x}",
        f"\\{character}",
    }
    longest_first = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
    choices = (_BACKSLASHES.join(map(re.escape, spelling.split("\\"))) for spelling in longest_first)
    return f"(?i:{'|'.join(choices)})"
