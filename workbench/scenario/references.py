"""`${env:NAME}` in a scenario: putting such a reference in the place of each secret, and filling them in.

A bare `${NAME}` would clash with a template's `${id}`, and with the variables of a shell's script.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar, cast

from workbench.errors import InputError
from workbench.scenario.dependencies import Dependency
from workbench.scenario.model import Scenario
from workbench.scenario.outbox import PLACEHOLDER, Outbox
from workbench.scenario.service import Service
from workbench.secrets.hiding import Secrets
from workbench.secrets.names import words
from workbench.secrets.shapes import Span, merged, secrets_in_setting

_REFERENCE = re.compile(r"\$\{env:([A-Za-z_]\w*)\}")
_FILLED_IN_LATER = re.compile(rf"{_REFERENCE.pattern}|{PLACEHOLDER.pattern}|\$\{{\w+\}}|\{{[\w-]+\.\w+\}}")
_PREFIX = "WORKBENCH_SECRET_"
_FLAG = re.compile(r"--?[A-Za-z][a-z-]*(=.*)?")
# With a space or a semicolon, it is a script or a connection string.
_ASSIGNMENT = re.compile(r"(-[\w.-]+)=.*|([\w.]+)=[^\s;]*", re.DOTALL)
_SHORTEST_PIECE = 6

Part = TypeVar("Part", bound=Service | Outbox | Dependency)


class _Text(NamedTuple):
    value: str
    # The flag or the header that it is the value of.
    name: str = ""
    # There, `$$` is a dollar sign.
    is_template: bool = False


def with_references(scenario: Scenario, literals: Mapping[str, str]) -> Scenario:
    """Each secret that is written out moves to `literals`, beside those that were taken out earlier."""
    taken, moved = set(_referred_to(scenario)), dict[str, str]()
    known = Secrets(*(secret for text in _texts(scenario) for secret in _secrets_of(text)))

    def refer(text: _Text) -> str:
        kept, position = [], 0
        for start, end, name in _literal_spans(text, known):
            value = text.value[start:end].replace("$$", "$") if text.is_template else text.value[start:end]
            variable = next((key for key in moved if moved[key] == value), None)
            variable = variable or _free_name(name, taken | moved.keys())
            moved[variable] = value
            kept += [text.value[position:start], f"${{env:{variable}}}"]
            position = end
        return "".join([*kept, text.value[position:]])

    changes: dict[str, object] = {"description": known.hide(scenario.description)}
    changes |= _all_rewritten(scenario, refer)
    earlier = {name: value for name, value in literals.items() if name in taken}
    return scenario.model_copy(update=changes).with_literals(earlier | moved)


def without_secrets(command: Sequence[str], env: Mapping[str, str]) -> tuple[Service, list[str]]:
    """For a file that is yet to be written. Also returns the variables that now stand for its secrets."""
    service = Service().model_copy(update={"command": tuple(command), "env": dict(env)})
    scenario = with_references(Scenario.model_construct(service=service), {})
    return scenario.service or service, list(scenario.literals)


def variables_of(scenario: Scenario) -> list[str]:
    return list(dict.fromkeys(_referred_to(scenario)))


def filled(part: Part, scenario: Scenario) -> Part:
    """A service, outbox or dependency of the scenario, as it must be run. The result is never to be stored or shown."""
    values = _values(scenario)

    def fill(text: _Text) -> str:
        dollar = "$$" if text.is_template else "$"
        return _REFERENCE.sub(lambda found: values[found[1]].replace("$", dollar), text.value)

    return _rewritten(part, fill)


def secrets_of(scenario: Scenario) -> Secrets:
    """A variable with an innocent name holds a secret too, if it is filled in where one stands."""
    values = _values(scenario)
    secrets = Secrets(*(value for name, value in values.items() if name.startswith(_PREFIX)))
    for text in _texts(scenario):
        value = _REFERENCE.sub(lambda found: values[found[1]], text.value)
        secrets.add(*_secrets_of(text._replace(value=value)))
    return secrets


def _values(scenario: Scenario) -> dict[str, str]:
    """An empty variable counts as unset, because that is how CI hands over a secret that it withholds."""
    names = variables_of(scenario)
    values = {name: scenario.literals.get(name) or os.environ.get(name, "") for name in names}
    if unset := [name for name in names if not values[name]]:
        why = f"; a {_PREFIX} variable stands for a secret that was not stored"
        raise InputError(
            f"{scenario.name} takes values from the environment: set {', '.join(unset)}"
            + why * any(name.startswith(_PREFIX) for name in unset)
        )
    return values


def _rewritten(part: Part, rewrite: Callable[[_Text], str]) -> Part:
    def command(given: tuple[str, ...]) -> tuple[str, ...]:
        flags = (word if word.startswith("-") and "=" not in word else "" for word in ("", *given))
        return tuple(
            rewrite(_Text(word, "" if _FLAG.fullmatch(word) else flag))
            for flag, word in zip(flags, given, strict=False)
        )

    def optional(value: str | None, is_template: bool = False) -> str | None:
        return value and rewrite(_Text(value, "", is_template))

    if isinstance(part, Outbox):
        queries = {"insert": optional(part.insert), "pending": optional(part.pending)}
        return part.model_copy(update={"relay": command(part.relay), **queries})
    changes: dict[str, object] = {
        key: command(value) for key, value in part if key in ("command", "setup") and isinstance(value, tuple)
    }
    if env := getattr(part, "env", None):
        changes["env"] = {name: rewrite(_Text(value, name)) for name, value in env.items()}
    if url := getattr(part, "url", None):
        changes["url"] = optional(url)
    if replies := getattr(part, "replies", None):
        changes["replies"] = tuple(
            one.model_copy(
                update={key: _nested(getattr(one, key), "", rewrite) for key in ("body", "headers")}
            )
            for one in replies
        )
    if isinstance(part, Service):
        given = part.input
        changes["input"] = given.model_copy(
            update={
                "headers": {name: rewrite(_Text(value, name, True)) for name, value in given.headers.items()},
                "properties": {name: optional(value, True) for name, value in given.properties.items()},
                "template": optional(given.template, True),
                "url": optional(given.url, True),
                "samples": tuple(
                    one.model_copy(update={"template": optional(one.template, True)}) for one in given.samples
                ),
            }
        )
        changes["output"] = part.output.model_copy(update={"sql": optional(part.output.sql)})
    return cast(Part, part.model_copy(update=changes))


def _nested(value: object, name: str, rewrite: Callable[[_Text], str]) -> object:
    if isinstance(value, Mapping):
        return {key: _nested(inner, key, rewrite) for key, inner in value.items()}
    if isinstance(value, list):
        return [_nested(inner, name, rewrite) for inner in value]
    return rewrite(_Text(value, name)) if isinstance(value, str) else value


def _all_rewritten(scenario: Scenario, rewrite: Callable[[_Text], str]) -> dict[str, object]:
    changes: dict[str, object] = {
        key: _rewritten(part, rewrite) for key in ("service", "outbox") if (part := getattr(scenario, key))
    }
    for key in ("services", "dependencies"):
        if parts := getattr(scenario, key):
            changes[key] = {name: _rewritten(part, rewrite) for name, part in parts.items()}
    return changes


def _texts(scenario: Scenario) -> list[_Text]:
    texts = []

    def collect(text: _Text) -> str:
        texts.append(text)
        return text.value

    _all_rewritten(scenario, collect)
    return texts


def _referred_to(scenario: Scenario) -> Iterator[str]:
    return (name for text in _texts(scenario) for name in _REFERENCE.findall(text.value))


def _blanked(value: str) -> str:
    """With a letter that is in no secret over all that is filled in later, whose colons and braces would mislead."""
    return _FILLED_IN_LATER.sub(lambda found: "ʘ" * len(found[0]), value)


def _spans(text: _Text) -> Iterator[Span]:
    value = _blanked(text.value)
    yield from secrets_in_setting(text.name, value)
    if setting := _ASSIGNMENT.fullmatch(value):
        offset = value.index("=") + 1
        for start, end, name in secrets_in_setting(setting[1] or setting[2], value[offset:]):
            yield Span(offset + start, offset + end, name)


def _secrets_of(text: _Text) -> Iterator[str]:
    return (text.value[span.start : span.end] for span in _written_out(text, list(_spans(text))))


def _literal_spans(text: _Text, known: Secrets) -> list[Span]:
    return list(_written_out(text, merged([*_spans(text), *known.unmistakable_in(_blanked(text.value))])))


def _written_out(text: _Text, spans: list[Span]) -> Iterator[Span]:
    """Of a value such as `order-$id`, only a long piece can be a secret."""
    value = _blanked(text.value)
    for span in spans:
        for piece in re.compile("[^ʘ]+").finditer(value, span.start, span.end):
            if piece.span() == span[:2] or len(piece[0].strip("-_.:")) >= _SHORTEST_PIECE:
                yield Span(*piece.span(), span.name)


def _free_name(setting: str, taken: set[str]) -> str:
    name = _PREFIX + words(setting).upper().replace(" ", "_")
    return next(
        free for free in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))) if free not in taken
    )
