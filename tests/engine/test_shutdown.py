import asyncio
import weakref
from itertools import pairwise
from types import SimpleNamespace

import pytest
from support import small_run, stage

from workbench import reference

PHASES = [
    *("running", "ingress_stopping", "ingress_stopped", "transport_stopping", "transport_stopped"),
    *("monitor_operations_draining", "monitor_recovering", "monitor_drained", "lifecycle_draining"),
    *("order_draining", "evidence_finalizing", "resources_closed"),
]


def test_phases_follow_one_another_and_record_their_pending_work():
    run = small_run(faults=[{"kind": "order_outage", "at": "2m", "for": "8m"}], max_tail_drain="0s")
    phases = run.summary.shutdown.phases
    assert (run.verdict, [phase.name for phase in phases]) == ("pass", PHASES)
    assert all(a.start_ms <= a.end_ms == b.start_ms for a, b in pairwise(phases))
    recovering = phases[PHASES.index("monitor_recovering")]
    assert recovering.end_ms - recovering.start_ms > 10_000
    assert recovering.pending_at_start > 3_000 > recovering.pending_at_end > 0 == phases[-1].pending_at_end


def test_the_first_failure_is_kept_apart_from_those_of_the_clean_up():
    class Messy(reference.Transport):
        async def send(self, event):
            try:
                await super().send(event)
            except Exception:
                return  # Must not hide what a stage raised.

        async def stop(self):
            raise OSError("while stopping")

    def dedupe(context, emit):
        return stage(lambda event: 1 / 0 if event.id == "edge-a-000000000040" else emit(event))

    run = small_run(adapter=Messy, pipeline={"dedupe": dedupe})
    shutdown = run.summary.shutdown
    assert run.verdict == "invalid_run"
    assert run.reasons[0].startswith("the dedupe stage raised ZeroDivisionError")
    assert (shutdown.first_failure["phase"], shutdown.first_failure["message"]) == ("running", run.reasons[0])
    assert [failure["phase"] for failure in shutdown.cleanup_failures] == ["transport_stopping"]
    assert [phase.name for phase in shutdown.phases] == PHASES
    assert "ZeroDivisionError" in (run.folder / "subject.log").read_text()


class Unhashable(Exception):
    __hash__ = None


async def raising():
    raise KeyError("forgotten")


@pytest.mark.parametrize("how", ["task", "timer", "exit", "send", "cancel", "unhashable"])
def test_an_error_cannot_be_lost(how):
    class Faulty(reference.Transport):
        async def start(self):
            if how == "task":
                self.task = asyncio.create_task(raising())
            elif how == "timer":
                self._context.clock.call_later(1_000, {}.pop, "forgotten")
            elif how == "unhashable":
                self._context.clock.call_later(1_000, (_ for _ in ()).throw, Unhashable())
            elif how == "exit":
                raise SystemExit(0)
            elif how == "cancel":
                raise asyncio.CancelledError

        async def send(self, event):
            await (raising() if how == "send" else super().send(event))

    run = small_run(adapter=Faulty)
    assert (run.verdict, run.summary.shutdown.phases[-1].name) == ("invalid_run", "resources_closed")
    assert run.summary.shutdown.first_failure["traceback"]


def test_an_error_that_the_adapter_handles_is_no_failure():
    class Careful(reference.Transport):
        async def start(self):
            with pytest.raises(KeyError):
                await asyncio.create_task(raising())

    assert small_run(adapter=Careful).verdict == "pass"


def test_the_stages_of_one_run_are_freed_by_the_end_of_the_next():
    stages = []

    def dedupe(context, emit):
        stages.append(weakref.ref(made := reference.dedupe(context, emit)))
        return made

    for _ in range(2):
        small_run(pipeline=SimpleNamespace(dedupe=dedupe))
    assert stages[0]() is None
