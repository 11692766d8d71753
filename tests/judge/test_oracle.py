"""The SQL checks against a naive reading of the rules, on random histories that no sane pipeline would make."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
from support import long_after

from workbench.evidence.building import Builder
from workbench.evidence.database import connect
from workbench.evidence.recorder import Recorder
from workbench.evidence.records import (
    FaultRecord,
    Outcome,
    PhaseRecord,
    Point,
    Route,
    RunRecord,
    Setting,
    sighting_code,
)
from workbench.judge import judging
from workbench.judge.check import built_in_checks
from workbench.scenario.loading import load_scenario
from workbench.scenario.workload import Workload
from workbench.secrets.hiding import Secrets

BYPASS, REPLAY = Route.dedupe_bypass_throttled, Route.replay_through_dedupe
PLACES = [
    *[(Point.ingress, Route.normal), (Point.order, Route.normal), (Point.egress, Route.normal)] * 4,
    *[(Point.order, BYPASS), (Point.buffer, Route.order_buffer_only)] * 2,
    (Point.after_stop, Route.normal),
]


def random_history(seed):
    draw = random.Random(seed)
    scenario = load_scenario(duration="25ms", events_per_second=600, seed=seed)
    [chunk] = Workload(scenario, [])
    sightings, kept = [], []
    for _ in range(draw.randint(0, 9 * len(chunk.events))):
        event = draw.choice(chunk.events)
        if draw.random() < 0.04:
            event = event.replace(id=draw.choice(["stranger", "edge-a-000000009999"]))
        point, route = draw.choice(PLACES)
        if kept and draw.random() < 0.12:
            event, point, route = (
                kept.pop(draw.randrange(len(kept))),
                Point.release,
                draw.choice([BYPASS, REPLAY]),
            )
        kept += [event] if point == Point.buffer else []
        sightings.append((event, point, route, point == Point.egress and draw.random() < 0.1))
    outcomes = [Outcome.confirmed] * 4 + [Outcome.refused, Outcome.unknown, None]
    return SimpleNamespace(
        chunk=chunk,
        nodes=scenario.nodes,
        attempts={event.id: draw.choices(outcomes, k=draw.choice([0, 1, 1, 1, 2])) for event in chunk.events},
        sightings=sightings,
        policy=draw.choice(["flag", "drop", "emit_correction"]),
        late_after_ms=draw.randint(0, 15),
        capacity=draw.randint(1, 4),
        drained=draw.random() < 0.7,
        outage=sorted(draw.randint(0, len(sightings)) for _ in range(2)),
        witnessed=draw.random() < 0.8,
        final_drain=draw.randint(len(sightings) * 3 // 4, len(sightings)),
        flush_chance=draw.random() / 10,
        draw=draw,
    )


def findings_in_sql(history):
    recorder, frames = Recorder(SimpleNamespace(now_ms=100), history.nodes, Secrets()), []
    run = {"scenario_toml": "", "subject": "", "is_model": True, "started_at": "", "time_scale": None}
    recorder.note(
        RunRecord(scenario="x", seed=0, duration_ms=1, planned_phases=[], status="completed", **run)
    )
    for name, value in {
        "order.late_after_ms": history.late_after_ms,
        "order.late_policy": history.policy,
        "monitor.capacity": history.capacity,
    }.items():
        recorder.note(Setting(name=name, value=str(value)))
    window = {"requested_start_ms": 0, "requested_end_ms": 1, "node_id": None}
    start, end = history.outage
    outage = {"start_position": start, "end_position": end, "witnessed": history.witnessed}
    recorder.note(FaultRecord(fault=1, kind="dedupe_outage", **window, **outage))
    for step, phase in enumerate(["order_draining", "resources_closed"], 1):
        timing = {"start_ms": 0, "start_position": history.final_drain, "pending_at_start": 0}
        recorder.note(
            PhaseRecord(
                step=step, phase=phase, outcome="completed", unfinished=int(not history.drained), **timing
            )
        )
    recorder.add_events(history.chunk)
    for event_id, outcomes in history.attempts.items():
        for outcome in outcomes:
            attempt = recorder.attempt(event_id)
            if outcome is not None:
                recorder.settle(attempt, outcome)
    for event, point, route, corrupt in history.sightings:
        if point == Point.egress:
            recorder.see_egress(event.replace(payload={}) if corrupt else event)
        else:
            recorder.see((event.id, 100, sighting_code(point, route)))
        if history.draw.random() < history.flush_chance:
            frames.append(recorder.flush())
    with connect() as connection:
        builder = Builder(connection)
        builder.add([*frames, recorder.flush()])
        builder.finish()
        judging.prepare(connection)
        return {
            check.name: Counter(
                check.rows(connection).filter("kind is not null").project("event_id, kind").fetchall()
            )
            for check in built_in_checks()
            if check.name in CHECKED
        }


CHECKED = [
    *("no_loss", "nothing_stuck", "no_phantom", "no_ghost", "payload_intact", "no_repeat"),
    *("node_order", "causal_order", "replay_through_dedupe", "buffer_bound"),
]


def findings_by_hand(history):
    found = {name: Counter() for name in CHECKED}
    events, log = {event.id: event for event in history.chunk.events}, history.sightings

    def positions(event_id, point, route=None):
        return [
            i for i, (e, p, r, _) in enumerate(log) if (e.id, p) == (event_id, point) and route in (None, r)
        ]

    inputs = [i for i, (event, point, *_) in enumerate(log) if point == Point.order and event.id in events]

    def behind_ms(position):
        earlier = [log[i][0].clock.physical_ms for i in inputs if i < position]
        return max(earlier) - history.late_after_ms - log[position][0].clock.physical_ms if earlier else -1

    def first_behind_ms(event_id):
        return next(map(behind_ms, positions(event_id, Point.order)), -1)

    left = {name: where[0] for name in {e.id for e, *_ in log} if (where := positions(name, Point.egress))}

    def in_correction(event_id):
        before = [i for i in inputs if i < left[event_id]]
        was_late = bool(before) and behind_ms(before[-1]) > 0
        return history.policy == "emit_correction" and was_late and left[event_id] < history.final_drain

    def inversion(check, victim, overtakers):
        excused = first_behind_ms(victim) >= 0 or all(map(in_correction, overtakers))
        found[check][victim, "excused" if excused else "violation"] += 1

    for name, outcomes in history.attempts.items():
        if name not in left and Outcome.confirmed in outcomes:
            if history.policy == "drop" and first_behind_ms(name) > 0:
                found["no_loss"][name, "excused"] += 1
            else:
                found["no_loss" if history.drained else "nothing_stuck"][name, "violation"] += 1
    for name in left:
        outcomes = history.attempts.get(name)
        if not outcomes:
            found["no_phantom"][name, "violation"] += 1
        elif set(outcomes) == {Outcome.refused}:
            found["no_ghost"][name, "violation"] += 1
        bypasses = [
            i
            for i in positions(name, Point.order, BYPASS)
            if history.witnessed and i in range(*history.outage)
        ]
        spare = min(
            len(bypasses), len(positions(name, Point.ingress)) - 1, len(positions(name, Point.order)) - 1
        )
        for extra in range(len(positions(name, Point.egress)) - 1):
            found["no_repeat"][name, "excused" if extra < spare else "violation"] += 1
        if event := events.get(name):
            earlier = [events[other] for other in left if other in events and left[other] < left[name]]
            if ahead := [e.id for e in earlier if e.node_id == event.node_id and e.sequence > event.sequence]:
                inversion("node_order", name, ahead)
            for effect in earlier:
                if name in (effect.parent_id, *effect.dependency_ids):
                    inversion("causal_order", name, [effect.id])
    for event, _, _, corrupt in log:
        if corrupt and event.id in events:
            found["payload_intact"][event.id, "violation"] += 1

    stays = []
    for name in {event.id for event, *_ in log}:
        releases = positions(name, Point.release)
        stays += [(name, at, releases.pop(0) if releases else None) for at in positions(name, Point.buffer)]
    held = [stay for stay in stays if stay[2] is not None or not history.drained]
    for name, at, released in stays:
        never_left = not any(position > at for position in positions(name, Point.release))
        if never_left or (released is not None and log[released][2] == BYPASS):
            found["replay_through_dedupe"][name, "violation"] += 1
        level = sum(start <= at and (end is None or end > at) for _, start, end in held)
        if (name, at, released) in held and level > history.capacity:
            found["buffer_bound"][name, "violation"] += 1
    return found


@pytest.mark.parametrize("seed", long_after(12, range(60)))
def test_sql_agrees_with_the_oracle(seed, monkeypatch):
    # Odd seeds are worked through in pieces, as a large run is.
    monkeypatch.setattr(judging, "_EVENTS_A_PIECE", 7 if seed % 2 else 10**6)
    history = random_history(seed)
    assert findings_in_sql(history) == findings_by_hand(history)


def test_the_histories_reach_every_kind_of_finding():
    reached = {
        (check, kind)
        for seed in range(60)
        for check, found in findings_by_hand(random_history(seed)).items()
        for _, kind in found
    }
    excusable = {(name, "excused") for name in ("no_loss", "no_repeat", "node_order", "causal_order")}
    assert reached == {(name, "violation") for name in CHECKED} | excusable
