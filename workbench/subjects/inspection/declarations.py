"""Topology as it is declared: in `definitions.json`, or in the manifests of RabbitMQ's Kubernetes operator."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from workbench.errors import InputError
from workbench.infra.management import Management, path_of
from workbench.scenario.files import read_json, read_yaml

_MAX_BYTES = 32 << 20
_SUFFIXES = (".json", ".yaml", ".yml")


class Named(msgspec.Struct, kw_only=True):
    name: str
    vhost: str = ""
    durable: bool = False
    auto_delete: bool = False
    arguments: dict[str, Any] = {}


class Exchange(Named):
    type: str = "direct"
    internal: bool = False


class Queue(Named):
    type: str | None = None
    exclusive: bool = False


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
        return self

    def extend(self, other: "Declarations") -> None:
        for section in self.__struct_fields__:
            getattr(self, section).extend(getattr(other, section))


def parse_definitions(table: Mapping[str, Any], source: object) -> Declarations:
    def tidy(entry: Any) -> Any:
        # Erlang writes an empty table as an empty list.
        return (
            {key: value for key, value in entry.items() if value not in (None, [])}
            if isinstance(entry, dict)
            else entry
        )

    sections = {
        name: list(map(tidy, found)) if isinstance(found, list) else found for name, found in table.items()
    }
    try:
        return msgspec.convert(sections, Declarations, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from None


def read_vhost(api: Management, vhost: str) -> Declarations:
    sections = {
        section: api.request("GET", path_of(section, vhost) + "?disable_stats=true")
        for section in ("exchanges", "queues", "bindings")
    }
    policies = api.request("GET", path_of("policies", vhost))
    return parse_definitions(sections | {"policies": policies}, "the broker")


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
            entry = {"vhost": "/", **{_RENAMED.get(key, key): value for key, value in spec.items()}}
            if section == "permissions":
                reference, allowed = (
                    value if isinstance(value, dict) else {}
                    for value in (spec.get("userReference"), spec.get("permissions"))
                )
                entry |= {"user": spec.get("user") or reference.get("name"), **allowed}
            table.setdefault(section, []).append(entry)
    return parse_definitions(table, source)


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
