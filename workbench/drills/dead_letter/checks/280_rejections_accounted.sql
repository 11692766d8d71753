-- subject: service
-- needs: drill = dead-letter
-- claim: Every message that the service rejected reached the dead-letter queue
-- examines: rejected messages
-- failure: rejected messages never reached the dead-letter queue
select
    event_id,
    at_ms,
    case when fate = 'lost' or fate = 'stuck' and not cut_off() then 'it was rejected, and was never seen again' end as problem,
    case
        -- A drain waits only for confirmed events, so this one may still have been on its way.
        when fate = 'unresolved' then 'it was rejected and not seen again, but its publish was never confirmed'
        when fate = 'stuck' then 'it was on its way when the run was cut off'
    end as doubt
from (select event_key, min(at_ms) as at_ms from sightings where point = 'reject' and route = 'normal' group by all)
join fates using (event_key)
