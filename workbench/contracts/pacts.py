"""Reading pacts of versions 3 and 4 into one form."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from workbench.contracts.limits import MAX_PACT_BYTES, MAX_PACT_DEPTH
from workbench.contracts.rules import Rules, Unusable, steps_of, vet
from workbench.errors import InputError
from workbench.scenario.files import read_json
from workbench.scenario.validation import fold

JSON = "application/json"
_STAND_IN = "/pact-events/"
# As `fold` leaves them, best first. Not any prefix: a dead-letter or reply routing key is another thing.
_KEY_NAMES = (
    "routingkey",
    "(x|amqp|rabbit|(messaging)?rabbitmq(destination)?)?routingkey",
    "(amqp)?receivedroutingkey",
    "topic",
)


@dataclass(eq=False)
class Interaction:
    description: str
    # None if the pact names none.
    routing_key: str | None = None
    # None if any body will do.
    body: bytes | None = None
    is_json: bool = True
    content_type: str | None = None
    body_rules: Rules = field(default_factory=dict)
    headers: dict[str, Any] = field(default_factory=dict)
    header_rules: Rules = field(default_factory=dict)
    patterned: list[dict[str, Any]] = field(default_factory=list)
    # Why it cannot be held against a message.
    problem: str | None = None

    @property
    def key(self) -> str:
        return self.description if self.routing_key is None else self.routing_key

    @property
    def example(self) -> Any:
        if self.body is None:
            return None
        return json.loads(self.body) if self.is_json else self.body.decode(errors="backslashreplace")


@dataclass(eq=False)
class Pact:
    path: str
    consumer: str
    provider: str
    interactions: list[Interaction]


def media_type(content_type: object) -> str:
    return str(content_type).partition(";")[0].strip().lower()


def read_pact(path: Path) -> Pact:
    document = read_json(path, MAX_PACT_BYTES)
    _require_plain_json(path, document)
    listed = [document.get(name, []) for name in ("messages", "interactions")]
    if not all(isinstance(part, list) and all(isinstance(one, dict) for one in part) for part in listed):
        raise InputError(f"{path}: `messages` and `interactions` must be lists of objects")
    if not any(listed):
        raise InputError(f"{path} has no interactions, so it would prove nothing")
    version = _version(document)
    if version and version.partition(".")[0] not in ("3", "4"):
        raise InputError(f"{path} is a version {version:.20} pact; write it as version 3 or 4")
    consumer, provider = (_party(path, document, role) for role in ("consumer", "provider"))
    interactions = [
        _interaction(given, is_version_4=version.startswith("4") or "type" in given)
        for part in listed
        for given in part
    ]
    return Pact(str(path), consumer, provider, interactions)


def _require_plain_json(path: Path, document: Any) -> None:
    level = [document]
    for _ in range(MAX_PACT_DEPTH):
        members = (m for value in level for m in (value.values() if isinstance(value, dict) else value))
        level = [member for member in members if isinstance(member, dict | list)]
    if level:
        raise InputError(f"{path} is over the limit of {MAX_PACT_DEPTH} levels")
    try:
        json.dumps(document, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise InputError(f"{path} is not valid JSON: it holds NaN, an infinity or half a character") from None


def _version(document: dict[str, Any]) -> str:
    about = document.get("metadata")
    for name, value in about.items() if isinstance(about, dict) else ():
        if fold(name) in ("pactspecification", "pactspecificationversion"):
            return str(value.get("version", "") if isinstance(value, dict) else value)
    return ""


def _party(path: Path, document: dict[str, Any], role: str) -> str:
    party = document.get(role)
    if not isinstance(party, dict) or not isinstance(name := party.get("name"), str):
        raise InputError(f"{path} is not a pact: it has no `{role}.name`")
    return name


def _interaction(given: dict[str, Any], is_version_4: bool) -> Interaction:
    interaction = Interaction(str(given.get("description") or "(no description)"))
    try:
        kind = given.get("type", "Synchronous/HTTP" if "request" in given else "Asynchronous/Messages")
        if kind == "Synchronous/HTTP":
            _read_stand_in(interaction, given, is_version_4)
        elif kind == "Asynchronous/Messages":
            _read_message(interaction, given, is_version_4)
        else:
            raise Unusable(f"its type is {kind!r:.60}, not a message that is published")
        if given.get("pluginConfiguration"):
            raise Unusable("it needs a Pact plugin")
        if interaction.body_rules and interaction.body is None:
            raise Unusable("it has rules for a body, and no example of one")
        interaction.patterned = vet(interaction.body_rules, interaction.example)
        for name, rule in interaction.header_rules.items():
            if name not in interaction.headers:
                raise Unusable(f"it has a rule for the header {name!r}, and no example of one")
            if isinstance(interaction.headers[name], dict | list):
                raise Unusable(
                    f"the engine applies no rule inside the header {name!r}, which is not one value"
                )
            try:
                interaction.patterned += vet({"$": rule}, interaction.headers[name])
            except Unusable as error:
                raise Unusable(f"in the header {name!r}, {error}") from None
    except Unusable as error:
        interaction.problem = str(error)
    return interaction


def _table(owner: dict[str, Any], *names: str) -> dict[str, Any]:
    """The entries under all of these names, which are spellings of one."""
    merged: dict[str, Any] = {}
    for name in names:
        if not isinstance(value := owner.get(name), dict | None):
            raise Unusable(f"its `{name}` is not an object")
        merged |= value or {}
    return merged


def _decoded(metadata: dict[str, Any]) -> dict[str, Any]:
    """pact-js hands the engine each value as JSON text, which can reach the file with its quotes."""
    given = {name: value for name, value in metadata.items() if name != "contentType"}
    if any(isinstance(value, str) and value.startswith('"') for value in given.values()):
        with suppress(TypeError, ValueError, RecursionError):
            decoded = {name: json.loads(value) for name, value in given.items()}
            _require_plain_json(Path("it"), decoded)
            # Without a routing key among them, the quotes may be a header's own, as an ETag's are.
            if _key_names(decoded):
                return metadata | decoded
    return metadata


def _key_names(metadata: dict[str, Any]) -> list[str]:
    folded = {name: fold(name).replace(".", "") for name in metadata}
    return [name for pattern in _KEY_NAMES for name in metadata if re.fullmatch(pattern, folded[name])]


def _read_message(interaction: Interaction, given: dict[str, Any], is_version_4: bool) -> None:
    headers = _decoded(_table(given, "metadata", "metaData"))
    if key_names := _key_names(headers):
        if not isinstance(key := headers[key_names[0]], str):
            raise Unusable(f"its `{key_names[0]}` is not text")
        interaction.routing_key = key
        # The same key under a second name is not a header that the message must have.
        key_names = [name for name in key_names if headers[name] == key]
        headers = {name: value for name, value in headers.items() if name not in key_names}
    for name in [name for name in headers if fold(name) == "contenttype"]:
        interaction.content_type = media_type(headers.pop(name))
    if strays := given.keys() & {"content", "body"}:
        raise Unusable(f"a message has its body in `contents`, not `{min(strays)}`")
    rules = _rules(given, "metadata")
    interaction.headers, interaction.body_rules = headers, _table(rules, "body", "content")
    by_name = {_header_name(path): rule for path, rule in _table(rules, "metadata").items()}
    # Messages are chosen by the example's routing key, and held to its content type, whatever their rules.
    interaction.header_rules = {
        name: rule for name, rule in by_name.items() if name not in key_names and fold(name) != "contenttype"
    }
    if "contents" in given:
        _read_body(interaction, given["contents"], is_version_4)


def _header_name(path: str) -> str:
    steps = steps_of(path) if path.startswith(("$.", "$[")) else ()
    return str(steps[0]) if len(steps) == 1 else path


def _read_stand_in(interaction: Interaction, given: dict[str, Any], is_version_4: bool) -> None:
    request, response = _table(given, "request"), _table(given, "response")
    method, path = str(request.get("method")).upper(), str(request.get("path"))
    if method != "POST" or not path.startswith(_STAND_IN) or path == _STAND_IN:
        raise Unusable(
            f"{method:.20} {path:.200} is not a message; that would be POST {_STAND_IN}<routing key>"
        )
    interaction.routing_key = unquote(path.removeprefix(_STAND_IN))
    for side in (response, request):
        if side.get("body") is not None:
            _read_body(interaction, side["body"], is_version_4)
        # A mock that is sent the event often answers `{}`, which any object would match.
        is_only_a_reply = side is response and interaction.body == b"{}" and request.get("body")
        if interaction.body and not is_only_a_reply:
            interaction.body_rules = _table(
                _rules(side, "header", "path", "query", "status"), "body", "content"
            )
            return
    raise Unusable("neither its response nor its request has a body to stand for the message")


def _rules(owner: dict[str, Any], *also_known: str) -> dict[str, Any]:
    rules = _table(owner, "matchingRules")
    if strays := [name for name in rules if rules[name] and name not in ("body", "content", *also_known)]:
        raise Unusable(f"the engine would ignore its rules under {strays[0]!r:.60}")
    return rules


def _read_body(interaction: Interaction, content: Any, is_version_4: bool) -> None:
    encoding: object = False
    if is_version_4 and content is not None:
        if not isinstance(content, dict) or "content" not in content:
            raise Unusable("a version 4 body must be an object with `content`")
        if content.get("contentType"):
            interaction.content_type = media_type(content["contentType"])
        content, encoding = content["content"], content.get("encoded")
    kind = interaction.content_type
    interaction.is_json = kind.endswith(("/json", "+json")) if kind else not isinstance(content, str)
    if (
        interaction.is_json
        and not encoding
        and isinstance(content, str)
        and content.lstrip().startswith(("{", "["))
    ):
        # As Pact reads it: the text of a document, and not one JSON string.
        with suppress(ValueError, RecursionError):
            json.loads(content)
            encoding = "json"
    if content is None or content == "":
        interaction.body, interaction.is_json = b"", False
    elif not isinstance(content, str):
        interaction.body, interaction.is_json = json.dumps(content).encode(), True
    elif not encoding:
        interaction.body = (json.dumps(content) if interaction.is_json else content).encode()
    else:
        try:
            is_text = str(encoding).lower() == "json"
            interaction.body = content.encode() if is_text else base64.b64decode(content, validate=True)
            _require_plain_json(Path("it"), [interaction.example])
        except (ValueError, RecursionError) as error:
            raise Unusable(f"its encoded body cannot be read: {error}") from None
