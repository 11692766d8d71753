"""The numbers behind the replay chart, counted in SQL so that any run gives a few hundred rows."""

import math
from typing import Any

from workbench.evidence.records import Route
from workbench.explore.stored_run import StoredRun

ROUTES = [route.name for route in Route if route not in (Route.resend, Route.requeue)]
BACKLOGS = ["buffered by the monitor", "sent, not yet through"]
_BUCKETS = 300
_WIDTHS_MS = (
    *(1, 2, 5, 10, 20, 50, 100, 200, 500),
    *(seconds * 1_000 for seconds in (1, 2, 5, 10, 20, 30)),
    *(minutes * 60_000 for minutes in (1, 2, 5, 10, 30, 60, 240, 1_440)),
)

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
    select at_us // 1000 // width * width as start_ms, name, sum(step)
    from (select *, if(at_us // 1000 >= $low and at_us // 1000 < $high, $fine, $coarse) as width from changes)
    group by all
"""


def _width_ms(span_ms: float, events_per_ms: float) -> int:
    # With under a dozen events in it, a bucket shows only noise.
    wanted_ms = min(max(span_ms / _BUCKETS, 12 / events_per_ms), span_ms / 10)
    return next((width for width in _WIDTHS_MS if width >= wanted_ms), _WIDTHS_MS[-1])


def traffic(run: StoredRun, end_ms: float, focus: tuple[float, float]) -> list[dict[str, Any]]:
    """A row for each bucket: events a second by route, and the backlogs at its start. Finer in the focus."""
    events_per_ms = max(run.counts["generated"], 1) / end_ms
    coarse, fine = _width_ms(end_ms, events_per_ms), _width_ms(focus[1] - focus[0], events_per_ms)
    low, high = int(focus[0] // coarse * coarse), math.ceil(focus[1] / coarse) * coarse
    # Fine buckets must fit exactly into coarse ones, and there must not be too many.
    fine = max(min(fine, coarse), math.ceil((high - low) / (3 * _BUCKETS)))
    fine = next((width for width in _WIDTHS_MS if width >= fine and coarse % width == 0), coarse)
    monitor, transport = BACKLOGS
    names = {
        "low": low,
        "high": high,
        "fine": fine,
        "coarse": coarse,
        "monitor": monitor,
        "transport": transport,
    }
    counts = {
        (start, name): count for start, name, count in run.connection.execute(_COUNTS, names).fetchall()
    }
    last_ms = (int(end_ms // coarse) + 2) * coarse
    starts = [*range(0, low, coarse), *range(low, high, fine), *range(high, last_ms, coarse)]
    rows, backlogs = [], dict.fromkeys(BACKLOGS, 0)
    for start_ms in starts:
        width_s = (fine if low <= start_ms < high else coarse) / 1_000
        rates = {route: round(counts.get((start_ms, route), 0) / width_s, 2) for route in ROUTES}
        rows.append({"at": start_ms, **rates, **backlogs})
        backlogs = {name: level + counts.get((start_ms, name), 0) for name, level in backlogs.items()}
    return rows
