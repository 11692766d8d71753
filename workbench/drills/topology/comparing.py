"""Declared topology against a broker's, as a row for each thing that was examined."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import asdict

from workbench.drills.topology.dead_letters import DeadLetters
from workbench.drills.topology.permissions import Grants
from workbench.servers.rabbitmq.declarations import Binding, Declarations, Exchange, Named, Policy, Queue
from workbench.servers.rabbitmq.equivalence import differences, objections
from workbench.servers.rabbitmq.layout import Entry, Layout, by_label, label_of, matches
from workbench.servers.rabbitmq.queue_types import Version


class Examined(NamedTuple):
    aspect: str
    thing: str
    problem: str | None


def _flat(entry: Named | Policy) -> dict[str, Any]:
    fields = asdict(entry)
    fields.pop("stated_type", None)
    arguments: dict[str, Any] = fields.pop("arguments", {})
    return arguments | fields


class Comparer:
    def __init__(
        self, declared: Declarations, found: Declarations, version: Version, names: str | None = None
    ) -> None:
        self._declared = declared.typed(found.default_types() | declared.default_types())
        self._found, self._version, self._names = found, version, names
        self._wanted, self._present = by_label(self._declared), by_label(found)

    def examine(self, grants: Grants | None = None) -> list[Examined]:
        rows = [*self._contradictions(), *self._default_types(), *self._drift(), *self._dead_letters()]
        for entry, problem in grants.examine(self._wanted.values()) if grants else ():
            rows.append(Examined("permissions", label_of(entry), problem))
        return rows

    def _contradictions(self) -> Iterator[Examined]:
        """Only the last declaration of a thing is compared with the broker, so the others must agree with it."""
        for entry in self._declared.entries():
            if isinstance(entry, Named | Policy) and (last := self._wanted[label_of(entry)]) is not entry:
                assert not isinstance(last, Binding)
                one, other = _flat(entry), _flat(last)
                if clashes := [
                    f"{key} is {one.get(key)!r} in one and {other.get(key)!r} in another"
                    for key in one | other
                    if one.get(key) != other.get(key)
                ]:
                    problem = f"has declarations that contradict each other: {'; '.join(clashes)}"
                    yield Examined("drift", label_of(entry), problem)

    def _default_types(self) -> Iterator[Examined]:
        found = {vhost.name: vhost.default_queue_type or "classic" for vhost in self._found.vhosts}
        for name, wanted in self._declared.default_types().items():
            if found.get(name, wanted) != wanted:
                problem = f"its default queue type is {wanted!r} in the declaration and {found[name]!r} on the broker"
                yield Examined("drift", f"the virtual host {name}", problem)

    def _drift(self) -> Iterator[Examined]:
        for label, wanted in self._wanted.items():
            if (found := self._present.get(label)) is None:
                yield Examined("drift", label, "is declared, and is not on the broker")
                if isinstance(wanted, Queue) and (
                    why := "; ".join(objections(asdict(wanted), self._version))
                ):
                    yield Examined("redeclare", label, why)
                continue
            changes = list(self._differences(wanted, found))
            yield Examined("drift", label, "; ".join(change for change, _ in changes) or None)
            if isinstance(wanted, Named):
                yield Examined("redeclare", label, "; ".join(c for c, refused in changes if refused) or None)
        for label, entry in self._present.items():
            if label not in self._wanted and self._should_be_declared(entry):
                yield Examined("drift", label, "is on the broker, and is not declared")

    def _differences(self, wanted: Entry, found: Entry) -> Iterator[tuple[str, bool]]:
        if isinstance(wanted, Named):
            yield from differences(
                type(wanted).__name__.lower(), asdict(wanted), asdict(found), self._version
            )
        if isinstance(wanted, Queue) and wanted.stated_type not in (None, wanted.queue_type):
            ignored = (
                f"an import ignores its type {wanted.stated_type!r}, and makes a {wanted.queue_type} queue"
            )
            yield f"{ignored}; give the type as the argument x-queue-type", False
        if isinstance(wanted, Policy):
            for key, value in asdict(wanted).items():
                if value != (other := getattr(found, key)):
                    yield f"{key} is {value!r} in the declaration and {other!r} on the broker", False

    def _should_be_declared(self, entry: Entry) -> bool:
        """The broker's own things, and those that last only as long as a client, are nobody's to declare."""
        if isinstance(entry, Binding):
            kind = Queue if entry.destination_type == "queue" else Exchange
            target = self._present.get(label_of(kind(name=entry.destination, vhost=entry.vhost)))
            return (
                bool(entry.source)
                and target is not None
                and (label_of(target) in self._wanted or self._should_be_declared(target))
            )
        if isinstance(entry, Named) and (
            not entry.name or entry.name.startswith("amq.") or entry.auto_delete
        ):
            return False
        return not getattr(entry, "exclusive", False) and matches(self._names or "", entry.name)

    def _dead_letters(self) -> Iterator[Examined]:
        # The broker as it would be once the declarations are applied.
        merged = Declarations()
        merged.extend(self._found)
        merged.extend(self._declared)
        for vhost in sorted({queue.vhost for queue in merged.queues}):
            layout = Layout(merged, vhost, self._version)
            ours = (
                queue
                for queue in layout.queues.values()
                if label_of(queue) in self._wanted or self._should_be_declared(queue)
            )
            for queue, problem in DeadLetters(layout).examine(ours):
                yield Examined("dead_letters", label_of(queue), problem)
