"""The body of each input: the event itself, a template, or a real message with the event's id in place of its own."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from workbench.errors import InputError
from workbench.parts.ids import Ids, json_value
from workbench.scenario.event import Event, trial_event
from workbench.scenario.files import read_text
from workbench.scenario.inputs import Sample
from workbench.scenario.service import Service

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_END_OF_A_KEY = re.compile(r'"\s*:')
_A_NUMBER = 1_234_567_890


class Kind(NamedTuple):
    sample: Sample
    template: str | None


class Samples:
    def __init__(self, service: Service) -> None:
        """Raises InputError for a sample that cannot be used."""
        self._input = given = service.input
        self.kinds = [
            Kind(
                one,
                template_of(Path(service.folder, one.file), given.id)
                if one.file
                else one.template or given.template,
            )
            for one in given.samples or [Sample()]
        ]
        self.real_texts = [kind.template for kind in self.kinds if kind.template and kind.sample.file]
        templates = [kind.template for kind in self.kinds if kind.template and not kind.sample.file]
        others = [*given.headers.values(), *given.properties.values(), given.url or ""]
        self.texts = [*templates, *others]
        for text in self.texts:
            _check(text, given.id if text in templates else None, f"{service.key}.input")
        self.has_numbers = any(
            "number" in Template(text).get_identifiers() for text in (*self.texts, *self.real_texts)
        )

    def bind(self, ids: Ids, with_addresses: Callable[[str], str]) -> None:
        self._ids, self._with_addresses = ids, with_addresses

    def kind_of(self, sequence: int) -> Kind:
        """A canary is of the first kind."""
        return self.kinds[max(sequence - 1, 0) % len(self.kinds)]

    def is_like_the_canary(self, sequence: int) -> bool:
        """Whether only its id tells it from that."""
        template, texts = self.kind_of(sequence).template, (Template(text) for text in self.texts)
        varies = any({"sequence", "amount", "operation"} & {*text.get_identifiers()} for text in texts)
        return template is not None and self.kind_of(sequence) == self.kind_of(0) and not varies

    def fill(self, template: str, event: Event) -> str:
        values = {**self._ids.spellings(event.id), "sequence": event.sequence, **event.payload}
        return Template(self._with_addresses(template)).safe_substitute(values)

    def body(self, event: Event, in_its_place: str | None = None) -> bytes:
        template = self.kind_of(event.sequence).template if in_its_place is None else in_its_place
        return event.to_json() if template is None else self.fill(template, event).encode()

    def headers(self, event: Event) -> dict[str, str]:
        headers = {name: self.fill(value, event) for name, value in self._input.headers.items()}
        if self._input.id.startswith("header:"):
            headers.setdefault(self._input.id.removeprefix("header:"), event.id)
        return headers


class _AsWritten(str):
    """A number with a fraction, which Python would round or spell in another way."""


def template_of(path: Path, id_place: str) -> str:
    """Wherever the sample repeats its id, ours takes its place too. It is a UUID or a number if the sample's is."""
    text = read_text(path).strip()
    if not text:
        raise InputError(f"{path} is empty; put one real input message in it")
    if not (id_place.startswith("json:") or path.suffix.lower() == ".json"):
        return text.replace("$", "$$")
    try:
        message = json.loads(text, parse_float=_AsWritten)
        return (
            _with_our_id(path, text, message, id_place)
            if id_place.startswith("json:")
            else text.replace("$", "$$")
        )
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}; a sample is the body of one message") from None


def _with_our_id(path: Path, text: str, message: Any, id_place: str) -> str:
    where = id_place.removeprefix("json:").removeprefix("$.")
    own = json_value(text.encode(), where)
    if type(own) not in (str, int) or own == "":
        there = ", ".join(
            f"json:{found}"
            for found, value in fields_of(message).items()
            if found and type(value) in (str, int)
        )
        raise InputError(
            f"{path} has no id at {id_place}; set the id to one of its fields: {there[:300] or 'it has none'}"
        )
    name = "uuid" if _UUID.fullmatch(str(own)) else "number" if str(own).isdecimal() else "id"
    ours = "${number}" if isinstance(own, int) else f'"${{{name}}}"'

    def written(value: Any, at: str | None) -> str:
        if isinstance(value, dict):
            members = (
                f"{written(key, None)}: {written(inner, f'{at}.{key}')}" for key, inner in value.items()
            )
            return f"{{{', '.join(members)}}}"
        if isinstance(value, list):
            return f"[{', '.join(written(inner, f'{at}.{index}') for index, inner in enumerate(value))}]"
        if isinstance(value, _AsWritten):
            return value
        # A short id, such as 1, is also a quantity.
        if at and (at[1:] == where or (value == own and len(str(own)) > 3)):
            return ours
        # Half of a surrogate pair can be written only as an escape.
        return (
            json.dumps(value, ensure_ascii=False)
            .encode(errors="backslashreplace")
            .decode()
            .replace("$", "$$")
        )

    return written(message, "")


def _check(template: str, id_place: str | None, key: str) -> None:
    """An unknown name stays as it is, since JSON has many such as `$ref`. One that is nearly ours is a slip."""
    event = trial_event("an-id")
    values = {"id": event.id, "uuid": event.id, "number": _A_NUMBER, "sequence": 1, **event.payload}
    for found in Template.pattern.finditer(template):
        name, is_a_key = found["named"] or found["braced"], _END_OF_A_KEY.match(template, found.end())
        if name and name not in values and not is_a_key:
            for meant in get_close_matches(name.lower(), values, n=1, cutoff=0.8):
                raise InputError(
                    f"{key}: unknown placeholder ${name}; did you mean ${meant}? Write $$ for a dollar sign"
                )
    if id_place and id_place.startswith("json:"):
        body, where = Template(template).safe_substitute(values).encode(), id_place.removeprefix("json:")
        with suppress(json.JSONDecodeError, RecursionError):  # It may be JSON only once its addresses are in.
            json.loads(body)
            if not any(str(one) in str(json_value(body, where)) for one in (event.id, _A_NUMBER)):
                raise InputError(
                    f"{key}: the template has no id at {id_place}; put $id, $uuid or $number there"
                )


def fields_of(value: Any, at: str = "") -> dict[str, Any]:
    """Each value that holds no other, by its path."""
    if not (isinstance(value, dict | list) and value):
        return {at: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        path: leaf
        for key, inner in members
        for path, leaf in fields_of(inner, f"{at}.{key}" if at else str(key)).items()
    }
