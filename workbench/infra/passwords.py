"""Taking passwords out of what is kept or shown."""

import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import SplitResult, unquote

HIDDEN = "***"
# The word itself stands in the messages that show a URL's form. Digits and a quote are a port, and the URL's end.
_IN_A_URL = re.compile(r"""(://[^\s:/@]{0,200}:)(?!PASSWORD@|\d{1,5}\\*["'][,}\]])([^\s/]{1,500})@""")
# Shorter ones, such as "guest" and "password", are also ordinary words.
_UNMISTAKABLE_LENGTH = 10


def passwords_in_environment() -> list[str]:
    """Those of its URLs. The code under test inherits them, whether or not the run uses them."""
    written = (found[2] for value in os.environ.values() for found in _IN_A_URL.finditer(value))
    return [password for password in map(unquote, written) if len(password) >= _UNMISTAKABLE_LENGTH]


def without_url_passwords(text: str) -> str:
    return _IN_A_URL.sub(rf"\1{HIDDEN}@", text)


def without_passwords(text: str, known: Iterable[str]) -> str:
    """For logs and errors: the known ones wherever they stand, and that of any URL."""
    return without_url_passwords(_pattern(frozenset(known), 1).sub(HIDDEN, text))


def message_without_passwords(text: str, known: Iterable[str]) -> str:
    """For messages, which are judged, so nothing else may change: a short password goes only from a URL."""
    return _pattern(frozenset(known), _UNMISTAKABLE_LENGTH).sub(HIDDEN, text)


def body_without_passwords(body: bytes, known: Iterable[str]) -> bytes:
    text = message_without_passwords(body.decode(errors="surrogateescape"), known)
    return text.encode(errors="surrogateescape")


def has_torn_login(url: SplitResult) -> bool:
    """A bare / ? or # in a password ends the host early, and the rest would be quoted in errors as a name."""
    return "@" not in url.netloc and "@" in url.path + url.query + url.fragment


@lru_cache(16)
def _pattern(known: frozenset[str], shortest_bare: int) -> re.Pattern[str]:
    choices = []
    for password in sorted(filter(None, known), key=len, reverse=True):
        spelt = "".join(map(_spellings, password))
        choices.append(spelt if len(password) >= shortest_bare else f"(?<=:){spelt}(?=@)")
    return re.compile("|".join(choices) or "(?!)")


def _spellings(character: str) -> str:
    """As it is, and as a URL, JSON or Python may escape it."""
    if character.isascii() and character.isalnum():
        return character
    encoded = character.encode(errors="surrogateescape")
    escaped = {
        "".join(f"%{byte:02x}" for byte in encoded),
        json.dumps(character)[1:-1],
        repr(encoded)[2:-1],
        f"\\u{ord(character):04x}",
        f"\\{character}",
    }
    longest_first = sorted(escaped | {character}, key=lambda spelling: (-len(spelling), spelling))
    # JSON that is held in JSON has its backslashes escaped again.
    choices = (r"\\{1,4}".join(map(re.escape, spelling.split("\\"))) for spelling in longest_first)
    return f"(?i:{'|'.join(choices)})"
