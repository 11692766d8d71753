"""Finding secrets in text by what stands around them.

Logs can be large, so each search is either bounded or goes on from where the last one ended.
"""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from workbench.secrets.names import holds_secret, is_ordinary, is_placeholder, is_secret_name, looks_random

HIDDEN = "***"


class Span(NamedTuple):
    start: int
    end: int
    # What the text calls it.
    name: str


_LOGIN = re.compile(
    r"""://(?P<user>[^\s:/\[\]"'<>]{0,200}+):(?P<password>
        (?:(?!://|["'],\ ?\\*["'])[^\s@]){0,500}+
        (?:@(?:(?!://)[^\s@?"',;=<>|]){0,200}+(?<!/)(?=@)){0,8}
    )@(?!sha256:)""",
    re.VERBOSE,
)
# What follows a host's name, in a URL that has no login but has an @ further on.
_PORT = re.compile(r"""\d{1,5}(?:[\\"',;)|]|/?[?#]|/.*=)""")
_WEB_PORT = re.compile(r"\d{1,5}/")
# Each pattern comes with text that a match must hold, which is far quicker to look for.
_FORMATS = (
    ("://", "token", re.compile(r"://(?=[\w-]{0,200}\d)([\w-]{20,200}+):?@")),
    ("@tcp(", "password", re.compile(r":(?!//)([^\s:]{1,200})@tcp\(")),
    ("jdbc:oracle:", "password", re.compile(r"jdbc:oracle:\w+:\w+/([^\s@]{1,200})@")),
    ("eyJ", "token", re.compile(r"(eyJ(?<![\w-]eyJ)[\w-]++\.eyJ[\w-]++\.[\w-]*)")),
    (
        "PRIVATE KEY-----",
        "private key",
        re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([\w+/=\s\\]*[\w+/=])"),
    ),
)
_BEARER = re.compile(r"earer(?<=[Bb]earer) ([\w.~+/=-]{8,})")
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{4,}={0,2})")

# The rest of a name from a word that may make it secret, in lower-case text, up to what divides it from its value.
_NAME_END = re.compile(
    rb"""(?:pass|pwd|secret|token|key|credential|authorization|cookie|sig)[\w.-]{0,24}+(?=[\\"'\ :=])"""
)
_NAME_START = re.compile(r"[\w.-]{0,80}")
_DIVIDER = re.compile(r"""\\{0,7}["']?\ {0,40}(?:=>|:=|=(?!=)|:(?!:))[ \t]{0,40}""")
_FLAG_DIVIDER = re.compile(r"""=|(?:\\{0,7}["'],\ ?(?=\\{0,7}["'][^-])|\ +(?![-\ ]))""")
_SCHEME = re.compile(r"(?i:bearer|basic|token|apikey|negotiate) +")
_OPENING = re.compile(r"""(?:\[\ ?)?b?(\\{0,7}["'])""")
_BRACED = re.compile(r"""\{([^\s"'{}]{1,200})\}(?=;)""")
# A structure, a URL or code. Any secret that it holds has a name of its own.
_NO_VALUE = re.compile(r"""[\[{(<]|[a-z][a-z+:]{0,30}://|\$[({]|[A-Za-z_.]{1,80}[(\[]|self\.""")
# A separator ends a value only where something else plainly begins.
_BARE = re.compile(r"""(?:[^\s"'`\\&;,]|\\(?![\\"'nr])|[&;,](?![\s\\"']|$|[\w.-]{1,40}[=:]))++""")
_COOKIES = re.compile(r"""[^\r\n"'\\]++""")
_WORD = re.compile(r"[A-Z]?[a-z]+[.!]?|\W+")
_MORE_WORDS = re.compile(r" +[A-Za-z]")
# Before a colon, these are more often prose than a setting.
_NOUNS = ("token", "secret", "credential", "credentials", "authorization", "cookie")
_SIGNATURES = ("sig", "signature", "x-amz-signature", "x-goog-signature", "key")


def secrets_in(text: str) -> Iterator[Span]:
    """In no order, and they may overlap."""
    yield from url_passwords(text)
    yield from _settings(text)
    for sign, name, pattern in _FORMATS:
        if sign in text:
            yield from (Span(*found.span(1), name) for found in pattern.finditer(text))
    yield from (Span(*found.span(1), "token") for found in _BEARER.finditer(text) if looks_random(found[1]))
    yield from (Span(*found.span(1), "login") for found in _BASIC.finditer(text) if basic_password(found[1]))


def secrets_in_setting(name: str, value: str) -> Iterator[Span]:
    """The spans of a value whose name and extent are known: a variable, a flag or a header."""
    start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
    if holds_secret(name, value[start:]):
        yield Span(start, len(value), name)
    yield from secrets_in(value)


def url_passwords(text: str) -> Iterator[Span]:
    for found in _LOGIN.finditer(text):
        password, scheme = found["password"], text[max(0, found.start() - 5) : found.start()]
        is_web = scheme.endswith(("http", "https", "ws", "wss"))
        is_host = _PORT.match(password) or (is_web and _WEB_PORT.match(password))
        is_path = found["user"].startswith("git@")
        # The word itself stands in the messages that show a URL's form.
        if not (is_host or is_path or password == "PASSWORD" or is_placeholder(password)):
            yield Span(*found.span("password"), "password")


def basic_password(encoded: str) -> str:
    """That of a login in HTTP's Basic scheme. Empty if this is none."""
    try:
        login = b64decode(encoded, validate=True).decode()
    except ValueError:
        return ""
    return login.partition(":")[2] if login.isprintable() else ""


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    apart: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not apart or span.start >= apart[-1].end:
            apart.append(span)
        elif span.end > apart[-1].end:
            apart[-1] = apart[-1]._replace(end=span.end)
    return apart


def masked(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> str:
    """The text from `start` to `end`, with the spans hidden."""
    end, kept = len(text) if end is None else end, []
    for span in merged(spans):
        if span.end > start and span.start < end:
            kept.append(text[start : span.start])
            start = span.end
    return HIDDEN.join([*kept, text[start:end]])


def _settings(text: str) -> Iterator[Span]:
    """`name=value`, `"name": "value"` and `--name value`."""
    # Unlike `str.lower`, this keeps each character in its place.
    lowered, position = text.encode("ascii", "replace").lower(), 0
    while found := _NAME_END.search(lowered, position):
        position = found.end()
        backwards = _NAME_START.match(text[max(0, position - 80) : position][::-1])
        name = backwards[0][::-1] if backwards else ""
        before = text[max(0, position - len(name) - 1) : position - len(name)]
        is_signature = before in ("?", "&") and name.lower() in _SIGNATURES
        if (is_signature or is_secret_name(name)) and (span := _value_after(text, name, before, position)):
            position, value = span.end, text[span.start : span.end]
            if looks_random(value) if is_signature else not is_ordinary(name, value):
                yield span


def _value_after(text: str, name: str, before: str, position: int) -> Span | None:
    divider = (_FLAG_DIVIDER if name.startswith("-") else _DIVIDER).match(text, position)
    # The end of a path names no setting, and `password= user=me` sets none.
    if not divider or (before == "/" and ":" in divider[0]) or divider[0] == "= ":
        return None
    position = divider.end()
    if opening := _OPENING.match(text, position):
        return _quoted(text, name, opening.end(), opening[1])
    if braced := _BRACED.match(text, position):
        return Span(*braced.span(1), name)
    if scheme := _SCHEME.match(text, position):
        position = scheme.end()
    bare = _COOKIES if name.lower().endswith("cookie") else _BARE
    if _NO_VALUE.match(text, position) or not (found := bare.match(text, position)):
        return None
    value = found[0].rstrip(")]}>")
    is_prose = (
        ":" in divider[0]
        and not scheme
        and (
            name.lower() == "pass"
            or (_WORD.fullmatch(value) and (name.lower() in _NOUNS or _MORE_WORDS.match(text, found.end())))
        )
    )
    # An empty span, so that the search still goes on from its end.
    return Span(found.end() if is_prose or value == name else position, position + len(value), name)


def _quoted(text: str, name: str, start: int, quote: str) -> Span:
    """To the end of the line, if it was cut short. In nested JSON, backslashes tell the depth of a quote."""
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    escapes, mark = len(quote) - 1, quote[-1]
    inner = rf"\\{{{escapes + 1}}}(?:\\{{{escapes}}}.)|(?!{re.escape(quote)})."
    found = re.compile(rf"(?:[^\\\n{mark}]++|{inner})*+").match(text, start)
    return Span(start, found.end() if found else start, name)
