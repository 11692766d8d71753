"""What the proxy asks of a protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from workbench.evidence.steps import Step

Direction = Literal["to_server", "to_client"]


class ProtocolError(ValueError):
    """The bytes are of another protocol. The message says which, as in "it speaks TLS"."""


@dataclass(slots=True)
class Frame:
    """The least that is passed on, held or lost as a whole."""

    data: bytes
    steps: Sequence[Step] = ()


class Wire(Protocol):
    """Follows one connection of one protocol from the outside, and turns its bytes into steps."""

    @property
    def keepalive(self) -> bytes:
        """What tells either side that the other is still there, if anything does."""

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        """The frames that these bytes complete. It is asked before any of them is passed on."""
