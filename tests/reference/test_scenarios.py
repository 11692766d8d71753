"""The model, under every built-in scenario and policy."""

import random

import pytest
from support import column, culprits, fired, long_after, small_run

import workbench as wb
from workbench.scenario.catalogue import SCENARIOS

ROUTES = "select distinct route from sightings where route <> 'normal' order by 1"
BYPASS, REPLAY = "dedupe_bypass_throttled", "replay_through_dedupe"


@pytest.mark.parametrize("seed", long_after(1, [1, 2]))
@pytest.mark.parametrize("name", SCENARIOS)
def test_each_built_in_gives_its_expected_verdict(name, seed):
    load, least = ({"events_per_second": 3}, 3_000) if seed == 1 else ({}, 15_000)
    run = wb.run(name, duration="20m", seed=seed, **load)
    assert run.verdict == SCENARIOS[name].expected_verdict
    assert run.counts["delivered"] == run.counts["generated"] > least
    assert all(fault["witnessed"] and fault["touched"] for fault in run.summary.faults)
    kinds = {fault["kind"] for fault in run.summary.faults}
    if "order_outage" in kinds:
        assert column(run, ROUTES) == [
            "full_outage_buffer" if "dedupe_outage" in kinds else "order_buffer_only",
            REPLAY,
        ]
    else:
        assert column(run, ROUTES) == [BYPASS] * ("dedupe_outage" in kinds)


@pytest.mark.long
def test_t12_at_full_size():
    run = wb.run("T12")
    assert (run.verdict, run.counts["lost"], run.counts["duplicated"]) == ("pass", 0, 0)
    assert run.counts["delivered"] == pytest.approx(499_000, rel=0.02)
    assert len(run.summary.faults) == 23


@pytest.mark.parametrize("seed", long_after(4, range(25)))
def test_the_model_survives_any_composition_of_faults(seed):
    draw = random.Random(seed)
    faults = []
    for _ in range(draw.randint(2, 6)):
        kind = draw.choice(["transport_outage", "dedupe_outage", "order_outage", "dark", "jitter"])
        node = (
            {} if kind in ("dedupe_outage", "order_outage") else {"node": draw.choice(["edge-a", "edge-b"])}
        )
        faults.append({"kind": kind, "at": f"{draw.randint(0, 6)}m", "for": f"{draw.randint(1, 4)}m", **node})
    run = small_run(
        faults=faults,
        seed=seed,
        rejoin=draw.random() < 0.5,
        late_policy=draw.choice(["flag", "drop", "emit_correction"]),
        profile=draw.choice(["typical-real-world-mesh", "expected-production", "monitor-dual-outage"]),
        max_tail_drain=draw.choice(["0s", "5m"]),
    )
    assert "violated" not in {check.status for check in run.checks.values()}, run.reasons
    # A stall can leave a short window without traffic, and then nothing was proved.
    assert run.passed or all(fault["witnessed"] or not fault["touched"] for fault in run.summary.faults)


def test_a_fault_records_its_windows_traffic_and_recovery():
    run = wb.run("monitor-replay-retry-backoff", duration="20m")
    replay, outage = run.summary.faults
    assert [
        outage[f"{when}_{edge}_ms"] for when in ("requested", "observed") for edge in ("start", "end")
    ] == [400_000, 640_000] * 2
    assert [outage["touched"]] == column(run, "select count(*) from holds where route = 'order_buffer_only'")
    assert [640_000 + outage["recovery_ms"]] == column(run, "select max(released_ms) from holds")
    assert (replay["touched"], column(run, "select min(released_ms) from holds")) == (1, [645_000])


def test_a_replay_failure_with_a_length_fails_every_try_in_it():
    faults = [{"kind": "order_outage"}, {"kind": "replay_failure", "at": "5m", "for": "58s"}]
    run = small_run(faults=faults)
    assert (run.verdict, run.checks["replay_backoff"].examined) == ("pass", 8)


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        ("flag", "pass"),
        ("drop", "pass_with_expected_degradation"),
        ("emit_correction", "pass"),
        ("fail", "invalid_run"),
    ],
)
def test_late_policies(policy, verdict):
    run = small_run("monitor-transport-outage-burst", late_policy=policy)
    assert run.verdict == verdict
    assert run.counts["late"] > 0
    assert run.counts["dropped_late"] == (run.counts["late"] if policy == "drop" else 0)
    assert ("LateEventError" in run.reasons[0]) == (policy == "fail")


def test_a_window_that_is_too_short_lets_a_repeat_through_and_a_ledger_does_not():
    dedupe = {"window": "1s", "cleanup_every": "1s"}
    run = small_run(dedupe=dedupe, profile="break-the-wire")
    assert fired(run) == {"no_repeat"}
    assert {row["cause"] for row in run.duplicates().data["duplicates"]} == {
        "the repeat came after the dedupe window"
    }
    assert small_run(dedupe=dedupe | {"ledger_capacity": 10**6}, profile="break-the-wire").verdict == "pass"


def test_a_full_ledger_fails_closed():
    run = small_run(dedupe={"ledger_capacity": 100})
    assert (run.verdict, run.counts["delivered"]) == ("invalid_run", 100)
    assert "ledger is full at 100" in run.reasons[0]


def test_the_buffer_is_bounded_and_its_overflow_is_a_loss():
    run = small_run("monitor-order-outage", monitor={"capacity": 100}, profile="transport-sanity-mesh")
    assert run.checks["buffer_bound"].status == "held"
    assert len(culprits(run, "no_loss")) == run.counts["buffered"] - 100 > 0


def test_sends_past_the_transports_limit_are_refused_and_not_lost():
    run = small_run("monitor-transport-outage-burst", adapter_max_in_flight_sends_per_peer=10)
    assert (run.verdict, run.checks["no_ghost"].status) == ("pass", "held")
    assert run.counts["refused"] > 100


@pytest.mark.parametrize(
    ("option", "field"), [("strict", {"sequence": "one"}), ("disallow_unknown_order", {"clock": None})]
)
def test_strict_options_raise_on_a_malformed_event(option, field):
    def dedupe(context, emit):
        return wb.reference.dedupe(
            context, lambda event: emit(event.replace(**field) if event.sequence == 9 else event)
        )

    assert small_run(pipeline={"dedupe": dedupe}).verdict == "fail_contract"
    assert (
        small_run(pipeline={"dedupe": dedupe}, **{option: True})
        .reasons[0]
        .startswith("the order stage raised")
    )


@pytest.mark.long
def test_a_replay_that_waits_for_dedupe_is_inside_the_derived_window_and_is_timed_from_its_return():
    faults = [
        {"kind": "order_outage", "at": "3m", "for": "1m"},
        {"kind": "dedupe_outage", "at": "210s", "for": "9m"},
    ]
    for seed in range(1, 5):
        run = wb.run(
            faults=faults, duration="13m", steady_for="0s", seed=seed, contract={"recover_within": "3m"}
        )
        assert run.verdict == "pass"
