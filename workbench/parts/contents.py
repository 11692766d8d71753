"""The content of an effect, in a form that is the same in every run that does the same."""

import json
import re
import time
from collections.abc import Container, Iterable
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl

from workbench.parts.ids import GENERATED_ID, Ids
from workbench.parts.samples import fields_of

Fields = dict[str, Any]

_MAX_BODY_BYTES = 1 << 18
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?|\d\d:\d\d:\d\d([.,]\d+)?"
)
_PORT = re.compile(r"(127\.0\.0\.1|localhost):\d+")
_FORM = re.compile(r"[\w.%\[\]-]+=[^&\s]*(&[\w.%\[\]-]+=[^&\s]*)*")
# A sound application counts its own retries, so these rightly differ under a fault.
_BOOKKEEPING = re.compile(
    r"attempt|retr(y|ies)|(^|_)tries|redeliver|deliver(y|ies)_?count|duplicate|replayed|last_?error"
    r"|(?<![a-z])locked|claimed_?by|(?<![a-z])took|elapsed|latency|duration_?(ms|s)\b",
    re.I,
)
_YEAR_S = 365 * 86_400


def constants_in(text: str) -> frozenset[str]:
    """The times and ids that an input brings. They have the shape of what varies, and do not."""
    return frozenset(found[0] for shape in (_TIME, GENERATED_ID) for found in shape.finditer(text))


def fields_in(body: bytes, ids: Ids, own: str, constants: Container[str] = ()) -> Fields:
    """By path. A body that is neither JSON nor a form is one field."""
    text = body[:_MAX_BODY_BYTES].decode(errors="replace")
    try:
        fields = fields_of(json.loads(text))
    except (ValueError, RecursionError):
        fields = dict(parse_qsl(text, keep_blank_values=True)) if _FORM.fullmatch(text) else {"": text}
    return {
        ids.blanked(path, own) or "(body)": value
        if isinstance(value, str) and value in constants
        else _steady(value, ids, own)
        for path, value in fields.items()
    }


def without_times(text: str) -> str:
    return _TIME.sub("(time)", text)


def compared(fields: Fields, varying: Iterable[str], ignored: Iterable[str]) -> str:
    """Only the fields that a fault must not change, as text."""
    skipped = {*varying}
    kept = {
        path: value
        for path, value in fields.items()
        if path not in skipped
        and not is_bookkeeping(path)
        and not any(fnmatchcase(path, one) for one in ignored)
    }
    return json.dumps(kept, sort_keys=True, ensure_ascii=False)


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.search(name))


def _steady(value: Any, ids: Ids, own: str) -> Any:
    """Two clean runs may well share a second, so a time is known by its shape."""
    if isinstance(value, str):
        return _PORT.sub(r"\1", without_times(ids.blanked(value, own)))
    if type(value) not in (int, float):
        return value
    now_s = time.time()
    if any(abs(value - now_s * unit) < _YEAR_S * unit for unit in (1, 1e3, 1e6, 1e9) if abs(value) < 1e30):
        return "(time)"
    return value if (blanked := ids.blanked(str(value), own)) == str(value) else blanked
