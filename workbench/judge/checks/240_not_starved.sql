-- subject: service
-- needs: outbox.relays
-- claim: This relay and another service's did not keep each other from their locks
-- examines: polls by the neighbour, and rows committed while it held its lock
-- failure: rows waited for a neighbour's lock, and its polls met this relay's: the two share a lock id
-- applies: exists (from faults where kind = 'neighbour_relay' and witnessed)
-- otherwise: no neighbour's relay was run
with
held as (
    select at_ms as from_ms, observed_end_ms as until_ms
    from gauges, faults
    where name = 'neighbour holds' and kind = 'neighbour_relay' and at_ms >= observed_start_ms
),
-- A relay that tried, and got out nothing in all that time, was starved. One that is only slow was not.
judged as (
    select
        *,
        exists (from sightings where point = 'publish' and at_ms between from_ms + 1000 and until_ms - 200) as moved,
        exists (from gauges where name = 'relay blocked' and at_ms between from_ms and until_ms) as blocked,
        -- A later try would have had no time to publish.
        (select max(at_ms) from gauges where name = 'relay tried' and at_ms <= until_ms - 1000) as tried_ms
    from held
),
waiting as (
    select event_id, at_ms, from_ms, moved, not moved and (blocked or coalesce(tried_ms > at_ms + 200, false)) as starved
    from attempts
    join judged on at_ms between from_ms + 1000 and until_ms - 2000
    where outcome = 'confirmed'
)
select
    event_id,
    at_ms,
    case when starved then 'no row was published for as long as the neighbour held its lock' end as problem,
    null as doubt
from waiting
union all
select null, from_ms, null, 'the relay published nothing while the neighbour held its lock, but was not seen to try'
    || ' for its own; have it poll more often, or give neighbour_relay a longer `for`'
from waiting
group by from_ms
having not bool_or(moved or starved)
union all
select null, null, null, 'the run was cut off before a row had waited for the neighbour''s lock'
where cut_off() and not exists (from waiting)
union all
select null, at_ms, case when value > 0 then 'the neighbour found its lock taken in ' || value::bigint || ' of its polls' end, null
from gauges
where name = 'neighbour refused'
