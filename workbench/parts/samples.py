"""The body of each input: the event itself, a template, or a real message with the event's id in place of its own."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from workbench.errors import InputError
from workbench.parts.ids import Ids, json_value
from workbench.scenario.event import Event
from workbench.scenario.files import read_text
from workbench.scenario.inputs import Sample
from workbench.scenario.service import Service

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_MARK = "\ue000"  # Of private use, so no message has it.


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
        self.texts = [
            *filter(None, (kind.template for kind in self.kinds)),
            *given.headers.values(),
            *given.properties.values(),
            given.url or "",
        ]
        self.has_numbers = any("number" in Template(text).get_identifiers() for text in self.texts)

    def bind(self, ids: Ids, with_addresses: Callable[[str], str]) -> None:
        self._ids, self._with_addresses = ids, with_addresses

    def kind_of(self, sequence: int) -> Kind:
        """A canary is of the first kind."""
        return self.kinds[max(sequence - 1, 0) % len(self.kinds)]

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


def template_of(path: Path, id_place: str) -> str:
    """Wherever the sample repeats its id, ours takes its place too. It is a UUID or a number if the sample's is."""
    text = read_text(path).strip().replace("$", "$$")
    if not id_place.startswith("json:"):
        return text
    where = id_place.removeprefix("json:").removeprefix("$.")
    try:
        message = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON, so it has no id at {id_place}: {error}") from None
    own = json_value(text.encode(), where)
    if type(own) not in (str, int) or own == "":
        there = ", ".join(
            f"json:{found}" for found, value in fields_of(message).items() if type(value) in (str, int)
        )
        raise InputError(
            f"{path} has no id at {id_place}; set the id to one of its fields: {there[:300] or 'it has none'}"
        )

    def marked(value: Any, at: str) -> Any:
        if isinstance(value, dict):
            return {key: marked(inner, f"{at}.{key}") for key, inner in value.items()}
        if isinstance(value, list):
            return [marked(inner, f"{at}.{index}") for index, inner in enumerate(value)]
        # A short id, such as 1, is also a quantity.
        return _MARK if at[1:] == where or (value == own and len(str(own)) > 3) else value

    is_a_number = isinstance(own, int)
    spelling = (
        '"${uuid}"' if _UUID.fullmatch(str(own)) else '"${number}"' if str(own).isdecimal() else '"${id}"'
    )
    return json.dumps(marked(message, ""), ensure_ascii=False).replace(
        f'"{_MARK}"', "${number}" if is_a_number else spelling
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
