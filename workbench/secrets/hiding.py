"""The secrets that a run knows, and hiding them."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import AnyStr
from urllib.parse import unquote

from workbench.secrets.shapes import Span, basic_password, masked, secrets_in, secrets_in_setting
from workbench.secrets.spellings import Spellings, base64_parts

# A longer line is hidden in pieces, each with this much of its neighbours in view.
_LONGEST_LINE, _OVERLAP = 1 << 18, 1 << 14
_SHORTEST_LINE_OF_A_KEY = 16


class Secrets:
    """It starts with those of the environment, which the code under test inherits. Safe from any thread."""

    def __init__(self, *values: str) -> None:
        self._known: dict[str, Spellings] = {}
        self.add(*values)
        for name, value in os.environ.items():
            self.add(*(value[start:end] for start, end, _ in secrets_in_setting(name, value)))

    def add(self, *values: str) -> None:
        self._known.update({form: Spellings(form) for value in values for form in _forms(value) if form})

    def hide(self, text: str) -> str:
        """For logs and errors: the known values, and whatever has the shape of a secret."""
        return masked(text, self._spans(text))

    def hide_in_message(self, text: AnyStr) -> AnyStr:
        """For what is judged: only known values, and a short one only where the text calls it a secret."""
        if isinstance(text, str):
            return masked(text, self._known_spans(text))
        return self.hide_in_message(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def hide_in_stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """As `hide`, wherever the chunks are cut. A line comes out once it has ended."""
        held, start = "", 0
        for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"):
            held += text
            if "\n" in text:
                end, kept = held.rindex("\n") + 1, 0
            elif len(held) > _LONGEST_LINE:
                end, kept = len(held) - _OVERLAP, _OVERLAP
            else:
                continue
            yield masked(held, self._spans(held), start, end).encode(errors="surrogateescape")
            held, start = held[end - kept :], kept
        yield masked(held, self._spans(held), start).encode(errors="surrogateescape")

    def unmistakable_in(self, text: str) -> list[Span]:
        return [span for one in list(self._known.values()) if one.is_unmistakable for span in one.spans(text)]

    def _known_spans(self, text: str) -> list[Span]:
        known = list(self._known.values())
        shaped = (s for s in secrets_in(text) if any(one.spell(text[s.start : s.end]) for one in known))
        return [*shaped, *self.unmistakable_in(text)]

    def _spans(self, text: str) -> list[Span]:
        known = [one for one in list(self._known.values()) if one.is_distinctive]
        spans = [*secrets_in(text), *(span for one in known for span in one.spans(text))]
        return spans + [span for one in known if "…" in text for span in one.beginnings(text)]


def _forms(value: str) -> Iterator[str]:
    """A value that was found in a URL, in JSON or in a login is escaped, and its user may print it plainly."""
    plain = {value, value.strip(), unquote(value), basic_password(value)}
    with suppress(ValueError):
        plain.add(json.loads(f'"{value}"'))
    for form in plain:
        yield form
        yield from base64_parts(form)
    # Logs are hidden line by line.
    lines = (line.strip() for line in value.splitlines())
    yield from (
        line for line in lines if len(line) >= _SHORTEST_LINE_OF_A_KEY and not line.startswith("-----")
    )
