"""Rows as a pandas data frame. pandas is slow to import, so that waits until one is asked for."""

from collections.abc import Iterable, Mapping
from typing import Any

Frame = Any


def frame(rows: Iterable[Mapping[str, Any]], columns: Iterable[str] | None = None) -> Frame:
    import pandas

    return pandas.DataFrame(list(rows), columns=None if columns is None else list(columns))
