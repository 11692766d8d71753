import asyncio
import contextlib
import threading
import time

import pytest
from support import EXAMPLES, column, small_run, stage

import workbench as wb
from workbench import reference
from workbench.engine.virtual import VirtualClock


def test_virtual_timers_that_are_due_together_fire_in_the_order_they_were_set():
    clock, order = VirtualClock(), []

    async def main():
        for index in range(50):
            clock.loop.call_later(0.3, order.append, index)
        await asyncio.sleep(0.1)
        await asyncio.sleep(0.2)

    clock.run(main())
    assert (order, clock.now_ms) == (list(range(50)), 300)


def test_an_adapter_can_use_ordinary_asyncio_on_the_virtual_clock():
    class Queued(reference.Transport):
        async def start(self):
            await asyncio.sleep(7)
            self.queue, self.lock = asyncio.Queue(), asyncio.Lock()
            self.worker = asyncio.create_task(self.deliver())

        async def deliver(self):
            while True:
                with contextlib.suppress(TimeoutError):
                    event = await asyncio.wait_for(self.queue.get(), 0.05)
                    async with self.lock, asyncio.TaskGroup() as group:
                        group.create_task(asyncio.sleep(self._context.random.uniform(0, 0.01)))
                    self._emit(wb.Event.from_json(event.to_json()))
                    self.queue.task_done()

        async def send(self, event):
            async with asyncio.timeout(1):
                await self.queue.put(event)

        async def stop(self):
            await self.queue.join()

    first, second = small_run(adapter=Queued), small_run(adapter=Queued)
    assert (first.verdict, first.digest) == ("pass", second.digest)
    assert column(first, "from attempts select min(at_ms)") < [2_000]


async def swallowing_retry():
    while True:
        with contextlib.suppress(Exception):
            await asyncio.start_server(print, "127.0.0.1", 0)
        await asyncio.sleep(1)


async def spinning():
    while True:
        await asyncio.sleep(0)


async def waiting_for_ever():
    await asyncio.Future()


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (lambda: asyncio.start_server(print, "127.0.0.1", 0), "create_server() needs real I/O"),
        (lambda: asyncio.to_thread(int), "run_in_executor() needs real I/O or threads"),
        (swallowing_retry, "add --time-scale"),
        (spinning, "time cannot move (spinning() at test_clocks.py"),
        (waiting_for_ever, "did not start within 5m; it was waiting in waiting_for_ever() at test_clocks.py"),
    ],
)
def test_what_the_virtual_clock_cannot_do_is_named(start, cause):
    class Needy(reference.Transport):
        async def start(self):
            await start()

    run = small_run(adapter=Needy)
    assert run.verdict == "invalid_run"
    assert cause in run.reasons[0]


def test_a_send_that_never_finishes_is_named():
    class Stalled(reference.Transport):
        async def send(self, event):
            await (waiting_for_ever() if event.sequence == 5 else super().send(event))

    run = small_run(adapter=Stalled)
    assert (run.verdict, run.counts["unresolved"]) == ("fail_contract", 3)
    assert (
        "ingress_stopping did not finish within 10m; it was waiting in waiting_for_ever()" in run.reasons[-1]
    )


def test_a_stage_that_blocks_is_named_and_its_evidence_is_kept():
    release = threading.Event()

    def dedupe(context, emit):
        def blocking_push(event):
            release.wait() if event.sequence == 50 else emit(event)

        return stage(blocking_push)

    try:
        run = small_run(pipeline={"dedupe": dedupe}, stall_after="1s")
    finally:
        release.set()
    assert run.verdict == "invalid_run"
    assert run.reasons[0].startswith("blocking_push() at test_clocks.py")
    assert run.counts["copies_arrived"] > 50


def test_a_scale_that_cannot_be_kept_stretches_and_never_thins_the_load():
    virtual = small_run("monitor-all-outages")
    scaled = small_run("monitor-all-outages", time_scale=1e6, pipeline={"dedupe": slow_dedupe(0.3)})
    assert scaled.verdict == "pass"
    sent = "select event_id, at_ms from attempts order by attempt"
    assert scaled.sql(sent).fetchall() == virtual.sql(sent).fetchall()
    assert scaled.summary.stretch > 1.5
    assert "stretched to" in str(scaled)


def slow_dedupe(pause_s):
    def dedupe(context, emit):
        def slow(event):
            if event.id == "edge-a-000000000002":
                time.sleep(pause_s)  # The slowness under test.
            emit(event)

        return reference.dedupe(context, slow)

    return dedupe


def test_real_time_that_cannot_be_kept_proves_nothing():
    options = {"duration": "1s", "events_per_second": 200, "profile": "transport-sanity-mesh"}
    run = small_run(time_scale=1, pipeline={"dedupe": slow_dedupe(1.2)}, **options)
    assert run.verdict == "invalid_run"
    assert "real time could not be kept" in run.reasons[0]


def test_a_real_socket_works_on_the_wall_clock():
    run = small_run("monitor-order-outage", adapter=EXAMPLES / "tcp_adapter.py", time_scale=300)
    assert (run.verdict, run.counts["delivered"]) == ("pass", run.counts["generated"])
    assert run.summary.wall_seconds >= 600 / 300


def test_a_callback_after_stop_is_caught_on_the_wall_clock():
    class Lingering(reference.Transport):
        async def stop(self):
            asyncio.get_running_loop().call_later(0.005, self._context.report_error, "late")

    assert small_run(adapter=Lingering, time_scale=3_000).checks["stop_barrier"].violations == 1


def test_a_run_works_inside_a_running_loop():
    async def cell():
        return small_run().verdict

    assert asyncio.run(cell()) == "pass"


def test_a_monitor_that_spins_on_a_closed_stage_is_named():
    give_up = threading.Event()

    def monitor(context, to_dedupe, to_order):
        def busy_retry(event):
            while not give_up.is_set():
                with contextlib.suppress(wb.StageUnavailable):
                    return to_dedupe(event)
            raise SystemExit

        return stage(busy_retry)

    try:
        run = small_run("monitor-order-outage", pipeline={"monitor": monitor}, stall_after="300ms")
    finally:
        give_up.set()
    assert run.reasons[0].startswith("busy_retry() at test_clocks.py")


def test_timers_with_no_delay_cannot_hang_the_wall_clock():
    def dedupe(context, emit):
        def tick():
            context.clock.call_later(0, tick)

        context.clock.call_later(1_000, tick)
        return reference.dedupe(context, emit)

    assert "time cannot move" in small_run(pipeline={"dedupe": dedupe}, time_scale=600).reasons[0]
