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
    def __init__(
        self, declared: Declarations, found: Declarations, names: str | None, user: str | None
    ) -> None:
        self._declared, self._found, self._names, self._user = declared, found, names, user
        self._default_types = {
            v.name: v.default_queue_type
            for v in (*declared.vhosts, *found.vhosts)
            if v.default_queue_type not in (None, "undefined")
        }
        self._wanted, self._present = _by_label(declared), _by_label(found)
        # The broker as it would be once the declarations are applied.
        self._merged = self._present | self._wanted
        self._bindings: dict[tuple[str, str], list[Binding]] = {}
        for entry in self._merged.values():
            if isinstance(entry, Binding):
                self._bindings.setdefault((entry.vhost, entry.source), []).append(entry)
        self._policies = [entry for entry in self._merged.values() if isinstance(entry, Policy)]

    def examine(self) -> list[Examined]:
        return [*self._drift(), *self._dead_letters(), *self._permissions()]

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
                    problem = self._why_lost(
                        queue.vhost, str(exchange), self._setting(queue, "dead-letter-routing-key")
                    )
                    yield Examined("dead_letters", label, problem)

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
        if not self._reaches_a_queue(vhost, exchange, None, set()):
            return f"has the dead-letter exchange {exchange}, which has no queue"
        if key is not None and not self._reaches_a_queue(vhost, exchange, str(key), set()):
            return f"has the dead-letter exchange {exchange}, where no queue is bound for the key {key!r}"
        return None

    def _reaches_a_queue(self, vhost: str, name: str, key: str | None, passed: set[str]) -> bool:
        exchange = self._merged.get(_label(Exchange(name=name, vhost=vhost)))
        if not exchange or name in passed:
            return False
        passed.add(name)
        for binding in self._bindings.get((vhost, name), ()):
            if key is None or _routes(exchange.type, binding.routing_key, key):
                if (
                    binding.destination_type == "queue"
                    and _label(Queue(name=binding.destination, vhost=vhost)) in self._merged
                ):
                    return True
                if binding.destination_type != "queue" and self._reaches_a_queue(
                    vhost, binding.destination, key, passed
                ):
                    return True
        alternate = self._setting(exchange, "alternate-exchange")
        return bool(alternate) and self._reaches_a_queue(vhost, alternate, key, passed)

    def _permissions(self) -> Iterator[Examined]:
        # What the broker has now decides. What is declared stands in where it has none, or will not say.
        granted = {
            p.vhost: p
            for p in (*self._declared.permissions, *self._found.permissions)
            if p.user == self._user
        }
        for label, entry in self._wanted.items() if self._user else ():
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
                    f"needs {' and '.join(refused)}, which {self._user} lacks" if refused else None,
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
