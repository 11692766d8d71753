-- The events that left the pipeline more than once, and how each got through.
with repeated as (
    select event_key from raw.sightings where point = 'egress' group by event_key having count(*) > 1
),
passages as (
    select
        event_id,
        count(*) filter (point = 'egress') as copies,
        count(*) filter (point = 'ingress') as arrivals,
        count(*) filter (point = 'order') as order_inputs,
        count(*) filter (route = 'resend') as resends,
        count(*) filter (point = 'order' and route = 'dedupe_bypass_throttled') as bypasses,
        min(at_ms) filter (point = 'egress') as first_ms,
        coalesce(
            max(at_ms) filter (point = 'order') - min(at_ms) filter (point = 'order'),
            max(at_ms) filter (point = 'egress') - first_ms
        ) as gap_ms
    from sightings
    semi join repeated using (event_key)
    group by event_id
)
select
    event_id,
    copies,
    first_ms,
    gap_ms,
    case
        when setting('subject') = 'service' then case
            when copies <= arrivals then 'its input was delivered again'
            when copies <= arrivals + resends then 'it was resent after a fault'
            else 'the service published it again, with no cause'
        end
        when copies > order_inputs then 'the order stage emitted it again'
        when order_inputs > arrivals then 'the monitor or dedupe emitted it again'
        when bypasses > 0 then 'a copy bypassed dedupe'
        when gap_ms > setting('dedupe.window_ms')::double then 'the repeat came after the dedupe window'
        else 'dedupe let the repeat through, inside its window'
    end as cause
from passages
order by first_ms, event_id
