"""The only HTTP servers that the workbench talks to are on this machine."""

from typing import NamedTuple
from urllib.parse import quote, urlsplit

from workbench.errors import InputError


class Address(NamedTuple):
    host: str
    port: int
    # The path and the query.
    target: str


def local_address(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port or 80
    except ValueError:
        parts, port = urlsplit(""), 0
    if parts.scheme != "http" or parts.hostname not in ("localhost", "127.0.0.1", "::1") or parts.username:
        raise InputError(
            "the url must be of a server on this machine, as in http://127.0.0.1:8000/path, with no login"
        )
    return Address(
        parts.hostname,
        port,
        quote(parts.path + f"?{parts.query}" * bool(parts.query), safe="/?&=%:@+,;$!*'()"),
    )
