"""The messages that a producer sent: from a JSON Lines file, or from a run that captured them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from workbench.contracts.limits import MAX_LINE_BYTES
from workbench.errors import InputError
from workbench.evidence.records import Published
from workbench.scenario.files import require_file
from workbench.secrets.shapes import HIDDEN

if TYPE_CHECKING:
    from workbench.evidence.database import Connection

_FORMAT = '{"routing_key": ..., "headers": {...}, "body": ...}'
_ROWS_AT_ONCE = 1_000


class Sent(NamedTuple):
    name: str
    routing_key: str
    headers: dict[str, Any]
    body: bytes
    # A line of a file can only give its body as JSON, where a string may stand for plain text.
    is_from_a_line: bool = False
    # It is a run's stored copy, and a secret was hidden in it.
    is_altered: bool = False


class _Line(msgspec.Struct):
    routing_key: str
    body: msgspec.Raw
    headers: dict[str, Any] | None = None


def read_lines(path: Path) -> Iterator[Sent]:
    decode = msgspec.json.Decoder(_Line).decode
    try:
        with require_file(path).open("rb") as file:
            for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                if len(text) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{path}:{number} is over the limit of {MAX_LINE_BYTES >> 20} MiB a line"
                    )
                if not (text := text.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                try:
                    text.decode()
                    line = decode(text)
                except UnicodeDecodeError:
                    raise InputError(f"{path}:{number} is not UTF-8 text; save it as UTF-8") from None
                except RecursionError:
                    raise InputError(f"{path}:{number} is nested too deeply to read") from None
                except msgspec.DecodeError as error:
                    raise InputError(f"{path}:{number}: {error}; each line must be {_FORMAT}") from None
                yield Sent(f"line {number}", line.routing_key, line.headers or {}, bytes(line.body), True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _camel_case(name: str) -> str:
    first, _, second = name.partition("_")
    return first + second.capitalize()


def as_sent(published: Published) -> Sent:
    """A pact's metadata may name a property or a header."""
    properties = json.loads(published.properties)
    camel_case = {_camel_case(name): value for name, value in properties.items()}
    name = f"publish {published.number}" + (f" ({published.event_id})" if published.event_id else "")
    headers = properties | camel_case | json.loads(published.headers)
    return Sent(name, published.routing_key, headers, published.body)


def read_captured(connection: Connection) -> Iterator[Sent]:
    names = Published.__struct_fields__
    cursor = connection.execute(f"select {', '.join(names)} from published order by number")
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for row in rows:
            sent = as_sent(Published(**dict(zip(names, row, strict=True))))
            yield sent._replace(is_altered=HIDDEN.encode() in sent.body or HIDDEN in str(sent.headers))


def past_the_bound(missed: int) -> list[str]:
    """Why what was captured is not all that was sent, if it is not."""
    advice = "raise service.capture_messages or service.capture_bytes"
    return [f"{missed:,} published past the capture's bound, and not verified; {advice}"] if missed else []
