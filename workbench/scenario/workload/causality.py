"""Links between events, and the hybrid logical clocks that respect them."""

import numpy as np

from workbench.scenario.event import NODE_SLOTS
from workbench.scenario.model import Scenario
from workbench.scenario.workload.columns import NONE, Array, Columns

_SAME_NODE_REACH = 48
_CROSS_NODE_REACH = 256


class Causality:
    def __init__(self, scenario: Scenario) -> None:
        self._chances = scenario.profile.dependencies
        self._recent_keys = np.empty(0, np.int64)

    def link(self, columns: Columns) -> Columns:
        """Parents, dependencies and logical counters for events that are in order of creation."""
        chances, keys, chaotic = self._chances, columns["key"], columns["chaotic"]
        kind_draw, target_draw, relation_draw = columns["link_draws"].T
        cross_chance = np.where(chaotic, chances.chaotic_cross_node_chance, chances.steady_cross_node_chance)
        same_chance = np.where(chaotic, chances.chaotic_same_node_chance, chances.steady_same_node_chance)

        other = self._from_other_nodes(keys, target_draw)
        reach = np.minimum(keys // NODE_SLOTS - 1, _SAME_NODE_REACH)
        own = np.where(reach > 0, keys - (1 + (target_draw * reach).astype(np.int64)) * NODE_SLOTS, NONE)
        crosses = (kind_draw < cross_chance) & (other != NONE)
        link = np.where(crosses, other, np.where(kind_draw < cross_chance + same_chance, own, NONE))

        parent_chance = np.where(crosses, chances.cross_node_parent_chance, chances.same_node_parent_chance)
        is_parent = relation_draw < parent_chance
        return {
            "parent_key": np.where(is_parent, link, NONE),
            "dependency_key": np.where(is_parent, NONE, link),
            "logical": _logical_counters(columns["created_ms"], keys, link),
        }

    def _from_other_nodes(self, keys: Array, draw: Array) -> Array:
        """For each event, one of the last 256 events that another node created."""
        known = np.concatenate([self._recent_keys, keys])
        offset, nodes = len(self._recent_keys), known % NODE_SLOTS
        chosen = np.full(len(keys), NONE, np.int64)
        for node in np.unique(nodes[offset:]):
            rows = np.flatnonzero(nodes[offset:] == node)
            others = np.flatnonzero(nodes != node)
            first = np.searchsorted(others, rows + offset - _CROSS_NODE_REACH)
            count = np.searchsorted(others, rows + offset) - first
            picks = first + (draw[rows] * count).astype(np.int64)
            chosen[rows[count > 0]] = known[others[picks[count > 0]]]
        self._recent_keys = known[-_CROSS_NODE_REACH:]
        return chosen


def _logical_counters(created_ms: Array, keys: Array, links: Array) -> Array:
    """The nodes' clocks agree, so a counter rises only after a cause in the same millisecond."""
    logical = np.zeros(len(keys), np.int32)
    ties = np.flatnonzero(created_ms[1:] == created_ms[:-1])
    rows = np.union1d(ties, ties + 1)
    counters: dict[tuple[int, int], int] = {}
    for at_ms, key, link in zip(
        created_ms[rows].tolist(), keys[rows].tolist(), links[rows].tolist(), strict=True
    ):
        counters[at_ms, key] = 1 + max(
            counters.get((at_ms, key - NODE_SLOTS), -1), counters.get((at_ms, link), -1)
        )
    logical[rows] = list(counters.values())
    return logical
