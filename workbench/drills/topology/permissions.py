"""Whether a user may make a declaration."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.servers.rabbitmq.declarations import Binding, Named, Permission, Queue
from workbench.servers.rabbitmq.layout import Entry, matches


class Grants(NamedTuple):
    """What a user may do. Of two permissions for one virtual host, the later counts."""

    user: str
    permissions: Sequence[Permission]
    user_exists: bool = True

    def examine(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, str | None]]:
        """Each declaration that needs a permission, and what the user lacks for it."""
        granted = {p.vhost: p for p in self.permissions if p.user == self.user}
        why = "" if self.user_exists else ": the broker has no such user"
        for entry in entries:
            if needs := _needs(entry):
                permission = granted.get(entry.vhost, Permission(user=""))
                refused = " and ".join(
                    f"{right} on {name}"
                    for right, name in needs
                    if not matches(getattr(permission, right) or "^$", name)
                )
                yield entry, f"needs {refused}, which {self.user} lacks{why}" if refused else None


def _needs(entry: Entry) -> list[tuple[str, str]]:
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
