"""Durations as people type them, held as whole milliseconds."""

import re
from datetime import timedelta
from decimal import Decimal

from workbench.errors import InputError
from workbench.scenario.limits import MAX_DURATION_MS

_SPELLINGS = {
    86_400_000: "d day days",
    3_600_000: "h hr hrs hour hours",
    60_000: "m min mins minute minutes",
    1_000: "s sec secs second seconds",
    1: "ms msec msecs millisecond milliseconds",
}
_UNIT_MS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
_TERM = r"(\d{1,15}(?:\.\d{1,9})?|\.\d{1,9})\s*([a-z]+)"
_TERMS = re.compile(rf"(?:{_TERM}\s*){{1,5}}")
_ISO = re.compile(r"p(\d+d)?t(.+)")
_CLOCK_FACE = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")


def parse_duration(value: object) -> int:
    """Milliseconds in "90s", "1h 30 min", "PT20M", "00:20:00" or a timedelta."""
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():.3f}s"
    text = str(value).strip().lower()
    if text == "0":
        return 0
    if re.fullmatch(r"\d+(\.\d+)?", text):
        raise InputError(f"the duration {text} has no unit; write {text}ms, {text}s, {text}m or {text}h")
    if iso := _ISO.fullmatch(text):
        text = (iso[1] or "") + iso[2]
    elif face := _CLOCK_FACE.fullmatch(text):
        text = "{}h{}m{}s".format(*face.groups())
    terms = re.findall(_TERM, text) if _TERMS.fullmatch(text) else []
    if not terms or any(unit not in _UNIT_MS for _, unit in terms):
        raise InputError(f"{value!r} is not a duration; write it like 500ms, 30s, 15m or 1h30m")
    total_ms = int(sum(Decimal(amount) * _UNIT_MS[unit] for amount, unit in terms))
    if total_ms > MAX_DURATION_MS:
        raise InputError(f"{value!r} is over the limit of {format_duration(MAX_DURATION_MS)}")
    return total_ms


def format_duration(duration_ms: float) -> str:
    """The shortest exact spelling, such as "6m40s" or "1.25s", which `parse_duration` reads back."""
    rest = round(duration_ms)
    if rest < 1_000:
        return f"{rest}ms" if rest else "0s"
    text = ""
    for size, unit in ((86_400_000, "d"), (3_600_000, "h"), (60_000, "m")):
        count, rest = divmod(rest, size)
        text += f"{count}{unit}" if count else ""
    return text + (f"{rest / 1_000:g}s" if rest else "")
