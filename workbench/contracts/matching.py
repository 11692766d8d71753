"""Pact's own engine, called in this process. No server starts, and no socket opens."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from workbench.contracts.pacts import JSON, Interaction, media_type
from workbench.contracts.rules import child
from workbench.contracts.traffic import Sent
from workbench.errors import InputError
from workbench.secrets.names import holds_secret
from workbench.secrets.shapes import HIDDEN, masked, secrets_in

_CONTENT_TYPE_HEADERS = ("content_type", "contentType", "content-type", "Content-Type")
_BAD_PATTERN = ("not a valid regular expression", "Parsing datetime pattern", "Could not apply")
_MISSING_KEYS = "Actual map is missing the following keys"
_NOT_TEXT = "ERROR: could not convert from bytes"
_SHOWN_CHARACTERS = 120
# Enough to see the end of a password that begins in what is shown.
_READ_FOR_SHOWING = 1_000


class Mismatch(NamedTuple):
    path: str
    text: str


class Unreadable(ValueError):
    """The engine gave no answer, which is not a match."""


@cache
def library() -> Any:
    """pact-python wraps no call that matches a message in process, so this is its C interface."""
    os.environ["PACT_DO_NOT_TRACK"] = "true"
    try:
        return import_module("pact_ffi.ffi")
    except ImportError:
        raise InputError("contracts need pact-python: pip install 'fault-workbench[contracts]'") from None


def _message(head: bytes, body: bytes | None, content_type: bytes) -> Any:
    lib = (engine := library()).lib
    message = lib.pactffi_message_new_from_json(0, head, lib.PactSpecification_V3)
    if message == engine.ffi.NULL:
        raise Unreadable("the engine cannot read its rules or headers")
    # As bytes, because the engine would take JSON inside a JSON string for the thing itself.
    if body is not None:
        lib.pactffi_message_set_contents_bin(message, body, len(body), content_type)
    return message


def _compare(expected: Any, actual: Any) -> list[dict[str, Any]]:
    """The engine frees both messages, so each can be used once."""
    lib, ffi = library().lib, library().ffi
    if (mismatches := lib.pactffi_match_message(expected, actual)) == ffi.NULL:
        raise Unreadable("the engine failed on it")
    found, cursor = [], lib.pactffi_mismatches_get_iter(mismatches)
    while (mismatch := lib.pactffi_mismatches_iter_next(cursor)) != ffi.NULL:
        text = lib.pactffi_mismatch_to_json(mismatch)
        found.append(msgspec.json.decode(ffi.string(text)))
        lib.pactffi_string_delete(text)
    lib.pactffi_mismatches_iter_delete(cursor)
    lib.pactffi_mismatches_delete(mismatches)
    return found


def why_unusable(interaction: Interaction) -> str | None:
    library()
    if interaction.problem:
        return interaction.problem
    try:
        # One at a time, because a bad pattern can hide behind OR, or in a variant.
        for matcher in interaction.patterned:
            probe = Interaction("", body=b'"?"', body_rules={"$": {"matchers": [matcher]}})
            for told in Matcher(probe).ask({}, b'"?"'):
                if any(sign in told.get("mismatch", "") for sign in _BAD_PATTERN):
                    return f"the engine cannot read the pattern in {json.dumps(matcher, ensure_ascii=False):.200}"
        Matcher(interaction).mismatches(Sent("", "", interaction.headers, interaction.body or b""))
    except Unreadable as error:
        return str(error)
    return None


class Matcher:
    def __init__(self, interaction: Interaction) -> None:
        self.interaction = interaction
        is_text = (interaction.content_type or "text/").startswith("text/")
        kind = JSON if interaction.is_json else "text/plain" if is_text else "application/octet-stream"
        self._kind = kind.encode()
        self._metadata = {"contentType": kind}
        # The engine reads a header's name as a JSON path, so a dot in it would lose its rule.
        self._names = {f"h{number}": name for number, name in enumerate(interaction.headers)}
        rules = {"body": interaction.body_rules, "metadata": self._aliased(interaction.header_rules)}
        metadata = self._aliased(interaction.headers) | self._metadata
        self._head = msgspec.json.encode({"metadata": metadata, "matchingRules": rules})

    def _aliased(self, by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {alias: by_name[name] for alias, name in self._names.items() if name in by_name}

    def ask(self, headers: Mapping[str, Any], body: bytes) -> list[dict[str, Any]]:
        """The engine's own words, uncut. Raises Unreadable."""
        head = msgspec.json.encode({"metadata": self._aliased(headers) | self._metadata})
        actual = _message(head, body, self._kind)
        return _compare(_message(self._head, self.interaction.body, self._kind), actual)

    def mismatches(self, sent: Sent) -> list[Mismatch]:
        """Raises Unreadable."""
        wanted, body = self.interaction, sent.body
        if sent.is_from_a_line and not wanted.is_json and body.startswith((b'"', b"null")):
            body = (json.loads(body) or "").encode(errors="surrogatepass")
        told = self.ask(sent.headers, body)
        found = [mismatch for one in told for mismatch in _in_words(one, sent, self._names)]
        # A message that does not say what it is, is judged by its body.
        declared = next((sent.headers[name] for name in _CONTENT_TYPE_HEADERS if name in sent.headers), None)
        if declared and wanted.content_type and media_type(declared) != wanted.content_type:
            found.append(Mismatch("content type", f"expected {wanted.content_type}, found {shown(declared)}"))
        return found


def shown(value: object, limit: int = _SHOWN_CHARACTERS) -> str:
    text = str(value)
    text = masked(text, secrets_in(text))
    return text if len(text) <= limit else f"{text[:limit]}…"


def _in_words(told: dict[str, Any], sent: Sent, names: Mapping[str, str]) -> Iterator[Mismatch]:
    reason, path = told.get("mismatch", ""), told.get("path", "$")
    expected, actual = (shown(told.get(side) or "nothing") for side in ("expected", "actual"))
    # A value is quoted apart from its key, which may be all that marks it as a secret.
    value = str(told.get("actual") or "").strip('"')
    if holds_secret(told.get("key") or path.rpartition(".")[2], value) and value[0] not in "[{":
        reason, actual = reason.replace(value, HIDDEN), shown(str(told["actual"]).replace(value, HIDDEN))
    if "key" in told:
        name = names.get(told["key"], told["key"])
        path, reason = f"header {name}", reason.partition("' - ")[2]
        if name not in sent.headers:
            yield Mismatch(path, f"expected {expected}, found no such header")
            return
    if reason.startswith("Failed to parse the actual body"):
        if "recursion limit" in reason:
            raise Unreadable("it is nested deeper than the engine's limit of 127 levels")
        yield Mismatch("$", f"expected JSON, found {shown(repr(sent.body[:_READ_FOR_SHOWING]))}")
    elif reason.startswith(_MISSING_KEYS):
        for key in reason.removeprefix(f"{_MISSING_KEYS}: ").split(", "):
            yield Mismatch(child(path, key), "expected this key, found none")
    elif (actual.startswith(("[]", '["')) and "Type mismatch" not in reason) or _NOT_TEXT in (
        expected,
        actual,
    ):
        # The engine turns each item of an array into a string, which would mislead, and cannot show bytes.
        yield Mismatch(path, shown(reason[:1].lower() + reason[1:], 300))
    elif " to be equal to " in reason and expected != actual:
        yield Mismatch(path, f"expected {expected}, found {actual}")
    else:
        text = f"expected a value like {expected}, found {actual} ({shown(reason, 300)})"
        yield Mismatch("$" if path == "/" else path, text)
