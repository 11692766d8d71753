"""Ports that are built into applications, and so are shared by every service and every run that names them."""

import errno
import os
import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

from workbench.errors import InputError
from workbench.infra.ports import LOOPBACK

# A quick program can connect before its claim has heard that it has started.
_LOOKS, _LOOK_AGAIN_S = 10, 0.1


class Claim(NamedTuple):
    # The processes whose connections it takes, with their descendants.
    pids: Callable[[], list[int]]
    # Called on the port's own thread.
    take: Callable[[socket.socket], None]


class FixedPort:
    """Listens on loopback, and hands each connection to the claim whose process made it."""

    def __init__(self, port: int, key: str) -> None:
        """With 0, it takes a free port. Raises InputError, naming the key."""
        self._sockets: list[socket.socket] = []
        try:
            self._sockets.append(socket.create_server((LOOPBACK, port), backlog=512))
            self.port: int = self._sockets[0].getsockname()[1]
            self._listen_on_ipv6(must_be_free=bool(port))
        except OSError as error:
            for own in self._sockets:
                own.close()
            raise InputError(
                f"{key}: cannot listen on port {port} ({os.strerror(error.errno or 0)});"
                " stop what is using it, or give the application its address through `env`"
            ) from None
        self._claims: list[Claim] = []
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name=f"port {port}", daemon=True)
        self._thread.start()

    @contextmanager
    def claimed(self, claim: Claim) -> Iterator[None]:
        self._claims.append(claim)
        try:
            yield
        finally:
            self._claims.remove(claim)

    def close(self) -> None:
        self._wake.close()
        self._thread.join()
        for own in (*self._sockets, self._woken):
            own.close()

    def _listen_on_ipv6(self, must_be_free: bool) -> None:
        """Many clients try that address of `localhost` first, and would reach whatever else is there."""
        try:
            self._sockets.append(
                socket.create_server(("::1", self.port), family=socket.AF_INET6, backlog=512)
            )
        except OSError as error:
            if must_be_free and error.errno == errno.EADDRINUSE:
                raise

    def _serve(self) -> None:
        # With the port that each comes from, and how often its process has been looked for.
        unclaimed: list[tuple[socket.socket, int, int]] = []
        with selectors.DefaultSelector() as selector:
            for own in (*self._sockets, self._woken):
                selector.register(own, selectors.EVENT_READ, own)
            while True:
                ready = [key.data for key, _ in selector.select(_LOOK_AGAIN_S if unclaimed else None)]
                if self._woken in ready:
                    break
                for listener in ready:
                    with suppress(OSError):
                        connection, (_, from_port, *_) = listener.accept()
                        unclaimed.append((connection, from_port, 0))
                waiting, unclaimed = unclaimed, []
                for connection, from_port, looks in waiting:
                    if claim := self._claim_of(from_port):
                        claim.take(connection)
                    elif looks < _LOOKS:
                        unclaimed.append((connection, from_port, looks + 1))
                    else:
                        connection.close()
        for connection, _, _ in unclaimed:
            connection.close()

    def _claim_of(self, from_port: int) -> Claim | None:
        """Any login gets in here, so a process that the workbench did not start is hung up on."""
        claims = {pid: claim for claim in list(self._claims) for pid in claim.pids()}
        with suppress(psutil.Error, OSError):
            for pid in _connected_from(from_port, self.port, list(claims)):
                process = psutil.Process(pid)
                for one in (process, *process.parents()):
                    if one.pid in claims:
                        return claims[one.pid]
        return None


def _connected_from(from_port: int, to_port: int, roots: list[int]) -> Iterator[int]:
    def is_it(connection: Any) -> bool:
        return bool(connection.raddr) and (connection.laddr[1], connection.raddr[1]) == (from_port, to_port)

    try:
        yield from (one.pid for one in psutil.net_connections("tcp") if one.pid and is_it(one))
    except psutil.AccessDenied:  # On macOS, only root may list them all.
        for root in map(psutil.Process, roots):
            for process in (root, *root.children(recursive=True)):
                if any(map(is_it, process.net_connections("tcp"))):
                    yield process.pid
