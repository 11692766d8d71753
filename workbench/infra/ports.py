"""Where private servers listen."""

import secrets
import socket
from contextlib import ExitStack, suppress

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    """Below the range that outgoing connections draw from, so that none is taken while a node is down."""
    with ExitStack() as stack:
        ports: list[int] = []
        while len(ports) < count:
            with suppress(OSError):
                stack.enter_context(socket.socket()).bind(
                    (LOOPBACK, port := 10_000 + secrets.randbelow(22_000))
                )
                ports.append(port)
        return ports
