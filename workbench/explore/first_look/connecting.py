"""What to tell an application, so that it finds the workbench's broker and stand-ins."""

import re
import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from workbench.explore.first_look.variables import Variable
from workbench.infra.ports import LOOPBACK
from workbench.parts.placeholders import names_in
from workbench.secrets.names import words

USUAL_PORT = 5672
# For an application that takes any port. They are clear of a developer's own broker, and of ephemeral ports.
_SPARE_PORTS = range(5772, 5800)
# These patterns read a name as lower-case words with spaces between.
_OF_THE_BROKER = re.compile(
    r"(?:.* )?(?:(?:cloud)?amqp|rabbit(?:mq)?|r?mq|broker)(?: connection| conn)? (.+)"
)
_OF_ANOTHER = re.compile(r"\b(?:kafka|mqtt|redis|nats|pact|management|mgmt)\b")
_FIELDS = {
    **dict.fromkeys(("url", "uri", "dsn", "string", "connection"), "url"),
    **dict.fromkeys(("host", "hostname", "host name"), "host"),
    "port": "port",
    **dict.fromkeys(("user", "username", "user name", "login"), "user"),
    **dict.fromkeys(("pass", "password", "passwd", "pwd"), "password"),
    **dict.fromkeys(("vhost", "virtual host", "virtualhost"), "name"),
}
_DATABASE = re.compile(r"\b(?:db|database|pg|postgres|postgresql)\b")
_ADDRESS = re.compile(r"(.+) (?:url|uri|endpoint)")
_HTTP = re.compile(r"https?://[^/?#]*([\w/.-]*)")
_NEVER_CALLED = re.compile(r"amqp|rabbit|broker|proxy|public|frontend|redirect|^(?:app|base|site)$")


class Connections(NamedTuple):
    env: dict[str, str]
    listen: int | None
    dependencies: dict[str, dict[str, Any]]


def broker_field(name: str) -> str | None:
    """The part of the broker's address that a variable's name plainly asks for."""
    found = _OF_THE_BROKER.fullmatch(spoken := words(name))
    is_another = _OF_ANOTHER.search(spoken) or name.startswith("WORKBENCH_")
    return _FIELDS.get(found[1]) if found and not is_another else None


def is_a_database(name: str) -> bool:
    return bool(_DATABASE.search(words(name)))


def connections(
    folder: Path,
    wanted: Mapping[str, Variable],
    already_set: Collection[str],
    given: Mapping[str, str],
    listen: int | None,
) -> Connections:
    """What the user has given stands. The broker's variables are set even if they are set already."""
    fields = {name: field for name in wanted if name not in given and (field := broker_field(name))}
    told = {*fields.values(), *re.findall(r"\{broker\.(\w+)\}", " ".join(given.values()))}
    env = {name: f"{{broker.{field}}}" for name, field in fields.items()}
    # Only `listen` lets in a login or a virtual host that is built in.
    if not ("url" in told or "WORKBENCH_AMQP_URL" in wanted or told >= {*_FIELDS.values()} - {"url"}):
        ports = [name for name, field in fields.items() if field == "port"]
        listen = listen or (_spare_port() if ports else USUAL_PORT)
        env |= dict.fromkeys(ports, str(listen))
    for name, variable in wanted.items():
        if name not in already_set and name not in given and (address := _stand_in(name, variable.example)):
            env[name] = address
    env |= given
    return Connections(env, listen, _dependencies(folder, env))


def _stand_in(name: str, example: str) -> str | None:
    found, url = _ADDRESS.fullmatch(words(name)), _HTTP.match(example)
    if not found or _NEVER_CALLED.search(found[1]) or is_a_database(name):
        return None
    if not (url or (not example and "hook" in found[1])):
        return None
    path = url[1] if url else ""
    return f"{{{found[1].removesuffix(' base').replace(' ', '_')[:35]}_http.url}}{path}"


def _dependencies(folder: Path, env: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """One for each name in a placeholder. A misspelt `broker` is left to be refused."""
    database = {"kind": "postgres"} | ({"setup": "schema.sql"} if (folder / "schema.sql").is_file() else {})
    return {
        part: database if is_a_database(part) else {"kind": "http"}
        for name, value in env.items()
        for part in names_in(value)
        if part not in ("broker", "service") and not broker_field(name)
    }


def _spare_port() -> int:
    for port in _SPARE_PORTS:
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    return USUAL_PORT
