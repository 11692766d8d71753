"""Ports that are built into applications, and so are shared by every service and every run that names them."""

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


class Claim(NamedTuple):
    # The processes whose connections it takes, with their descendants.
    pids: Callable[[], list[int]]
    # Called on the port's own thread.
    take: Callable[[socket.socket], None]


class FixedPort:
    """Listens on loopback, and hands each connection to the claim whose process made it."""

    def __init__(self, port: int, key: str) -> None:
        """With 0, it takes a free port. Raises InputError, naming the key."""
        try:
            self._sockets = [socket.create_server((LOOPBACK, port), backlog=512)]
        except OSError as error:
            raise InputError(
                f"{key}: cannot listen on port {port} ({os.strerror(error.errno or 0)});"
                " stop what is using it, or give the application its address through `env`"
            ) from None
        self.port: int = self._sockets[0].getsockname()[1]
        # Many clients try that address of `localhost` first.
        with suppress(OSError):
            self._sockets.append(
                socket.create_server(("::1", self.port), family=socket.AF_INET6, backlog=512)
            )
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

    def _serve(self) -> None:
        with selectors.DefaultSelector() as selector:
            for own in (*self._sockets, self._woken):
                selector.register(own, selectors.EVENT_READ, own)
            while self._woken not in (ready := [key.data for key, _ in selector.select()]):
                for listener in ready:
                    with suppress(OSError):
                        connection, (_, from_port, *_) = listener.accept()
                        claim = self._claim_of(from_port)
                        claim.take(connection) if claim else connection.close()

    def _claim_of(self, from_port: int) -> Claim | None:
        """Any login gets in here, so a process that the workbench did not start is hung up on."""
        claims = {pid: claim for claim in list(self._claims) for pid in claim.pids()}
        with suppress(psutil.Error):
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
