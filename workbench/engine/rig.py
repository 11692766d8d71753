"""What the runner shares with a subject for the length of one run."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.engine.clock import Clock
from workbench.engine.stacks import describe
from workbench.engine.virtual import VirtualClock
from workbench.engine.wall import WallClock
from workbench.errors import InputError, StageUnavailable
from workbench.evidence import layout
from workbench.evidence.recorder import Recorder
from workbench.evidence.records import Failure, FailureKind
from workbench.scenario.durations import format_duration
from workbench.scenario.model import Scenario
from workbench.scenario.references import secrets_of
from workbench.scenario.workload import Workload

_MAX_FAILURES = 16
_POLL_MS = 10


class Rig:
    """One run's clock, recorder and tasks, and why it is ending, if it is. Every subject works through it."""

    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario = scenario
        self.folder = folder
        self.clock: Clock = WallClock(scenario.time_scale) if scenario.time_scale else VirtualClock()
        self.secrets = secrets_of(scenario)
        self.recorder = Recorder(self.clock, scenario.nodes, self.secrets)
        self.windows = scenario.windows()
        self.workload = Workload(scenario, self.windows)
        self.phase = "starting"
        # Why the run is ending early, if it is. A missed deadline does not end it early.
        self.ended_by: FailureKind | None = None
        # What starting the subject showed to be wrong with the input. There was no load, so there is no run.
        self.refusal: InputError | None = None
        self.halted = asyncio.Event()
        self.hurried = asyncio.Event()
        self._failures: dict[object, BaseException | None] = {}
        self._failed_tasks: list[asyncio.Task[Any]] = []
        # The tasks of client libraries fail whenever a fault cuts them off, and that is no news.
        self.clock.loop.set_exception_handler(lambda _loop, _context: None)

    @property
    def load_time_ms(self) -> float:
        """The time, with all that came before the load counted as zero."""
        return 0 if self.phase == "starting" else self.clock.now_ms

    def host_user_code(self) -> None:
        """From now on, an error in any timer or task makes the run invalid."""
        self.clock.loop.set_exception_handler(self._on_loop_error)
        self.clock.loop.set_task_factory(self._watched_task)

    def fail(self, kind: FailureKind, message: str, error: BaseException | None = None) -> None:
        """Record a failure. Safe from any thread."""
        identity = message if error is None else id(error)
        if identity not in self._failures and len(self._failures) < _MAX_FAILURES:
            self._failures[identity] = error  # Kept, so that its id is not used again.
            trace = "".join(traceback.format_exception(error)) if error else None
            self.recorder.note(
                Failure(
                    number=len(self._failures),
                    kind=kind,
                    at_ms=self.clock.now_ms,
                    phase=self.phase,
                    message=message,
                    traceback=trace,
                )
            )
            self.log(f"{message}\n{trace}" if trace else message)
        if kind != "deadline" and not self.ended_by:
            self.ended_by = kind
            self.clock.post(self.halted.set)

    def crash(self, culprit: str, error: BaseException) -> None:
        if isinstance(error, InputError) and self.phase == "starting":
            self.refusal = error
        kind: FailureKind = "not_started" if self.phase == "starting" else "crashed"
        self.fail(kind, f"{culprit} raised {describe(error)}", error)

    def log(self, message: object) -> None:
        path = self.folder / layout.SUBJECT_LOG
        with suppress(OSError), path.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"[{format_duration(self.clock.now_ms)}] {self.secrets.hide(str(message))}\n")

    def spawn(self, work: Coroutine[Any, Any, None], culprit: str) -> asyncio.Task[bool]:
        """A task that reports what it raises. Its result is whether it returned."""

        async def guarded() -> bool:
            try:
                await work
            except (Exception, SystemExit) as error:
                self.crash(culprit, error)
                return False
            except asyncio.CancelledError as error:
                # If nobody cancelled this task, the error leaked from one that the work awaited.
                if task.cancelling():
                    raise
                self.crash(culprit, error)
                return False
            return True

        task: asyncio.Task[bool] = asyncio.Task(guarded(), loop=self.clock.loop)
        task.add_done_callback(lambda _: work.close())  # It may have been cancelled before its first turn.
        return task

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self.clock.sleep(_POLL_MS)

    def report_forgotten_errors(self) -> None:
        """Errors of the subject's tasks that nothing awaited. asyncio reports those only at collection."""
        for task in self._failed_tasks:
            # asyncio clears this flag once an exception has been retrieved, and has no public way to ask.
            if task._log_traceback and (error := task.exception()):
                self._on_loop_error(self.clock.loop, {"exception": error})
        self._failed_tasks.clear()

    def _watched_task(self, loop: asyncio.AbstractEventLoop, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coro, loop=loop, **options)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        if task._log_traceback:
            if len(self._failed_tasks) % 1_000 == 0:
                self._failed_tasks[:] = [failed for failed in self._failed_tasks if failed._log_traceback]
            self._failed_tasks.append(task)

    def _on_loop_error(self, _loop: object, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # A monitor that ignores a closed stage loses the event, and the checks will say so.
        if error is None or isinstance(error, StageUnavailable) or self.clock.loop.is_closed():
            return
        if "future" in context and not isinstance(context["future"], asyncio.Task):
            return  # A failed future that nobody waits for any more is harmless, and is reported at random.
        self.crash("a timer or task", error)
