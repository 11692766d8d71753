"""Exchanges, queues, bindings and policies as a broker acts on them: what applies, and where a message goes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.errors import InputError
from workbench.servers.rabbitmq.declarations import Binding, Declarations, Exchange, Named, Policy, Queue
from workbench.servers.rabbitmq.queue_types import Version, foreign_policy_keys

Entry = Named | Binding | Policy


def label_of(entry: Entry) -> str:
    """Its identity on a broker, in words."""
    where = "" if entry.vhost == "/" else f" in {entry.vhost}"
    if isinstance(entry, Binding):
        arguments = f" and {json.dumps(entry.arguments, sort_keys=True)}" if entry.arguments else ""
        ends = f"{entry.destination_type} {entry.destination} to {entry.source}"
        return f"the binding of {ends} with {entry.routing_key!r}{arguments}{where}"
    return f"the {type(entry).__name__.lower()} {entry.name}{where}"


def by_label(topology: Declarations) -> dict[str, Entry]:
    return {label_of(entry): entry for entry in topology.entries() if isinstance(entry, Entry)}


def matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except re.error as error:
        raise InputError(f"the pattern {pattern!r} cannot be read: {error}") from None


def setting(entry: Named, policy: Policy | None, key: str) -> Any:
    """An argument outranks the policy, key by key."""
    argument = f"x-{key}" if isinstance(entry, Queue) else key
    return entry.arguments.get(argument, policy.definition.get(key) if policy else None)


def is_meant_for(policy: Policy, entry: Named) -> bool:
    if not isinstance(entry, Queue):
        return policy.apply_to in ("all", "exchanges")
    own = "streams" if entry.queue_type == "stream" else f"{entry.queue_type}_queues"
    return policy.apply_to in ("all", "queues", own)


def _topic_matches(pattern: Sequence[str], words: Sequence[str]) -> bool:
    reached = {0}
    for part in pattern:
        if part == "#":
            reached = set(range(min(reached), len(words) + 1)) if reached else reached
        else:
            reached = {index + 1 for index in reached if index < len(words) and part in ("*", words[index])}
    return len(words) in reached


def _routes(exchange_type: str, bound_key: str, key: str) -> bool:
    if exchange_type == "topic":
        return _topic_matches(bound_key.split("."), key.split("."))
    return exchange_type != "direct" or bound_key == key


class Layout:
    """Of one virtual host. Operator policies are left out, because none can hold a key that routes."""

    def __init__(self, topology: Declarations, vhost: str, version: Version) -> None:
        self._version = version
        entries = [entry for entry in by_label(topology).values() if entry.vhost == vhost]
        self.exchanges = {entry.name: entry for entry in entries if isinstance(entry, Exchange)}
        self.queues = {entry.name: entry for entry in entries if isinstance(entry, Queue)}
        self._policies = [entry for entry in entries if isinstance(entry, Policy)]
        self._out_of: dict[str, list[Binding]] = defaultdict(list)
        self._into: dict[str, list[Binding]] = defaultdict(list)
        for entry in entries:
            if isinstance(entry, Binding):
                self._out_of[entry.source].append(entry)
                if entry.destination_type == "queue":
                    self._into[entry.destination].append(entry)

    def policies_naming(self, entry: Named) -> list[Policy]:
        return [policy for policy in self._policies if matches(policy.pattern, entry.name)]

    def keys_it_lacks(self, entry: Named, policy: Policy) -> list[str]:
        if not isinstance(entry, Queue):
            return []
        return foreign_policy_keys(entry.queue_type, policy.definition, self._version)

    def policies_in_force(self, entry: Named) -> Sequence[Policy | None]:
        """One applies, or `None`. Of several with the highest priority, the broker may pick any."""
        fitting = [
            policy
            for policy in self.policies_naming(entry)
            if is_meant_for(policy, entry) and not self.keys_it_lacks(entry, policy)
        ]
        highest = max((policy.priority for policy in fitting), default=0)
        return [policy for policy in fitting if policy.priority == highest] or [None]

    def arriving_keys(self, queue: Queue) -> Iterator[str]:
        """Those that its bindings spell out. A wildcard, or an exchange that ignores keys, names none."""
        for binding in self._into[queue.name]:
            source = self.exchanges.get(binding.source)
            kind = source.type if source and binding.source else None
            if kind == "direct" or (kind == "topic" and not {"*", "#"} & {*binding.routing_key.split(".")}):
                yield binding.routing_key

    def queues_reached(self, exchange: str, key: str | None = None) -> set[str]:
        """With no key, by any key."""
        if not exchange:
            return set(self.queues) if key is None else self.queues.keys() & {key}
        return set(self._walk(exchange, key, set()))

    def dead_letter_queues(self, queue: Queue, policy: Policy | None) -> set[str]:
        exchange = setting(queue, policy, "dead-letter-exchange")
        key = setting(queue, policy, "dead-letter-routing-key")
        return set() if exchange is None else self.queues_reached(str(exchange), key and str(key))

    def _walk(self, name: str, key: str | None, passed: set[str]) -> Iterator[str]:
        exchange = self.exchanges.get(name)
        if not exchange or name in passed:
            return
        passed.add(name)
        for binding in self._out_of[name]:
            if key is None or _routes(exchange.type, binding.routing_key, key):
                if binding.destination_type != "queue":
                    yield from self._walk(binding.destination, key, passed)
                elif binding.destination in self.queues:
                    yield binding.destination
        for policy in self.policies_in_force(exchange):
            if alternate := setting(exchange, policy, "alternate-exchange"):
                yield from self._walk(str(alternate), key, passed)
