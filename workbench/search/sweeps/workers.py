"""Where a sweep's runs are done: on processes of its own, or on a Dask cluster."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import psutil

from workbench.errors import InputError

_CONNECT_S = 30


class LocalWorkers(Executor):
    """Each process is a pool of its own, so that a death costs one run and says which."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count, "workbench-sweep")
        self._pools: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_unused: Any) -> Future[Any]:
        return self._threads.submit(self._in_my_process, work, *arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._is_closed = True
            for pool in self._pools.values():
                pool.shutdown(kill_workers=True)
        self._threads.shutdown(wait)

    def _in_my_process(self, work: Callable[..., Any], *arguments: Any) -> Any:
        # Unlike the standard library's, loky's processes do not run the user's script again.
        import loky

        me = threading.get_ident()
        try:
            with self._lock:
                if self._is_closed:
                    raise BrokenExecutor("the sweep has ended")
                if me not in self._pools:
                    self._pools[me] = loky.ProcessPoolExecutor(1, initializer=_serve, initargs=[os.getpid()])
                future = self._pools[me].submit(work, *arguments)
            return future.result()
        except BrokenExecutor:
            with self._lock:
                self._pools.pop(me, None)
            raise WorkerDied from None


class WorkerDied(Exception):
    def __str__(self) -> str:
        return "its worker died"


def _serve(parent: int) -> None:
    import loky.process_executor

    from workbench.evidence import database

    # The other cores have workers of their own.
    database.SETTINGS["threads"] = 1
    # loky would take the memory that a large run leaves allocated for a leak, and warn.
    loky.process_executor._USE_PSUTIL = False
    # The sweep decides what Ctrl-C means, and its result has standard output to itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def end_with_the_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            threading.Event().wait(0.5)
        os._exit(1)

    threading.Thread(target=end_with_the_parent, daemon=True).start()


def core_count() -> int:
    """As limited by affinity and by a container's quota."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def dask_workers(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install fault-workbench with its `dask` extra") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError:
            raise InputError(f"the Dask scheduler got no worker in {_CONNECT_S} s") from None
        yield client.get_executor(pure=False)
