-- subject: pipeline
-- claim: The monitor's buffer stayed within its capacity
-- examines: buffered copies
-- failure: events were buffered beyond the capacity
-- applies: exists (from holds)
-- otherwise: nothing was buffered
with
-- An event that a drained monitor never released was dropped, not held.
kept as (from holds where released_position is not null or not drained_after('transport_stopped')),
levels as (
    select event_id, at_ms, step, sum(step) over (order by position nulls last rows unbounded preceding) as level
    from (
        select event_id, buffered_ms as at_ms, buffered_position as position, 1 as step from kept
        union all
        select event_id, released_ms, released_position, -1 from kept
    )
)
select
    event_id,
    at_ms,
    case
        when level > setting('monitor.capacity')::bigint
        then 'it made ' || level || ' in a buffer for ' || setting('monitor.capacity')
    end as problem
from levels
where step = 1
