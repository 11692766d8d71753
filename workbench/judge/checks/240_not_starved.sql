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
    from gauges
    join faults on kind = 'neighbour_relay' and at_ms between observed_start_ms and observed_end_ms
    where name = 'neighbour holds'
),
-- A relay that got out nothing in all that time was starved. One that is only slow was not.
judged as (
    select *, exists (from sightings where point = 'publish' and at_ms between from_ms + 1000 and until_ms - 200) as moved
    from held
)
select
    event_id,
    at_ms,
    case when not moved then 'no row was published for as long as the neighbour held its lock' end as problem
from attempts
join judged on at_ms between from_ms + 1000 and until_ms - 2000
where outcome = 'confirmed'
union all
select null, at_ms, case when value > 0 then 'the neighbour found its lock taken ' || value::bigint || ' times' end
from gauges
where name = 'neighbour refused'
