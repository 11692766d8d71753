"""What a user's stage or adapter is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Protocol

from workbench.engine.clock import Clock
from workbench.scenario.event import Event
from workbench.scenario.sizing import Settings

Emit = Callable[[Event], None]


class ReportError(Protocol):
    def __call__(self, error: object, node_id: str | None = None) -> None: ...


@dataclass(frozen=True)
class Context:
    """docs/your-code.md describes each member."""

    clock: Clock
    settings: Settings
    node_ids: tuple[str, ...]
    random: Random
    run_dir: Path
    log: Callable[[object], None]
    gauge: Callable[[str, float], None]
    report_peer_state: Callable[[str, bool], None]
    report_error: ReportError
