-- subject: pipeline
-- claim: Everything buffered during an order outage was replayed through dedupe
-- examines: buffered copies
-- failure: buffered copies were not replayed through dedupe
-- applies: exists (from faults where kind = 'order_outage' and witnessed)
-- otherwise: no order outage was witnessed
select
    event_id,
    coalesce(released_ms, buffered_ms) as at_ms,
    case
        when release_route = 'dedupe_bypass_throttled' then 'its replay skipped dedupe'
        when never_left and not cut_off() then 'it was never replayed'
    end as problem,
    case when never_left then 'the run was cut off before its replay' end as doubt
from (
    -- A buffer may merge the copies of an event, so one release is enough for all that were there.
    select *, coalesce(max(released_position) over (partition by event_key) < buffered_position, true) as never_left
    from holds
)
where route in ('order_buffer_only', 'full_outage_buffer')
