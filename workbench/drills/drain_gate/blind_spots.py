"""How messages could pass through a watched queue while its depth stays 0 and no counter moves.

Only AMQP 0-9-1 channels count messages. So one passes unseen if it both enters and leaves by other ways.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from workbench.servers.rabbitmq.brokers.base import BrokerError
from workbench.servers.rabbitmq.declarations import read_vhost
from workbench.servers.rabbitmq.layout import Layout
from workbench.servers.rabbitmq.management import Management, NotFound, path_of
from workbench.servers.rabbitmq.queue_types import Version

# Until these versions, the protocol's plugin works through a 0-9-1 channel of its own.
_NATIVE_SINCE: dict[str, Version] = {"AMQP 1": (4, 0), "STOMP": (4, 4)}
_LOCAL_SHOVELS_SINCE = (4, 2)
# The default limit of RabbitMQ 4.
_LARGEST_MESSAGE_BYTES = 16 << 20
_UNSEEN = "so messages could pass with no counter moving"


def _is_counted(protocol: str, version: Version) -> bool:
    if re.match(r"(AMQP|Direct) 0", protocol):
        return True
    return any(name in protocol and version < since for name, since in _NATIVE_SINCE.items())


def _silent_exit(queue: Mapping[str, Any]) -> str | None:
    """What lets a message leave this queue at once, with no consumer."""
    arguments, policy = queue.get("arguments") or {}, queue.get("effective_policy_definition") or {}

    def limits(key: str) -> list[int]:
        return [value for value in (arguments.get(f"x-{key}"), policy.get(key)) if isinstance(value, int)]

    if limits("message-ttl"):
        return "a message TTL"
    if 0 in limits("max-length"):
        return "a length limit of 0"
    if queue.get("type") != "stream" and any(n < _LARGEST_MESSAGE_BYTES for n in limits("max-length-bytes")):
        return "a byte limit that one message can exceed"
    return None


class BlindSpots:
    def __init__(self, api: Management, vhost: str) -> None:
        self._api, self._vhost = api, vhost

    def uncounted_clients(self) -> dict[str, str]:
        """For each protocol that moves no counter, one connection that uses it now."""
        path = path_of("vhosts", self._vhost, "connections") + "?columns=name,protocol,user"
        return {
            found["protocol"]: f"{found['name']}, user {found.get('user')}"
            for found in self._api.request("GET", path)
            # One that is closing has lost its details.
            if "protocol" in found and not _is_counted(found["protocol"], self._version)
        }

    def doubts(self, queues: list[dict[str, Any]], clients: Mapping[str, str]) -> dict[str, str]:
        """The first cause for each queue that has one."""
        watched = {queue["name"]: queue for queue in queues}
        doubts: dict[str, str] = {}
        try:
            for names, cause in self._causes(watched, clients):
                for name in names & (watched.keys() - doubts.keys()):
                    doubts[name] = f"{name} {cause}"
        except BrokerError as error:
            return {name: f"what can reach {name} could not be read: {error}" for name in watched} | doubts
        return doubts

    @cached_property
    def _version(self) -> Version:
        return self._api.version()

    @cached_property
    def _layout(self) -> Layout:
        return Layout(read_vhost(self._api, self._vhost), self._vhost, self._version)

    def _causes(
        self, watched: Mapping[str, Any], clients: Mapping[str, str]
    ) -> Iterator[tuple[set[str], str]]:
        for protocol, client in clients.items():
            cause = f"can be reached over {protocol} ({client}), which the broker does not count"
            yield self._reached_over(protocol, watched), f"{cause}, {_UNSEEN}; close that connection"
        if not self._api.sees_other_users():
            cause = f"may have clients on protocols that the broker does not count, which {self._api.login.user!r}"
            yield set(watched), f"{cause} may not list; give that login the tag monitoring"
            return
        cause = "has a consumer with no AMQP 0-9-1 channel, such as a local shovel"
        yield self._consumed_uncounted(), f"{cause}, {_UNSEEN}; stop that consumer"
        if exits := {name: way for name, queue in watched.items() if (way := _silent_exit(queue))}:
            for names, entry, remedy in self._uncounted_entries(watched):
                for name in names & exits.keys():
                    yield {name}, f"has {exits[name]} and {entry}, {_UNSEEN}; {remedy}"

    def _reached_over(self, protocol: str, watched: Mapping[str, Any]) -> set[str]:
        """Whatever the queue's settings: these clients can consume between samples, or make a message expire."""
        if protocol == "stream":
            return {name for name, queue in watched.items() if queue.get("type") == "stream"}
        if "MQTT" in protocol:
            topics = (name for name, exchange in self._layout.exchanges.items() if exchange.type == "topic")
            return set().union(*map(self._layout.queues_reached, topics))
        return set(watched)

    def _consumed_uncounted(self) -> set[str]:
        path = path_of("consumers", self._vhost) + "?columns=queue.name,channel_details"
        return {
            consumer["queue"]["name"]
            for consumer in self._api.request("GET", path)
            if not (consumer.get("channel_details") or {}).get("number")
        }

    def _uncounted_entries(self, watched: Mapping[str, Any]) -> Iterator[tuple[set[str], str, str]]:
        """The queues that the broker itself puts messages in, how, and the remedy."""
        layout = self._layout
        # What a watched queue passes on was counted as it entered that one, or is doubted there.
        for name, source in layout.queues.items():
            for policy in () if name in watched else layout.policies_in_force(source):
                remedy = f"watch {name} too, or end that route"
                yield layout.dead_letter_queues(source, policy), f"{name} can dead-letter into it", remedy
        for name, exchange in layout.exchanges.items():
            if name.startswith("amq.rabbitmq.") or exchange.type == "x-delayed-message":
                yield layout.queues_reached(name), f"the broker can feed it from {name}", "unbind it"
        if self._version >= _LOCAL_SHOVELS_SINCE:
            yield from self._local_shovels()

    def _local_shovels(self) -> Iterator[tuple[set[str], str, str]]:
        """Of every virtual host, since a shovel may publish to another."""
        layout = self._layout
        try:
            shovels = self._api.request("GET", "shovels")
        except NotFound:
            nodes = self._api.request("GET", "nodes?columns=enabled_plugins")
            if any("rabbitmq_shovel" in node.get("enabled_plugins", ()) for node in nodes):
                yield set(layout.queues), "a local shovel may feed it", "enable rabbitmq_shovel_management"
            return
        for shovel in shovels:
            if shovel.get("dest_protocol") == "local":
                exchange = shovel.get("dest_exchange") or ""
                key = shovel.get("dest_queue") or shovel.get("dest_exchange_key") or None
                yield layout.queues_reached(exchange, key), f"the shovel {shovel['name']} feeds it", "stop it"
