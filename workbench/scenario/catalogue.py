"""The built-in scenarios and suites."""

from typing import Any, NamedTuple

from workbench.scenario.profile import built_in_profiles
from workbench.scenario.validation import choose


class BuiltIn(NamedTuple):
    table: dict[str, Any]
    aliases: tuple[str, ...]
    # What the reference pipeline gets. The tests hold it to that; no run ever reads it.
    expected_verdict: str


_FAULTS: dict[str, list[dict[str, Any]]] = {
    "transport": [{"kind": "transport_outage"}],
    "dedupe": [{"kind": "dedupe_outage"}],
    "order": [{"kind": "order_outage"}],
    "replay": [{"kind": "replay_failure"}],
    "nodes": [{"kind": "jitter", "node": "edge-a"}, {"kind": "dark", "node": "edge-b"}],
}


def _built_in(name: str, parts: str, aliases: tuple[str, ...], **table: Any) -> tuple[str, BuiltIn]:
    faults = [fault for part in parts.split() for fault in _FAULTS[part]]
    bypasses = "dedupe" in parts and "order" not in parts
    table |= {"name": name, "faults": faults, "monitor": {"enabled": True}}
    return name, BuiltIn(table, aliases, "pass_with_expected_degradation" if bypasses else "pass")


def _monitor(suffix: str, parts: str, description: str, *aliases: str) -> tuple[str, BuiltIn]:
    name = f"monitor-{suffix}"
    profile = name if name in built_in_profiles() else "balanced-default"
    return _built_in(name, parts, aliases, description=description, profile=profile)


def _qualification(name: str, parts: str, **table: Any) -> tuple[str, BuiltIn]:
    return _built_in(
        name,
        parts,
        (name[:3],),
        description=f"Eight nodes for eight hours. Faults: {', '.join(parts.split()) or 'none'}.",
        duration="8h",
        nodes=[f"edge-{letter}" for letter in "abcdefgh"],
        profile="typical-real-world-mesh",
        **table,
    )


_LEDGER = {"window": "900s", "ledger_capacity": 2_000_000}

MONITOR_SCENARIOS = dict(
    [
        _monitor("healthy-rolling-4h", "", "No faults: nothing may be bypassed, buffered or replayed."),
        _monitor("transport-outage-burst", "transport", "The first node is disconnected, then returns."),
        _monitor(
            "dedupe-outage", "dedupe", "Dedupe is down, so traffic bypasses it.", "monitor-dedupe-bypass"
        ),
        _monitor(
            "order-outage",
            "order",
            "Ordering is down, so traffic is buffered and then replayed through dedupe.",
            "monitor-recovery-through-dedupe",
        ),
        _monitor("dual-outage", "dedupe order", "Dedupe and ordering are down together."),
        _monitor("transport-dedupe-outage", "transport dedupe", "A node and dedupe are down together."),
        _monitor("transport-order-outage", "transport order", "A node and ordering are down together."),
        _monitor(
            "transport-dedupe-order-outage",
            "transport dedupe order",
            "A node, dedupe and ordering are down together.",
            "monitor-all-outages",
        ),
        _monitor("replay-retry-backoff", "order replay", "After an order outage, the first replay fails."),
    ]
)

QUALIFICATION = dict(
    [
        _qualification("T01-baseline", "", steady_ratio=1),
        _qualification("T02-nodes", "nodes"),
        _qualification("T03-transport", "transport"),
        _qualification("T04-dedupe", "dedupe"),
        _qualification("T05-order", "order"),
        _qualification("T06-nodes-transport", "nodes transport"),
        _qualification("T07-nodes-dedupe", "nodes dedupe"),
        _qualification("T08-nodes-order", "nodes order", dedupe=_LEDGER),
        _qualification("T09-transport-dedupe", "transport dedupe"),
        _qualification("T10-transport-order", "transport order", dedupe=_LEDGER),
        _qualification("T11-dedupe-order", "dedupe order"),
        _qualification("T12-all-faults", "nodes transport dedupe order", dedupe=_LEDGER),
    ]
)

SCENARIOS = {
    "default": BuiltIn({"name": "default", "description": "Only what the flags ask for."}, (), "pass"),
    **MONITOR_SCENARIOS,
    **QUALIFICATION,
}
SUITES = {"qualification": list(QUALIFICATION), "monitor": list(MONITOR_SCENARIOS)}


def built_in(name: str, among: dict[str, BuiltIn] = SCENARIOS) -> BuiltIn:
    """The scenario with this name or alias."""
    by_name = {alias: entry for own, entry in among.items() for alias in (own, *entry.aliases)}
    return by_name[choose("scenario", name, by_name)]
