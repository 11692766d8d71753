"""Running trials side by side."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from workbench.engine.interrupts import Interrupts
from workbench.engine.supervisor import Progress
from workbench.explore.launch import Plan, launch
from workbench.infra.shared import Shared
from workbench.judge.results import Summary
from workbench.search.sweeps.code import pack_code
from workbench.search.sweeps.jobs import Job, keep, perform
from workbench.search.sweeps.workers import core_count

_MOST_AT_ONCE = 32
_MEMORY_BYTES = 2_500 << 20
# The workbench's own share of a trial.
_TRIAL_BYTES = 25 << 20
# A trial that has been under way for this long is mostly waiting, and leaves the processor to others.
_BUSY_S = 0.3
_LOOK_EVERY_S, _IDLE_SHARE = 0.2, 0.3


class _OwnServers(Shared):
    """Servers of its own, for faults that strike the whole of one. A built-in port can only be had once."""

    def __init__(self, common: Shared) -> None:
        super().__init__()
        self._common = common

    def get(self, key: object, make: Callable[[], AbstractContextManager[Any]]) -> Any:
        is_common = key == "reaper" or (isinstance(key, tuple) and key[0] == "port")
        return self._common.get(key, make) if is_common else super().get(key, make)


class Lanes:
    """One lane for trials that share servers, and one in which the others take turns on servers of their own.

    A trial starts only while there is a core for it. Too many starting at once would miss their heartbeats, which would
    be a fault that nobody asked for.
    """

    def __init__(
        self, shared: Shared, folder: Path, interrupts: Interrupts, executor: Executor | None
    ) -> None:
        self._shared, self._folder, self._interrupts, self._executor = shared, folder, interrupts, executor
        self._own_servers: _OwnServers | None = None
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE + 2, "workbench-trial")
        self._lock = threading.Lock()
        # By trial, until when it counts as busy.
        self._busy: dict[object, float] = {}
        self._running = {False: 0, True: 0}
        self._looked_s = monotonic()
        self.width = 2

    def close(self) -> None:
        """Waits for the trials that are under way. If an error has ended the search, they are interrupted."""
        if any(self._running.values()):
            self._interrupts.request("an error in the search")
        self._threads.shutdown(cancel_futures=True)
        if self._own_servers:
            self._own_servers.close()

    def size_for(self, memory_bytes: int) -> None:
        """Lets trials run side by side, given what the processes of one need."""
        self.width = max(2, min(_MOST_AT_ONCE, _MEMORY_BYTES // (memory_bytes + _TRIAL_BYTES)))

    def has_room(self, needs_its_own_server: bool) -> bool:
        if self._executor:
            return True
        if self.width == 1:
            return not any(self._running.values())
        if needs_its_own_server:
            return not self._running[True]
        busy = sum(until_s > monotonic() for until_s in list(self._busy.values()))
        # One that is slow to start may only be waiting, as for a slow canary.
        is_idle = self._idle_share() > _IDLE_SHARE
        return self._running[False] < self.width and (busy <= core_count() or is_idle)

    def _idle_share(self) -> float:
        """Of the machine, since this was last asked. None is claimed between two looks."""
        if monotonic() - self._looked_s < _LOOK_EVERY_S:
            return 0
        self._looked_s = monotonic()
        return 1 - psutil.cpu_percent() / 100

    def start(self, plan: Plan, needs_its_own_server: bool = False, is_here: bool = False) -> Future[Summary]:
        """With `is_here`, it is not sent to the executor."""
        if self._executor and not is_here:
            job = Job(
                plan.scenario_as_written, pack_code(plan), True, None, getattr(plan.subject, "briefing", None)
            )
            sent = self._executor.submit(perform, job)
            return self._threads.submit(
                lambda: keep(sent.result(), job.scenario, self._folder, job.scenario.name)
            )
        is_apart = needs_its_own_server and self.width > 1
        if is_apart and not self._own_servers:
            self._own_servers = _OwnServers(self._shared)
        with self._lock:
            self._running[is_apart] += 1
        self._busy[plan.subject] = float("inf")
        return self._threads.submit(self._run, plan, is_apart)

    def _run(self, plan: Plan, is_apart: bool) -> Summary:
        began_s: float | None = None

        def note(progress: Progress) -> None:
            nonlocal began_s
            if progress.phase == "judging":
                self._busy[plan.subject] = float("inf")
            elif progress.phase != "starting" and began_s is None:
                began_s = monotonic()
                self._busy[plan.subject] = began_s + _BUSY_S

        try:
            shared = self._own_servers if is_apart and self._own_servers else self._shared
            return launch(plan, shared, self._folder, None, self._interrupts, note)[1]
        finally:
            del self._busy[plan.subject]
            with self._lock:
                self._running[is_apart] -= 1
