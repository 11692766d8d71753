"""From the ids that subjects report to the integer keys that evidence stores."""

from typing import Any

import numpy as np

from workbench.scenario.event import parse_key
from workbench.scenario.workload.columns import Array

_CACHED_IDS = 150_000


def printable(text: object) -> str:
    """Text that can be stored, even if a subject produced lone surrogates."""
    return str(text).encode(errors="backslashreplace").decode()


class Keys(dict[Any, int]):
    """A cache of recent ids in front of a parser. Ids of a foreign shape get keys below -1."""

    def __init__(self, nodes: tuple[str, ...]) -> None:
        self._node_indexes = {node: index for index, node in enumerate(nodes)}
        self._foreign: dict[str, int] = {}
        self.new_foreign: list[tuple[int, str]] = []

    def expect(self, ids: list[str], keys: Array) -> None:
        if len(self) > _CACHED_IDS:
            self.clear()
        self.update(zip(ids, keys.tolist(), strict=True))

    def of(self, ids: list[Any]) -> Array:
        try:
            return np.fromiter(map(self.__getitem__, ids), np.int64, len(ids))
        except TypeError:  # A subject made an id that cannot be hashed.
            return self.of([str(event_id) for event_id in ids])

    def __missing__(self, event_id: object) -> int:
        text = printable(event_id)
        key = parse_key(text, self._node_indexes)
        if key is None:
            key = self._foreign.get(text)
        if key is None:
            key = self._foreign[text] = -2 - len(self._foreign)
            self.new_foreign.append((key, text))
        self[event_id] = key
        return key
