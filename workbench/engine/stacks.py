"""Naming the line of the user's code that raised, waits or blocks."""

import asyncio
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parents[1])
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """The innermost frame that is neither ours nor Python's, preferring one outside installed libraries."""
    own, library = None, None
    for frame, line in frames:
        path = frame.f_code.co_filename
        place = f"{frame.f_code.co_name}() at {Path(path).name}:{line}"
        if path.startswith((_PACKAGE, "<frozen")):
            continue
        if "site-packages" in path:
            library = place
        elif not path.startswith(_STANDARD_LIBRARY):
            own = place
    return own or library


def _awaiting(awaitable: Any) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(awaitable, "cr_frame", None):
        yield frame, frame.f_lineno
        awaitable = awaitable.cr_await


def where_waiting(task: asyncio.Task[Any]) -> str | None:
    return _innermost(_awaiting(task.get_coro()))


def where_running(frame: FrameType | None) -> str | None:
    return _innermost(reversed(list(traceback.walk_stack(frame)))) if frame else None


def describe(error: BaseException) -> str:
    place = _innermost(traceback.walk_tb(error.__traceback__))
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"{text:.500}" + (f", in {place}" if place else "")
