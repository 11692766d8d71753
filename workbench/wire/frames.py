"""What the proxy asks of a protocol."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from workbench.evidence.steps import Step

Direction = Literal["to_server", "to_client"]


class ProtocolError(ValueError):
    """The bytes are of another protocol. The message says which, as in "it speaks TLS"."""


@dataclass(slots=True)
class Frame:
    """The least that is passed on, held or lost as a whole."""

    data: bytes
    steps: Sequence[Step] = ()
    # As its wire read it, for the faults of that protocol.
    parsed: Any = None
    # What the workbench must do before the frame goes on.
    prelude: Callable[[], Awaitable[None]] | None = None


class Wire(Protocol):
    """Follows one connection of one protocol from the outside, and turns its bytes into steps."""

    @property
    def keepalive(self) -> bytes:
        """What tells either side that the other is still there, if anything does."""

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        """The frames that these bytes complete. It is asked before any of them is passed on."""
