from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench import load_scenario
from workbench.scenario.profile import built_in_profiles
from workbench.scenario.workload import Workload

NODE_FAULTS = {"dark_nodes": "edge-b", "dark_start_after": "3m", "dark_duration": "1m", "dark_interval": "3m"}


def generate(chunk_events=16_384, **options):
    scenario = load_scenario(**{"duration": "10m"} | options)
    chunks = list(Workload(scenario, scenario.windows(), chunk_events))
    sends = [send for c in chunks for send in zip(c.send_at_ms, c.sends, c.is_repeat, strict=True)]
    return [event for chunk in chunks for event in chunk.events], sends


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(100, 5_000), st.sampled_from(list(built_in_profiles())))
def test_the_chunk_size_changes_nothing(seed, chunk_events, profile):
    options = {"seed": seed, "profile": profile, "jitter_nodes": "edge-a", "rejoin": True, **NODE_FAULTS}
    assert generate(chunk_events, **options) == generate(**options)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5]), st.sampled_from([("5m", 10), ("1s", 5_000)]))
def test_causes_come_before_effects_and_every_event_is_sent(seed, nodes, load):
    names = [f"n{index}" for index in range(nodes)]
    events, sends = generate(500, seed=seed, node_ids=names, duration=load[0], events_per_second=load[1])
    by_id = {event.id: event for event in events}
    for event in events:
        previous = event.sequence > 1 and f"{event.node_id}-{event.sequence - 1:012}"
        for cause in filter(None, (event.parent_id, *event.dependency_ids, previous)):
            assert by_id[cause].clock < event.clock
    assert sorted(event.id for _, event, is_repeat in sends if not is_repeat) == sorted(by_id)
    assert all(a[0] <= b[0] for a, b in pairwise(sends))
    assert all(event.clock.physical_ms <= at_ms for at_ms, event, _ in sends)


def test_a_fault_on_one_node_leaves_the_others_as_they_were():
    def of_edge_c(sends):
        return [
            (at, event.id, event.clock.physical_ms, event.payload)
            for at, event, _ in sends
            if event.node_id == "edge-c"
        ]

    assert of_edge_c(generate(jitter_nodes="edge-a", **NODE_FAULTS)[1]) == of_edge_c(generate()[1])
    assert generate(monitor_scenario="monitor-all-outages") == generate()
    assert generate(seed=2) != generate()


def test_the_draws_follow_the_profile():
    events, sends = generate(duration="2h", profile={"node_weights": {"edge-a": 2}})
    steady = [event for event in events if event.clock.physical_ms < 2_160_000]
    chaotic = events[len(steady) :]
    assert len(steady) == pytest.approx(16 * 2_160, rel=0.02)
    assert len(chaotic) == pytest.approx(16 * 1.8 * 1.015 * 5_040, rel=0.02)
    assert Counter(event.node_id for event in events)["edge-a"] == pytest.approx(len(events) / 2, rel=0.02)
    for phase, same, cross in ((steady, 0.38, 0.24), (chaotic, 0.22, 0.46)):
        links = Counter(
            link.startswith(e.node_id) for e in phase for link in (e.parent_id, *e.dependency_ids) if link
        )
        assert (links[True] / len(phase), links[False] / len(phase)) == pytest.approx((same, cross), rel=0.03)
    assert len(sends) - len(events) == pytest.approx(0.002 * len(steady) + 0.018 * len(chaotic), rel=0.06)


@pytest.mark.parametrize(("name", "events"), [("T01", 403_000), ("T03", 510_000), ("T12", 499_000)])
def test_the_qualification_has_the_true_rate_of_its_profile(name, events):
    scenario = load_scenario(name)
    assert sum(len(chunk.events) for chunk in Workload(scenario, scenario.windows())) == pytest.approx(
        events, rel=0.02
    )


def test_a_dark_node_generates_nothing():
    events, _ = generate(**NODE_FAULTS)
    minutes = {event.clock.physical_ms // 60_000 for event in events if event.node_id == "edge-b"}
    assert minutes == set(range(10)) - {3, 6, 9}


def test_rejoin_lets_a_burst_out_and_then_a_steady_rate():
    options = {
        "dark_nodes": "edge-b",
        "dark_start_after": "5m",
        "dark_duration": "1m",
        "profile": "break-the-wire",
    }
    due = {
        (e.id, again)
        for at, e, again in generate(**options)[1]
        if e.node_id == "edge-b" and 300_000 <= at < 360_000
    }
    shaped = generate(recovery_burst_size=5, recovery_rate_per_second=10, **options)[1]
    times = [at - 360_000 for at, event, again in shaped if (event.id, again) in due]
    assert len(times) > 20
    assert times == [0] * 5 + [100 * n for n in range(1, len(times) - 4)]


def test_the_suffix_that_makes_a_services_ids_differ_leaves_its_load_alone():
    first, second = (
        generate(node_ids=[name], duration="10s")[1] for name in ("input-0000aa", "input-0000bb")
    )
    assert [(at, event.payload) for at, event, _ in first] == [(at, event.payload) for at, event, _ in second]
