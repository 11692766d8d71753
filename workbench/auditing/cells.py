"""What a trigger makes of a test job: the cells of the grid, and the reasons for them."""

from typing import NamedTuple

# From strongest to weakest.
CELLS = BLOCKS, UNSURE, RUNS, LABEL, NEVER = "blocks", "cannot tell", "runs", "by label", ""


class Weakness(NamedTuple):
    cell: str
    why: str
    path: str
    line: int | None
    # The tests run at another time or on other code, which is no gap if a gate runs them too.
    misses_the_change: bool = False


def cell_of(weaknesses: list[Weakness]) -> str:
    return max((weakness.cell for weakness in weaknesses), key=CELLS.index, default=BLOCKS)
