"""One event's life, step by step."""

from heapq import merge
from typing import Any

import msgspec

from workbench.errors import InputError
from workbench.explore.following import final_place, follow
from workbench.explore.stored_run import StoredRun
from workbench.scenario.durations import format_duration
from workbench.scenario.event import NODE_SLOTS, parse_key

_SIGHTINGS = {
    "ingress": "delivered",
    "buffer": "kept by the monitor",
    "release": "released by the monitor",
    "dedupe": "entered dedupe",
    "order": "entered ordering",
    "egress": "left the pipeline",
    "rejected": "turned away by a stage that was unavailable",
    "after_stop": "delivered by the transport after stop() had returned",
    "ack": "acknowledged by the service",
    "reject": "rejected by the service",
    "publish": "its output was published",
    "confirm": "its output was confirmed to the service",
    "dead_letter": "reached the dead-letter queue",
    "destroyed": "was in the queue when a fault deleted it",
    "poisoned": "given a poison body",
}
_IN_AN_OUTBOX = {
    "sent; confirmed": "its row was committed",
    "sent; refused": "its row was rolled back",
    _SIGHTINGS["publish"]: "published by a relay",
    _SIGHTINGS["confirm"]: "confirmed to the relay",
    _SIGHTINGS["egress"]: "its effect was found in the ledger",
    _SIGHTINGS["poisoned"]: "given the wrong version",
}
# This works out lateness for the whole run, so it is asked once, and the fates are given its answer.
_ENTRIES_TO_ORDER = (
    "select position, late, tied, watermark_ms from order_inputs where list_contains(?, event_key)"
)
_FATES = """
    with behind as (select unnest($2::bigint[]) as order_position, true as late, false as tied)
    select event_key, event_id, fate, created_ms, delivered_ms
    from fates_between(list_min($1), list_max($1), 'behind')
    where list_contains($1, event_key)
"""
_LIFE = """
    select at_ms, 0 as turn, attempt as position, 'send' as point, outcome::text as route, settled_ms,
        null as content
    from attempts where event_key = $1
    union all
    select at_us / 1000, 1, position, point::text, route::text, null, content
    from raw.sightings left join raw.contents using (position) where event_key = $1
    order by at_ms, turn, position
"""
_NEIGHBOURS = f"""
    with near as (
        select unnest([1, 2, 4, 5]) as rank,
            unnest(['its parent', 'its dependency', 'before it on its node', 'after it on its node']) as relation,
            unnest([parent_key, dependency_key, event_key - {NODE_SLOTS}, event_key + {NODE_SLOTS}]) as event_key
        from raw.events where event_key = $1
        union all
        select 3, 'depends on it', event_key from raw.events where $1 in (parent_key, dependency_key)
    )
    select relation, event_key from near where event_key is not null order by rank, event_key
"""
_FAULTS_AT = """
    select distinct kind from faults
    where witnessed and (node_id is null or node_id = $2)
        and $1 >= observed_start_ms and $1 < coalesce(observed_end_ms, $1 + 1)
    order by kind
"""


class LifeStep(msgspec.Struct):
    at_ms: float
    point: str
    detail: str
    faults: list[str]


class Neighbour(msgspec.Struct):
    relation: str
    event_id: str
    fate: str
    created_ms: float
    delivered_ms: float | None


class Life(msgspec.Struct):
    event_id: str
    fate: str
    event: dict[str, Any] | None
    steps: list[LifeStep]
    neighbours: list[Neighbour]


def explain(run: StoredRun, event_id: str) -> Life:
    if run.summary.is_imported:
        raise InputError(
            "a run of the npm harness has no record of each event; try `from anomalies` with `sql`"
        )
    key = _key_of(run, event_id.strip())
    event = next(iter(run.rows("select * exclude (event_key) from events where event_key = ?", key)), None)
    rows = run.rows(_LIFE, key)
    # Format 1 has no links, and so its steps say no more than its sightings.
    is_followed = run.summary.settings.get("subject") == "service" and run.summary.format_version > 1
    followed = follow(run, key, event_id.strip()) if is_followed and key != -1 else []
    if not event and not rows and not followed:
        example = run.rows("select event_id from events limit 1")
        hint = f"; its ids look like {example[0]['event_id']}" if example else ""
        raise InputError(f"this run has no event {event_id!r}{hint}")
    near = run.sql(_NEIGHBOURS, key).fetchall()
    keys = [key, *(other for _, other in near)]
    lateness = {row["position"]: row for row in run.rows(_ENTRIES_TO_ORDER, keys)}
    late = [position for position, row in lateness.items() if row["late"]]
    fates = {row.pop("event_key"): row for row in run.rows(_FATES, keys, late)}
    steps = [(event["created_ms"], "created", "created")] if event else []
    is_outbox = "outbox.relays" in run.summary.settings
    for row in (row for row in rows if row["point"] == "send" or not is_followed):
        detail = _send(row) if row["point"] == "send" else _sighting(row, lateness, event)
        for general, own in _IN_AN_OUTBOX.items() if is_outbox else ():
            detail = detail.replace(general, own)
        steps.append((row["at_ms"], row["point"], detail))
    # The merge keeps the order of the steps, whatever their times say.
    steps = list(merge(steps, followed, key=lambda step: step[0]))
    if is_followed and (place := final_place(run, key)):
        steps.append((steps[-1][0], "place", f"at the end: {place}"))
    node_id = event and event["node_id"]
    return Life(
        event_id.strip(),
        fates[key]["fate"] if key in fates else "never offered, and never left",
        event,
        [LifeStep(*step, [row["kind"] for row in run.rows(_FAULTS_AT, step[0], node_id)]) for step in steps],
        [
            Neighbour(relation, **fates[other])
            for relation, other in near
            if other in fates and fates[other]["created_ms"] is not None
        ],
    )


def _key_of(run: StoredRun, event_id: str) -> int:
    key = parse_key(event_id, dict(run.sql("select node_id, node_index from raw.nodes").fetchall()))
    foreign = run.rows("select event_key from raw.foreign_ids where event_id = ?", event_id)
    return int(foreign[0]["event_key"]) if foreign else -1 if key is None else key


def _send(row: dict[str, Any]) -> str:
    waited_ms = (row["settled_ms"] or row["at_ms"]) - row["at_ms"]
    outcome = "its outcome is unknown" if row["route"] == "unknown" else row["route"]
    return f"sent; {outcome}" + (f" after {format_duration(waited_ms)}" if waited_ms >= 1 else "")


def _sighting(row: dict[str, Any], lateness: dict[int, dict[str, Any]], event: dict[str, Any] | None) -> str:
    detail = _SIGHTINGS[row["point"]] + ("" if row["route"] == "normal" else f" ({row['route']})")
    entry = lateness.get(row["position"])
    if entry and event and entry["late"]:
        detail += (
            f", late: {format_duration(entry['watermark_ms'] - event['created_ms'])} behind the watermark"
        )
    elif entry and entry["tied"]:
        detail += ", tied with the watermark"
    return detail + (f", changed to {row['content']}" if row["content"] and event else "")
