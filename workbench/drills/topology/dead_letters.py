"""Whether what a queue dead-letters reaches another queue."""

from collections.abc import Iterable, Iterator

from workbench.servers.rabbitmq.declarations import Policy, Queue
from workbench.servers.rabbitmq.layout import Layout, is_meant_for, setting

_EXCHANGE = "dead-letter-exchange"


class DeadLetters:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._in_force = {name: layout.policies_in_force(queue) for name, queue in layout.queues.items()}
        self._used = {policy.name for policies in self._in_force.values() for policy in policies if policy}

    def examine(self, queues: Iterable[Queue]) -> Iterator[tuple[Queue, str | None]]:
        """Each queue that has a dead-letter exchange, or was meant to, and why its dead letters are lost."""
        for queue in queues:
            policies = self._in_force[queue.name]
            if all(setting(queue, policy, _EXCHANGE) is None for policy in policies):
                if problem := next(self._policies_missed(queue), None):
                    yield queue, f"has no dead-letter exchange: {problem}"
                continue
            problem = next(filter(None, (self._why_lost(queue, policy) for policy in policies)), None)
            if problem and len(policies) > 1:
                names = " and ".join(sorted(policy.name for policy in policies if policy))
                problem += f" (the policies {names} have the same priority, so the broker may pick any)"
            yield queue, problem

    def _policies_missed(self, queue: Queue) -> Iterator[str]:
        """`apply-to` and priorities are how exceptions are made, so they count only against an unused policy."""
        layout, winner = self._layout, self._in_force[queue.name][0]
        for policy in layout.policies_naming(queue):
            is_used = policy.name in self._used
            if _EXCHANGE not in policy.definition or (is_used and queue.queue_type == "stream"):
                continue
            # A broad pattern also names the dead-letter queue itself.
            target = policy.definition[_EXCHANGE] or policy.definition.get("dead-letter-routing-key")
            if target and queue.name in layout.dead_letter_queues(queue, policy):
                continue
            if not is_meant_for(policy, queue):
                if not is_used:
                    yield f"the policy {policy.name} applies only to {policy.apply_to}"
            elif winner and winner.priority > policy.priority:
                if not is_used:
                    yield f"the policy {winner.name} outranks {policy.name}, and policies do not merge"
            elif lacked := " or ".join(layout.keys_it_lacks(queue, policy)):
                yield (
                    f"the broker skips the whole policy {policy.name},"
                    f" because a {queue.queue_type} queue has no {lacked}"
                )

    def _why_lost(self, queue: Queue, policy: Policy | None) -> str | None:
        layout = self._layout
        exchange, own_key = (setting(queue, policy, key) for key in (_EXCHANGE, "dead-letter-routing-key"))
        if exchange is None:
            return "may have no dead-letter exchange"
        if exchange and str(exchange) not in layout.exchanges:
            return f"has the dead-letter exchange {exchange}, which does not exist"
        if not layout.queues_reached(str(exchange)):
            return f"has the dead-letter exchange {exchange}, which has no queue"
        # With no dead-letter key, a message keeps the one that it came with.
        for key in layout.arriving_keys(queue) if own_key is None else [str(own_key)]:
            if not layout.queues_reached(str(exchange), key):
                if not exchange:
                    return f"sends dead letters to the queue {key}, which does not exist"
                return f"has the dead-letter exchange {exchange}, where no queue is bound for the key {key!r}"
        return None
