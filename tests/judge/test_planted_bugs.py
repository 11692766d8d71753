"""Each broken subject must set off exactly these checks, on exactly these events."""

import asyncio

import pytest
from support import column, culprits, fired, small_run, stage

import workbench as wb
from workbench import reference

VICTIM, OTHER = "edge-a-000000000100", "edge-b-000000000200"


def after_order(change):
    """An order stage whose output goes through `change(event)`, which returns what to emit."""

    def order(context, emit):
        return reference.order(context, lambda event: [emit(changed) for changed in change(event)])

    return {"order": order}


def failing(run, checks):
    assert (run.verdict, fired(run)) == ("fail_contract", checks)
    return run


def repeated_sends(run):
    return column(
        run, "select event_id from attempts qualify row_number() over (partition by event_id) > 1 order by 1"
    )


def test_loss():
    run = failing(small_run(pipeline=after_order(lambda e: [] if e.id == VICTIM else [e])), {"no_loss"})
    assert culprits(run, "no_loss") == run.checks["no_loss"].examples == [VICTIM]
    assert run.reasons == ["edge-a-000000000100: it entered the order stage and never left"]
    assert (run.counts["lost"], run.counts["stuck"]) == (1, 0)


def test_repeats():
    run = failing(
        small_run(pipeline=after_order(lambda e: [e] * (3 if e.id == VICTIM else 1))), {"no_repeat"}
    )
    assert culprits(run, "no_repeat") == [VICTIM, VICTIM]
    assert run.counts["duplicated"] == 1


def test_one_loss_hidden_by_one_repeat():
    copies = {VICTIM: 0, OTHER: 2}
    run = failing(
        small_run(pipeline=after_order(lambda e: [e] * copies.get(e.id, 1))), {"no_loss", "no_repeat"}
    )
    assert run.counts["copies_ordered"] == run.counts["generated"]
    assert (culprits(run, "no_loss"), culprits(run, "no_repeat")) == ([VICTIM], [OTHER])


def test_replay_that_skips_dedupe():
    def monitor(context, to_dedupe, to_order):
        kept, state = [], {"up": True}

        def health(_stage, up):
            state["up"] = up
            while up and kept:
                to_order(kept.pop(0))

        return stage(lambda event: to_dedupe(event) if state["up"] else kept.append(event), health=health)

    run = small_run("monitor-order-outage", pipeline={"monitor": monitor}, profile="transport-sanity-mesh")
    failing(run, {"replay_through_dedupe", "expected_routing"})
    during = column(run, "select event_id from attempts where at_ms >= 200000 and at_ms < 320000 order by 1")
    assert during
    assert culprits(run, "replay_through_dedupe") == culprits(run, "expected_routing") == during


def test_dedupe_that_accepts_everything():
    run = failing(small_run(pipeline={"dedupe": lambda context, emit: stage(emit)}), {"no_repeat"})
    assert culprits(run, "no_repeat") == repeated_sends(run) != []


def test_stop_that_hangs():
    class Hanging(reference.Transport):
        async def stop(self):
            await asyncio.Event().wait()

    run = failing(small_run(adapter=Hanging), {"shutdown_order", "stop_barrier"})
    assert (run.checks["shutdown_order"].violations, run.checks["stop_barrier"].status) == (1, "unknown")
    assert (
        "transport_stopping did not finish within 5m; it was waiting in stop() at test_planted"
        in run.reasons[0]
    )
    assert run.counts["delivered"] == run.counts["generated"]


def changed_in_place(event):
    event.payload["amount"] += 1
    return event


@pytest.mark.parametrize(
    "corrupt",
    [
        changed_in_place,
        lambda event: event.replace(payload={}),
        lambda event: event.replace(payload={**event.payload, "extra": object()}),
        lambda event: event.replace(clock=wb.HybridClock(1, 0)),
        lambda event: event.replace(parent_id="someone-else"),
    ],
)
def test_corrupt_payloads(corrupt):
    run = small_run(pipeline=after_order(lambda e: [corrupt(e) if e.id == VICTIM else e]))
    failing(run, {"payload_intact"})
    assert culprits(run, "payload_intact") == [VICTIM]
    assert (
        run.checks["payload_intact"].findings[0].detail.startswith('it left as {"id":"edge-a-000000000100"')
    )


def test_a_payload_rebuilt_in_another_key_order_is_intact():
    rebuilt = after_order(lambda e: [e.replace(payload=dict(reversed(e.payload.items())))])
    assert small_run(pipeline=rebuilt).verdict == "pass"


def test_invented_ids():
    invented = ["edge-a-000099999999", "made up'); --"]
    extra = after_order(lambda e: [e, *(e.replace(id=name) for name in invented if e.id == VICTIM)])
    assert culprits(failing(small_run(pipeline=extra), {"no_phantom"}), "no_phantom") == invented


def overtaken(left):
    """From the events in the order that they left: those that a node's later event, or an effect, overtook."""
    place = {event.id: index for index, event in enumerate(left)}
    highest, in_node, causes = {}, [], []
    for event in left:
        if event.sequence < highest.get(event.node_id, 0):
            in_node.append(event.id)
        highest[event.node_id] = max(event.sequence, highest.get(event.node_id, 0))
        causes += [
            link
            for link in (event.parent_id, *event.dependency_ids)
            if link and place[link] > place[event.id]
        ]
    return sorted(in_node), sorted(causes)


@pytest.mark.parametrize("bug", ["no ordering at all", "reversed batches"])
def test_disorder(bug):
    left = []

    def order(context, emit):
        def leave(event):
            left.append(event)
            emit(event)

        if bug == "no ordering at all":
            return stage(leave)
        batch = []

        def flush():
            while batch:
                leave(batch.pop())

        inner = reference.order(context, lambda event: batch.append(event) or (len(batch) == 200 and flush()))
        return stage(inner.push, lambda: inner.close() or flush())

    run = failing(small_run(pipeline={"order": order}), {"node_order", "causal_order"})
    assert run.counts["late"] == 0
    assert (culprits(run, "node_order"), culprits(run, "causal_order")) == overtaken(left)


def test_loss_during_a_dedupe_outage():
    dropped = []

    def order(context, emit):
        inner = reference.order(context, emit)

        def push(event):
            lose = 210_000 < context.clock.now_ms < 300_000 and event.sequence % 50 == 0
            (dropped.append if lose else inner.push)(event)

        return stage(push, inner.close)

    run = small_run("monitor-dedupe-outage", pipeline={"order": order}, profile="transport-sanity-mesh")
    assert culprits(failing(run, {"no_loss"}), "no_loss") == sorted(event.id for event in dropped) != []


@pytest.mark.parametrize("when", ["outside the outage", "inside the outage"])
def test_a_dedupe_outage_excuses_only_the_repeats_that_it_caused(when):
    doubled = []

    def double(event):
        at_ms = 500_000 if when == "outside the outage" else 230_000
        if not doubled and event.clock.physical_ms > at_ms:
            doubled.append(event.id)
            return [event, event]
        return [event]

    run = small_run("monitor-dedupe-outage", pipeline=after_order(double), profile="monitor-dedupe-outage")
    assert culprits(failing(run, {"no_repeat"}), "no_repeat") == doubled
    assert run.checks["no_repeat"].excused > 0


@pytest.mark.parametrize("faults", [{"faults": [{"kind": "transport_outage"}]}, {"dark_nodes": "edge-b"}])
def test_disconnect_that_does_nothing(faults):
    class Deaf(reference.Transport):
        async def set_node_connectivity(self, node_id, connected):
            self._context.report_peer_state(node_id, connected)

    run = small_run(adapter=Deaf, duration="15m", profile="balanced-default", **faults)
    assert (run.verdict, fired(run)) == ("invalid_run", {"faults_witnessed"})
    assert [fault["witnessed"] for fault in run.summary.faults] == [False]
    assert "got through while it was disconnected" in run.reasons[0]


@pytest.mark.parametrize("delay_s", [0, 0.005, 200])
def test_callback_after_stop(delay_s):
    class Lingering(reference.Transport):
        async def send(self, event):
            self.last = event
            await super().send(event)

        async def stop(self):
            loop = asyncio.get_running_loop()
            loop.call_later(delay_s, self._emit, self.last) if delay_s else loop.call_soon(
                self._emit, self.last
            )

    run = failing(small_run(adapter=Lingering), {"stop_barrier"})
    assert culprits(run, "stop_barrier") == column(
        run, "select event_id from attempts order by attempt desc limit 1"
    )


@pytest.mark.parametrize("call", ["report_peer_state", "report_error"])
def test_report_after_stop(call):
    class Lingering(reference.Transport):
        async def stop(self):
            self._context.clock.call_later(5, getattr(self._context, call), "edge-a", False)

    assert failing(small_run(adapter=Lingering), {"stop_barrier"}).checks["stop_barrier"].violations == 1


def test_callbacks_while_stop_is_pending_are_valid():
    class Flushing(reference.Transport):
        async def send(self, event):
            if event.id == VICTIM:
                self.last = event
            else:
                await super().send(event)

        async def stop(self):
            await asyncio.sleep(1)
            self._emit(self.last)

    assert small_run(adapter=Flushing).verdict == "pass"


def test_an_empty_run_cannot_pass():
    run = wb.run(duration="1ms", events_per_second=0.001)
    assert (run.verdict, run.counts["generated"]) == ("invalid_run", 0)
    assert run.checks["no_loss"].status == "unknown"


def test_a_transport_that_confirms_nothing_cannot_pass():
    class Broken(reference.Transport):
        async def send(self, event):
            if event.sequence > 10:
                raise TimeoutError
            await super().send(event)

    run = small_run(adapter=Broken)
    assert (run.verdict, fired(run)) == ("invalid_run", {"load_offered"})


def test_unknown_outcomes_are_counted_and_a_ghost_fails():
    ghost, refused = "edge-c-000000000010", "edge-c-000000000020"

    class Unsure(reference.Transport):
        async def send(self, event):
            if event.id not in (OTHER, refused):
                await super().send(event)
            if event.id in (VICTIM, OTHER):
                raise ConnectionResetError
            if event.id in (ghost, refused):
                raise wb.SendRefused

    run = failing(small_run(adapter=Unsure), {"no_ghost"})
    assert culprits(run, "no_ghost") == [ghost]
    assert dict(run.sql("select event_id, fate from fates where fate <> 'delivered'").fetchall()) == {
        VICTIM: "recovered",
        OTHER: "unresolved",
        ghost: "ghost",
        refused: "refused",
    }


def test_an_order_stage_that_does_not_flush_leaves_events_stuck():
    class Unflushed(reference.Order):
        def close(self):
            held.extend(entry[-1].id for entry in self._held)

    held = []
    run = failing(small_run(pipeline={"order": Unflushed}), {"nothing_stuck", "drained"})
    assert culprits(run, "nothing_stuck") == sorted(held) != []
    assert run.counts["lost"] == 0


def test_a_monitor_that_never_replays():
    class Asleep(reference.Monitor):
        def _replay(self):
            return 60_000

    run = small_run("monitor-order-outage", pipeline={"monitor": Asleep}, profile="transport-sanity-mesh")
    failing(run, {"nothing_stuck", "replay_through_dedupe", "recovery", "drained", "shutdown_order"})
    assert culprits(run, "nothing_stuck") == column(
        run, "select event_id from attempts where at_ms >= 2e5 order by 1"
    )


def test_a_monitor_that_ignores_health_loses_events_and_does_not_crash():
    def monitor(context, to_dedupe, to_order):
        return stage(to_dedupe, pending=lambda: 0)

    run = small_run("monitor-order-outage", pipeline={"monitor": monitor}, profile="transport-sanity-mesh")
    failing(run, {"no_loss", "replay_through_dedupe", "recovery", "buffer_bound"})
    assert culprits(run, "no_loss") == column(
        run, "select event_id from sightings where point = 'rejected' order by 1"
    )


def test_a_buffer_that_ignores_its_capacity():
    def monitor(context, *outlets):
        from dataclasses import replace

        roomy = replace(context.settings, monitor=replace(context.settings.monitor, capacity=10**6))
        return reference.monitor(replace(context, settings=roomy), *outlets)

    run = small_run("monitor-order-outage", pipeline={"monitor": monitor}, monitor={"capacity": 500})
    beyond = (
        "select event_id from holds where route = 'order_buffer_only' order by buffered_position offset 500"
    )
    assert set(column(run, beyond)) <= set(culprits(failing(run, {"buffer_bound"}), "buffer_bound"))
    assert run.checks["buffer_bound"].examples[0] == column(run, beyond)[0]


def test_a_retry_with_no_back_off():
    class Impatient(reference.Monitor):
        def _replay(self):
            return min(super()._replay(), 200)

    run = failing(
        small_run("monitor-replay-retry-backoff", pipeline={"monitor": Impatient}), {"replay_backoff"}
    )
    assert culprits(run, "replay_backoff") == column(
        run, "select event_id from sightings where point = 'rejected'"
    )


def test_a_bypass_with_no_throttle():
    class Unthrottled(reference.Monitor):
        def _may_bypass(self):
            return True

    options = {"monitor": {"bypass_rate": 2}, "profile": "transport-sanity-mesh"}
    assert small_run("monitor-dedupe-outage", **options).verdict == "pass_with_expected_degradation"
    run = failing(
        small_run("monitor-dedupe-outage", pipeline={"monitor": Unthrottled}, **options), {"expected_routing"}
    )
    assert "above the rate of 2" in run.checks["expected_routing"].findings[0].detail


def test_a_monitor_that_never_bypasses_misses_its_required_reaction():
    class Timid(reference.Monitor):
        def _may_bypass(self):
            return False

        def _is_blocked(self):
            return bool(self._down)

    run = failing(small_run("monitor-dedupe-outage", pipeline={"monitor": Timid}), {"expected_routing"})
    assert run.reasons == ["nothing bypassed dedupe during its outage, though ordering was up"]


def test_buffering_with_every_stage_up():
    def monitor(context, to_dedupe, to_order):
        return stage(lambda e: context.clock.call_later(1, to_dedupe, e) if e.id == VICTIM else to_dedupe(e))

    run = failing(
        small_run("monitor-healthy-rolling-4h", pipeline={"monitor": monitor}), {"expected_routing"}
    )
    assert culprits(run, "expected_routing") == [VICTIM]


def test_slow_recovery():
    run = failing(small_run("monitor-order-outage", contract={"recover_within": "1s"}), {"recovery"})
    assert run.reasons[0].startswith("recovery from fault 1 (order_outage) took")


def test_the_drop_policy_excuses_only_late_events():
    lossy = after_order(lambda e: [] if e.id == VICTIM else [e])
    run = failing(
        small_run("monitor-transport-outage-burst", late_policy="drop", pipeline=lossy), {"no_loss"}
    )
    assert culprits(run, "no_loss") == [VICTIM]
    assert run.checks["no_loss"].excused == run.counts["late"] > 0


@pytest.mark.parametrize(("comes_back", "checks"), [(False, {"recovery"}), (True, set())])
def test_a_node_that_fails_its_sends_has_to_come_back(comes_back, checks):
    class Resetting(reference.Transport):
        down = False

        async def set_node_connectivity(self, node_id, connected):
            self.down = not (connected and comes_back)

        async def send(self, event):
            if self.down and event.node_id == "n0":
                raise ConnectionResetError
            await super().send(event)

    faults = [{"kind": "transport_outage", "at": "8m", "for": "1m"}]
    run = small_run(adapter=Resetting, faults=faults, node_ids=[f"n{index}" for index in range(8)])
    assert (fired(run), run.passed) == (checks, comes_back)


def test_a_disconnect_that_only_loses_confirmations_is_not_witnessed():
    class Unsure(reference.Transport):
        down = False

        async def set_node_connectivity(self, node_id, connected):
            self.down = not connected

        async def send(self, event):
            self._context.clock.call_later(5, self._emit, event)
            if self.down and event.node_id == "edge-a":
                raise TimeoutError

        async def stop(self):
            await asyncio.sleep(1)

    assert fired(small_run("monitor-transport-outage-burst", adapter=Unsure)) == {"faults_witnessed"}


@pytest.mark.parametrize(("stops_at_ms", "checks"), [(200_000, {"recovery"}), (0, set())])
def test_output_that_flowed_before_a_fault_has_to_resume(stops_at_ms, checks):
    def order(context, emit):
        kept = []

        def gate(event):
            (emit if context.clock.now_ms < stops_at_ms else kept.append)(event)

        inner = reference.order(context, gate)
        return stage(inner.push, lambda: inner.close() or [emit(event) for event in kept])

    assert fired(small_run("monitor-order-outage", pipeline={"order": order})) == checks


def test_a_flush_that_comes_after_close():
    def order(context, emit):
        inner = reference.order(context, emit)
        return stage(inner.push, lambda: context.clock.call_later(60_000, inner.close))

    run = failing(small_run(pipeline={"order": order}), {"drained"})
    assert culprits(run, "drained") == column(
        run, "select event_id from fates where delivered_ms > 66e4 order by 1"
    )


def test_a_buffer_may_merge_the_copies_of_an_event():
    def monitor(context, to_dedupe, to_order):
        kept, down = {}, set()

        def health(name, up):
            (down.discard if up else down.add)(name)
            while kept and not down:
                to_dedupe(kept.pop(next(iter(kept))))

        return stage(lambda e: kept.update({e.id: e}) if down else to_dedupe(e), health=health, pending=[])

    run = small_run("monitor-order-outage", pipeline={"monitor": monitor}, profile="monitor-order-outage")
    assert run.verdict == "pass"
    assert column(run, "select count(*) from holds") > [run.counts["buffered"]]
