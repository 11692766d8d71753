-- subject: pipeline
-- claim: After a failed replay the monitor backed off, then succeeded
-- examines: failed replays
-- failure: failed replays were not followed by a back-off and a success
-- applies: exists (from faults where kind = 'replay_failure' and witnessed)
-- otherwise: no replay was made to fail
with tries as (
    select
        event_id, at_ms, point,
        lead(at_ms) over (order by position) - at_ms as wait_ms,
        coalesce(position > max(position) filter (point = 'release') over (partition by event_key), true) as last_word
    from sightings
    where route = 'replay_through_dedupe' and point in ('rejected', 'release')
)
select
    event_id,
    at_ms,
    case
        -- Times are rounded, so one millisecond short is on time.
        when wait_ms < setting('monitor.retry_after_ms')::double - 1
            then 'the next try came after ' || wait_ms || ' ms, not ' || setting('monitor.retry_after_ms')
        when last_word and not cut_off() then 'it was never replayed after its failure'
    end as problem,
    case when last_word then 'the run was cut off before its next try' end as doubt
from tries
where point = 'rejected'
