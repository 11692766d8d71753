"""Declared topology against a broker's, as a row for each thing that was examined."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from workbench.errors import InputError
from workbench.infra.equivalence import differences
from workbench.subjects.inspection.declarations import (
    Binding,
    Declarations,
    Exchange,
    Named,
    Permission,
    Policy,
    Queue,
)


class Examined(NamedTuple):
    aspect: str
    thing: str
    problem: str | None


class Grants(NamedTuple):
    """What a user may do. Of two permissions for one virtual host, the later counts."""

    user: str
    permissions: Sequence[Permission]
    user_exists: bool = True


def _label(entry: Named | Binding | Policy) -> str:
    where = "" if entry.vhost == "/" else f" in {entry.vhost}"
    if isinstance(entry, Binding):
        arguments = f" and {json.dumps(entry.arguments, sort_keys=True)}" if entry.arguments else ""
        ends = f"{entry.destination_type} {entry.destination} to {entry.source}"
        return f"the binding of {ends} with {entry.routing_key!r}{arguments}{where}"
    return f"the {type(entry).__name__.lower()} {entry.name}{where}"


def _by_label(topology: Declarations) -> dict[str, Any]:
    return {_label(entry): entry for entry in topology.entries() if not isinstance(entry, Permission)}


def _search(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except re.error as error:
        raise InputError(f"the pattern {pattern!r} cannot be read: {error}") from None


def _topic_matches(pattern: Sequence[str], words: Sequence[str]) -> bool:
    reached = {0}
    for part in pattern:
        if part == "#":
            reached = set(range(min(reached), len(words) + 1)) if reached else reached
        else:
            reached = {index + 1 for index in reached if index < len(words) and part in ("*", words[index])}
    return len(words) in reached


class Comparer:
    def __init__(self, declared: Declarations, found: Declarations, names: str | None = None) -> None:
        self._declared, self._names = declared, names
        self._default_types = {
            v.name: v.default_queue_type
            for v in (*declared.vhosts, *found.vhosts)
            if v.default_queue_type not in (None, "undefined")
        }
        self._wanted, self._present = _by_label(declared), _by_label(found)
        # The broker as it would be once the declarations are applied.
        self._merged = self._present | self._wanted
        self._bindings: dict[tuple[str, str], list[Binding]] = {}
        self._into_queues: dict[tuple[str, str], list[Binding]] = {}
        for entry in self._merged.values():
            if isinstance(entry, Binding):
                if entry.destination_type == "queue":
                    self._into_queues.setdefault((entry.vhost, entry.destination), []).append(entry)
                self._bindings.setdefault((entry.vhost, entry.source), []).append(entry)
        self._policies = [entry for entry in self._merged.values() if isinstance(entry, Policy)]

    def examine(self, grants: Grants | None = None) -> list[Examined]:
        permissions = self._permissions(grants) if grants else ()
        return [*self._contradictions(), *self._drift(), *self._dead_letters(), *permissions]

    def may_dead_letter_to(self, queue: Queue, candidates: set[str]) -> set[str]:
        """With no dead-letter key of its own, a message may carry any key."""
        exchange, key = (self._setting(queue, f"dead-letter-{part}") for part in ("exchange", "routing-key"))
        if exchange is None:
            return set()
        if not exchange:
            return candidates if key is None else candidates & {key}
        return candidates.intersection(self._queues_reached(queue.vhost, exchange, key, set()))

    def _contradictions(self) -> Iterator[Examined]:
        """Only the last declaration of a thing is compared with the broker, so the others must agree with it."""
        for entry in self._declared.entries():
            if isinstance(entry, Named | Policy) and (last := self._wanted[_label(entry)]) is not entry:
                one, other = self._flat(entry), self._flat(last)
                if clashes := [
                    f"{key} is {one.get(key)!r} in one and {other.get(key)!r} in another"
                    for key in one | other
                    if one.get(key) != other.get(key)
                ]:
                    problem = f"has declarations that contradict each other: {'; '.join(clashes)}"
                    yield Examined("drift", _label(entry), problem)

    def _flat(self, entry: Named | Policy) -> dict[str, Any]:
        fields = self._as_stored(entry) if isinstance(entry, Named) else msgspec.structs.asdict(entry)
        if isinstance(entry, Queue):
            del fields["type"]  # It is among the arguments, however it was written.
        arguments: dict[str, Any] = fields.pop("arguments", {})
        return arguments | fields

    def _drift(self) -> Iterator[Examined]:
        for label, wanted in self._wanted.items():
            found = self._present.get(label)
            changes = [] if found is None else list(self._differences(wanted, found))
            drift = (
                "is declared, and is not on the broker"
                if found is None
                else "; ".join(c for c, refused in changes if not refused)
            )
            yield Examined("drift", label, drift or None)
            if isinstance(wanted, Named) and found:
                yield Examined("redeclare", label, "; ".join(c for c, refused in changes if refused) or None)
        for label, entry in self._present.items():
            if label not in self._wanted and self._should_be_declared(entry):
                yield Examined("drift", label, "is on the broker, and is not declared")

    def _differences(self, wanted: Any, found: Any) -> Iterator[tuple[str, bool]]:
        if isinstance(wanted, Named):
            yield from differences(
                type(wanted).__name__.lower(), self._as_stored(wanted), self._as_stored(found)
            )
        elif isinstance(wanted, Policy):
            for key, value in msgspec.structs.asdict(wanted).items():
                if value != getattr(found, key):
                    yield (
                        f"{key} is {value!r} in the declaration and {getattr(found, key)!r} on the broker",
                        False,
                    )

    def _as_stored(self, entry: Named) -> dict[str, Any]:
        fields = msgspec.structs.asdict(entry)
        if isinstance(entry, Queue):
            fields["arguments"] = entry.arguments | {"x-queue-type": self._type_of(entry)}
        return fields

    def _type_of(self, queue: Queue) -> str:
        default = self._default_types.get(queue.vhost) if queue.durable and not queue.auto_delete else None
        return str(queue.type or queue.arguments.get("x-queue-type") or default or "classic")

    def _should_be_declared(self, entry: Any) -> bool:
        """The broker's own things, and those that last only as long as a client, are nobody's to declare."""
        if isinstance(entry, Binding):
            kind = Queue if entry.destination_type == "queue" else Exchange
            target = self._present.get(_label(kind(name=entry.destination, vhost=entry.vhost)))
            return (
                bool(entry.source)
                and target is not None
                and (_label(target) in self._wanted or self._should_be_declared(target))
            )
        if isinstance(entry, Named) and (
            not entry.name or entry.name.startswith("amq.") or entry.auto_delete
        ):
            return False
        return not getattr(entry, "exclusive", False) and _search(self._names or "", entry.name)

    def _dead_letters(self) -> Iterator[Examined]:
        for label, queue in self._merged.items():
            if isinstance(queue, Queue) and (label in self._wanted or self._should_be_declared(queue)):
                exchange = self._setting(queue, "dead-letter-exchange")
                if exchange is not None:
                    key = self._setting(queue, "dead-letter-routing-key")
                    # With no dead-letter key, a message keeps the one that it came with.
                    keys = [None, *self._arriving_keys(queue)] if key is None else [str(key)]
                    problems = (self._why_lost(queue.vhost, str(exchange), each) for each in keys)
                    yield Examined("dead_letters", label, next(filter(None, problems), None))

    def _arriving_keys(self, queue: Queue) -> Iterator[str]:
        """Those that its bindings spell out. A wildcard, or an exchange that ignores keys, names none."""
        for binding in self._into_queues.get((queue.vhost, queue.name), ()):
            source = self._merged.get(_label(Exchange(name=binding.source, vhost=queue.vhost)))
            kind = source.type if source and binding.source else None
            if kind == "direct" or (kind == "topic" and not {"*", "#"} & {*binding.routing_key.split(".")}):
                yield binding.routing_key

    def _setting(self, entry: Named, key: str) -> Any:
        """An argument outranks the one policy that applies."""
        kinds = (
            ("all", "queues", f"{self._type_of(entry)}_queues", f"{self._type_of(entry)}s")
            if isinstance(entry, Queue)
            else ("all", "exchanges")
        )
        applying = (
            p
            for p in self._policies
            if p.vhost == entry.vhost and p.apply_to in kinds and _search(p.pattern, entry.name)
        )
        policy = max(applying, key=lambda policy: policy.priority, default=None)
        return entry.arguments.get(
            f"x-{key}" if isinstance(entry, Queue) else key, policy.definition.get(key) if policy else None
        )

    def _why_lost(self, vhost: str, exchange: str, key: str | None) -> str | None:
        if not exchange:
            is_there = key is None or _label(Queue(name=key, vhost=vhost)) in self._merged
            return None if is_there else f"sends dead letters to the queue {key}, which does not exist"
        if _label(Exchange(name=exchange, vhost=vhost)) not in self._merged:
            return f"has the dead-letter exchange {exchange}, which does not exist"
        if not self._reaches_a_queue(vhost, exchange, None):
            return f"has the dead-letter exchange {exchange}, which has no queue"
        if key is not None and not self._reaches_a_queue(vhost, exchange, key):
            return f"has the dead-letter exchange {exchange}, where no queue is bound for the key {key!r}"
        return None

    def _reaches_a_queue(self, vhost: str, name: str, key: str | None) -> bool:
        return next(self._queues_reached(vhost, name, key, set()), None) is not None

    def _queues_reached(self, vhost: str, name: str, key: str | None, passed: set[str]) -> Iterator[str]:
        exchange = self._merged.get(_label(Exchange(name=name, vhost=vhost)))
        if not exchange or name in passed:
            return
        passed.add(name)
        for binding in self._bindings.get((vhost, name), ()):
            if key is None or _routes(exchange.type, binding.routing_key, key):
                if binding.destination_type != "queue":
                    yield from self._queues_reached(vhost, binding.destination, key, passed)
                elif _label(Queue(name=binding.destination, vhost=vhost)) in self._merged:
                    yield binding.destination
        if alternate := self._setting(exchange, "alternate-exchange"):
            yield from self._queues_reached(vhost, alternate, key, passed)

    def _permissions(self, grants: Grants) -> Iterator[Examined]:
        granted = {p.vhost: p for p in grants.permissions if p.user == grants.user}
        why = "" if grants.user_exists else ": the broker has no such user"
        for label, entry in self._wanted.items():
            if needs := _needs(entry):
                permission = granted.get(entry.vhost, Permission(user=""))
                refused = [
                    f"{right} on {name}"
                    for right, name in needs
                    if not _search(getattr(permission, right) or "^$", name)
                ]
                yield Examined(
                    "permissions",
                    label,
                    f"needs {' and '.join(refused)}, which {grants.user} lacks{why}" if refused else None,
                )


def _routes(exchange_type: str, bound_key: str, key: str) -> bool:
    if exchange_type == "topic":
        return _topic_matches(bound_key.split("."), key.split("."))
    return exchange_type != "direct" or bound_key == key


def _needs(entry: Any) -> list[tuple[str, str]]:
    """From RabbitMQ's table of access control."""
    if isinstance(entry, Binding):
        return [("write", entry.destination), ("read", entry.source)]
    if not isinstance(entry, Named):
        return []
    onward = entry.arguments.get(
        "x-dead-letter-exchange" if isinstance(entry, Queue) else "alternate-exchange"
    )
    return [
        ("configure", entry.name),
        *([] if onward is None else [("read", entry.name), ("write", onward or "amq.default")]),
    ]
