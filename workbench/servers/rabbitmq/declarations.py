"""Topology as it is declared: in `definitions.json`, or in the manifests of RabbitMQ's Kubernetes operator."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from workbench.errors import InputError
from workbench.scenario.files import read_json, read_yaml
from workbench.servers.rabbitmq.management import Management, path_of
from workbench.servers.rabbitmq.queue_types import type_named

_MAX_BYTES = 32 << 20
_SUFFIXES = (".json", ".yaml", ".yml")
_NO_DEFAULT = {"exchanges": "type", "bindings": "destination_type"}

Fields = dict[str, Any]


class Named(msgspec.Struct, kw_only=True):
    name: str
    vhost: str = ""
    durable: bool = True
    # RabbitMQ 3 stores `undefined` for an exchange that was imported without it, and then refuses either value.
    auto_delete: bool | None = False
    arguments: dict[str, Any] = {}


class Exchange(Named):
    type: str = "direct"
    internal: bool = False


class Queue(Named):
    exclusive: bool = False
    # The `type` beside the name, in a definitions file. An export writes it, and an import ignores it.
    stated_type: str | None = None

    @property
    def queue_type(self) -> str:
        return str(self.arguments.get("x-queue-type", "classic"))

    def typed(self, default: str | None) -> "Queue":
        """As the broker would create it. One that cannot be of the virtual host's default type is classic."""
        is_lasting = self.durable and not self.auto_delete and not self.exclusive
        name = type_named(self.arguments.get("x-queue-type")) or (default if is_lasting else None)
        return replace(self, arguments=self.arguments | {"x-queue-type": name or "classic"})


class Binding(msgspec.Struct, kw_only=True):
    source: str
    destination: str
    destination_type: str = "queue"
    routing_key: str = ""
    vhost: str = ""
    arguments: dict[str, Any] = {}


class Policy(msgspec.Struct, kw_only=True):
    name: str
    pattern: str
    definition: dict[str, Any]
    vhost: str = ""
    priority: int = 0
    apply_to: str = msgspec.field(default="all", name="apply-to")


class Permission(msgspec.Struct, kw_only=True):
    user: str
    vhost: str = ""
    configure: str = ""
    write: str = ""
    read: str = ""


class Vhost(msgspec.Struct, kw_only=True):
    name: str
    default_queue_type: str | None = None


class Declarations(msgspec.Struct):
    """Only the topology. Users, and their password hashes, stay in the file."""

    vhosts: list[Vhost] = []
    exchanges: list[Exchange] = []
    queues: list[Queue] = []
    bindings: list[Binding] = []
    policies: list[Policy] = []
    permissions: list[Permission] = []

    def entries(self) -> list[Named | Binding | Policy | Permission]:
        return [*self.exchanges, *self.queues, *self.bindings, *self.policies, *self.permissions]

    def placed_in(self, vhost: str) -> "Declarations":
        """An export of one virtual host does not name it."""
        for entry in self.entries():
            entry.vhost = entry.vhost or vhost
        for own in self.vhosts:
            own.name = own.name or vhost
        return self

    def default_types(self) -> dict[str, str]:
        return {vhost.name: vhost.default_queue_type for vhost in self.vhosts if vhost.default_queue_type}

    def typed(self, default_types: Mapping[str, str]) -> "Declarations":
        return replace(self, queues=[queue.typed(default_types.get(queue.vhost)) for queue in self.queues])

    def extend(self, other: "Declarations") -> None:
        for section in self.__struct_fields__:
            getattr(self, section).extend(getattr(other, section))


def _parse(table: Mapping[str, Any], source: object, adapt: Callable[[str, Fields], Fields]) -> Declarations:
    """Each source has defaults and spellings of its own, which `adapt` resolves."""

    def tidy(section: str, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        # Erlang writes an empty table as an empty list.
        return adapt(section, {key: value for key, value in entry.items() if value not in (None, [])})

    sections = {
        name: [tidy(name, entry) for entry in found] if isinstance(found, list) else found
        for name, found in table.items()
    }
    try:
        return msgspec.convert(sections, Declarations, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from None


def _as_stored(section: str, entry: Fields) -> Fields:
    """The broker's listings give a queue's true `type`, and the operator sends a manifest's as the argument."""
    arguments = entry.get("arguments", {})
    if section == "queues" and entry.get("type") and isinstance(arguments, dict):
        return entry | {"arguments": arguments | {"x-queue-type": type_named(entry["type"])}}
    if entry.get("auto_delete") == "undefined":
        return entry | {"auto_delete": None}
    if section == "vhosts":
        return entry | {"default_queue_type": type_named(entry.get("default_queue_type"))}
    return entry


def parse_definitions(table: Mapping[str, Any], source: object) -> Declarations:
    """As the broker's import reads them."""

    def adapt(section: str, entry: Fields) -> Fields:
        if (needed := _NO_DEFAULT.get(section)) and needed not in entry:
            name = entry.get("name", entry.get("destination"))
            raise InputError(f"{source}: {name!r} in `{section}` has no `{needed}`, so an import would fail")
        if section == "queues":
            return entry | {"stated_type": type_named(entry.get("type"))}
        if section == "bindings":
            return {"routing_key": "undefined"} | entry
        if section == "vhosts":
            metadata = entry.get("metadata")
            default = metadata.get("default_queue_type") if isinstance(metadata, dict) else None
            return entry | {"default_queue_type": type_named(default)}
        return entry

    # An export of one virtual host has its metadata at the top.
    own = {"vhosts": [{"name": "", "metadata": table["metadata"]}]} if "metadata" in table else {}
    return _parse({**own, **table}, source, adapt)


def parse_answer(listings: Mapping[str, Any]) -> Declarations:
    return _parse(listings, "the broker", _as_stored)


def read_vhost(api: Management, vhost: str) -> Declarations:
    sections = {
        section: api.request("GET", path_of(section, vhost) + "?disable_stats=true")
        for section in ("exchanges", "queues", "bindings")
    }
    policies = api.request("GET", path_of("policies", vhost))
    return parse_answer(sections | {"policies": policies})


_SECTIONS = {
    "Exchange": "exchanges",
    "Queue": "queues",
    "Binding": "bindings",
    "Policy": "policies",
    "Permission": "permissions",
    "Vhost": "vhosts",
}
_RENAMED = {
    "autoDelete": "auto_delete",
    "destinationType": "destination_type",
    "routingKey": "routing_key",
    "applyTo": "apply-to",
    "defaultQueueType": "default_queue_type",
}


def _from_manifests(documents: Iterable[Any], source: Path) -> Declarations:
    table: dict[str, list[Any]] = {}
    for manifest in _manifests(documents):
        if manifest.get("apiVersion") == "rabbitmq.com/v1beta1" and (
            section := _SECTIONS.get(str(manifest.get("kind")))
        ):
            if not isinstance(spec := manifest.get("spec"), dict):
                raise InputError(f"{source}: a {manifest['kind']} has no `spec`")
            entry = {_RENAMED.get(key, key): value for key, value in spec.items()}
            if section == "permissions":
                reference, allowed = (
                    value if isinstance(value, dict) else {}
                    for value in (spec.get("userReference"), spec.get("permissions"))
                )
                entry |= {"user": spec.get("user") or reference.get("name"), **allowed}
            table.setdefault(section, []).append(entry)
    return _parse(table, source, _as_the_operator_reads)


def _as_the_operator_reads(section: str, entry: Fields) -> Fields:
    # From version 1.20, it makes a queue durable unless told otherwise. It does not do so for an exchange.
    defaults = {"vhost": "/", "durable": section == "queues", "destination_type": "exchange"}
    return _as_stored(section, defaults | entry)


def _manifests(documents: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for document in documents:
        if isinstance(document, dict):
            yield from _manifests(items) if isinstance(items := document.get("items"), list) else [document]


def read_declarations(paths: Iterable[str]) -> Declarations:
    found = Declarations()
    for given in map(Path, paths):
        before = len(found.entries())
        for path in (
            sorted(p for p in given.rglob("*") if p.suffix.lower() in _SUFFIXES)
            if given.is_dir()
            else [given]
        ):
            documents = (
                [read_json(path, _MAX_BYTES)]
                if path.suffix.lower() == ".json"
                else read_yaml(path, _MAX_BYTES)
            )
            is_export = path.suffix.lower() == ".json" and "apiVersion" not in documents[0]
            found.extend(
                parse_definitions(documents[0], path) if is_export else _from_manifests(documents, path)
            )
        if len(found.entries()) == before:
            raise InputError(
                f"{given} declares nothing; it must hold definitions, or rendered rabbitmq.com/v1beta1 manifests"
            )
    return found
