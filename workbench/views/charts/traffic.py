"""The numbers behind the charts over time, counted in SQL."""

from itertools import pairwise

from workbench.evidence.records import Route
from workbench.explore.stored_run import StoredRun
from workbench.views.charts.buckets import Buckets
from workbench.views.charts.figure import Rows

ROUTES = [route.name for route in Route if route not in (Route.resend, Route.requeue)]
BACKLOGS = ["buffered by the monitor", "sent, not yet through"]

_COUNTS = """
    with
    first_arrivals as (
        -- Events may be repeated, invented or refused, so this backlog is counted by event.
        select event_key, min(at_us) as at_us from raw.sightings
        where if(setting('subject') = 'service', point in ('egress', 'dead_letter'), point = 'ingress')
        group by event_key
    ),
    sent as (
        select event_key, min(a.at_us) as sent_us,
            if(bool_or(outcome is null or outcome = 'confirmed'), null, max(o.at_us)) as failed_us
        from raw.attempts a left join raw.outcomes o using (attempt)
        group by event_key
    ),
    transits as (
        select sent_us, coalesce(at_us, failed_us) as done_us from sent left join first_arrivals using (event_key)
        where done_us is null or done_us > sent_us
    ),
    changes as (
        select at_us, route::text as name, 1 as step from raw.sightings
        where point = if(setting('subject') = 'service', 'ingress', 'dedupe') or (point = 'order' and route <> 'normal')
            or (point = 'buffer' and route in ('order_buffer_only', 'full_outage_buffer'))
        union all
        select at_us, $monitor, if(point = 'buffer', 1, -1) from raw.sightings where point in ('buffer', 'release')
        union all select sent_us, $transport, 1 from transits
        union all select done_us, $transport, -1 from transits where done_us is not null
    )
    select {start} as start_ms, name, sum(step) from (select *, at_us // 1000 as at_ms from changes) group by all
"""
_DELAYS = """
    select event_key, created_ms, left_us // 1000 as left_ms, greatest(left_us / 1000 - created_ms, 0) as any_ms,
        if(left_us is null, null, any_ms) as latency_ms
    from raw.events
    left join (
        select event_key, min(at_us) as left_us from raw.sightings where point = 'egress' group by all
    ) using (event_key)
"""


def traffic(run: StoredRun, buckets: Buckets) -> Rows:
    """A row for each bucket: events a second by route, and the backlogs at its start."""
    query = _COUNTS.format(start=buckets.start_of("at_ms"))
    found = run.connection.execute(
        query, dict(zip(("monitor", "transport"), BACKLOGS, strict=True))
    ).fetchall()
    counts = {(start, name): count for start, name, count in found}
    rows, backlogs = [], dict.fromkeys(BACKLOGS, 0)
    for start_ms in buckets.starts():
        width_s = buckets.width_at(start_ms) / 1_000
        rates = {route: round(counts.get((start_ms, route), 0) / width_s, 2) for route in ROUTES}
        rows.append({"at": start_ms, **rates, **backlogs})
        backlogs = {name: level + counts.get((start_ms, name), 0) for name, level in backlogs.items()}
    return rows


def latencies(run: StoredRun, buckets: Buckets) -> Rows:
    """By when the events were created, so that a delay lines up with the fault that caused it."""
    found = run.sql(
        f"select {buckets.start_of('created_ms')}, quantile_disc(round(latency_ms, 1), [0.5, 0.99, 1])"
        f" from ({_DELAYS}) group by all order by 1"
    ).fetchall()
    return [
        {
            "at": start_ms + buckets.width_at(start_ms) / 2,
            **dict(zip(("p50", "p99", "max"), values or [None] * 3, strict=True)),
        }
        for start_ms, values in found
    ]


def gauge(run: StoredRun, name: str) -> Rows:
    """Up to a thousand of its samples, evenly spread."""
    rows = run.rows(
        "select at_ms, max(value) as value from gauges where name = ? group by all order by at_ms", name
    )
    return rows[:: len(rows) // 1_000 + 1]


def counter_rates(run: StoredRun, name: str) -> Rows:
    return [
        {
            "at": a["at_ms"],
            "rate": round(max(0, b["value"] - a["value"]) * 1_000 / (b["at_ms"] - a["at_ms"]), 2),
        }
        for a, b in pairwise(gauge(run, name))
    ]


def output_rates(run: StoredRun, buckets: Buckets) -> Rows:
    if run.summary.is_imported:
        return counter_rates(run, "ordered")
    bucket = buckets.start_of("(at_us // 1000)")
    query = f"select {bucket}, count(*) from raw.sightings where point = 'egress' group by all"
    counts = dict(run.sql(query).fetchall())
    return [
        {"at": at, "rate": round(counts.get(at, 0) * 1_000 / buckets.width_at(at), 2)}
        for at in buckets.starts()
    ]


def node_cells(run: StoredRun, buckets: Buckets, most_nodes: int) -> Rows:
    """A row for each node and bucket. Of very many nodes, those that miss the most events or are the slowest."""
    rows = run.rows(
        f"""
        with cells as (
            select node_of(event_key) as node, {buckets.start_of("created_ms")} as "at", count(*) as events,
                round(max(latency_ms))::bigint as slowest, count(*) - count(latency_ms) as missing
            from ({_DELAYS}) group by all
        )
        from cells
        where node in (
            select node from cells group by node order by sum(missing) desc, max(slowest) desc, node limit {most_nodes}
        )
        order by node, "at"
        """
    )
    return [row | {"to": row["at"] + buckets.width_at(row["at"])} for row in rows]
