"""Where a sample's id is, and where the sample is to be sent."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from workbench.parts.ids import GENERATED_ID
from workbench.parts.samples import fields_of
from workbench.scenario.files import read_text
from workbench.secrets.names import words

_OF_A_MESSAGE = {"event", "message", "msg", "idempotency", "request", "job", "task"}
# Many messages share one of these, and the application may look it up.
_SHARED = {
    "user",
    "customer",
    "account",
    "tenant",
    "product",
    "item",
    "sku",
    "type",
    "routing",
    "api",
    "phone",
}
_SET_ASIDE = re.compile(r"\b(?:dlq|dlx|dead|retry|errors?|failed|parking|poison)\b")


class Way(NamedTuple):
    """A way into a queue that the application consumes."""

    # Empty if it has another name in each run.
    queue: str
    # Empty for the default exchange.
    exchange: str = ""
    # As it is bound, and so perhaps with wildcards.
    key: str = ""


def is_for_failures(name: str) -> bool:
    return bool(_SET_ASIDE.search(words(name)))


def guess_id(samples: Sequence[Path]) -> str:
    """Of the fields that every sample has, the one that looks most like an id."""
    first, *others = [_fields(path) for path in samples] or [{}]
    topic = set(words(samples[0].stem).split()) if samples else set()

    def rank(path: str) -> tuple[bool, int, bool, bool, bool]:
        *about, last = words(path.rpartition(".")[2]).split()
        is_named_so = last in ("id", "uuid", "guid") or "idempotency" in about
        is_its_own = not about or bool({*about} & (topic | _OF_A_MESSAGE))
        is_generated = bool(GENERATED_ID.fullmatch(str(first[path])))
        return (
            _SHARED.isdisjoint(words(path).split()),
            -path.count("."),
            is_named_so,
            is_its_own,
            is_generated,
        )

    def may_be(path: str) -> bool:
        last = "".join(words(path.rpartition(".")[2]).split()[-1:])
        has_one = all(type(one.get(path)) in (str, int) and one[path] != "" for one in (first, *others))
        is_likely = last in {"id", "uuid", "guid", "key", "ref", "reference", "number", "no", *topic}
        return has_one and bool(last) and (is_likely or bool(GENERATED_ID.fullmatch(str(first[path]))))

    best = max(filter(may_be, first), key=rank, default=None)
    return f"json:{best}" if best else "message_id"


def choose_ways(samples: Sequence[Path], ways: Sequence[Way]) -> list[Way]:
    """For each sample, the way that it has most in common with, or else the next. Wildcards are filled in."""
    chosen: list[Way] = []
    used = Counter[Way]()
    paths: Sequence[Path | None] = samples
    for path in paths or [None]:
        values = [value for value in _fields(path).values() if isinstance(value, str)] if path else []
        topic = set(words(path.stem).split()) if path else set()
        # A file names one exchange, and reaches any other queue by its name.
        open_ways = [way for way in ways if way.queue or not chosen or way.exchange == chosen[0].exchange]
        ranks = {
            way: (
                not is_for_failures(way.queue),
                bool(_key_among(way.key, values)),
                len(topic & set(words(f"{way.queue} {way.key}").split())),
                -used[way],
            )
            for way in open_ways
        }
        used[best := max(ranks, key=ranks.__getitem__)] += 1
        if chosen and best.exchange != chosen[0].exchange:
            best = Way(best.queue)
        key = _key_among(best.key, values) or re.sub(r"(?<![^.])[*#](?![^.])", "sample", best.key)
        chosen.append(best._replace(key=key))
    return chosen


def _key_among(bound: str, values: Sequence[str]) -> str | None:
    """A message often carries its routing key, as its type."""
    word = {"*": r"[\w-]+", "#": r"[\w.-]+"}
    pattern = r"\.".join(word.get(one, re.escape(one)) for one in bound.split("."))
    is_telling = bool(bound.strip("*#."))
    return next((one for one in values if is_telling and len(one) < 100 and re.fullmatch(pattern, one)), None)


def _fields(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return fields_of(json.loads(text))
    except (ValueError, RecursionError):
        return {}
