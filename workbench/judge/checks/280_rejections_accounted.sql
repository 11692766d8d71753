-- subject: service
-- needs: drill = dead-letter
-- claim: Every message that the service rejected reached the dead-letter queue
-- examines: rejected messages
-- failure: rejected messages never reached the dead-letter queue
select
    event_id,
    at_ms,
    case when fate in ('lost', 'stuck') then 'it was rejected, and was never seen again' end as problem,
    -- A drain waits only for confirmed events, so this one may still have been on its way.
    case when fate = 'unresolved' then 'it was rejected and not seen again, but its publish was never confirmed' end as doubt
from (select event_key, min(at_ms) as at_ms from sightings where point = 'reject' and route = 'normal' group by all)
join fates using (event_key)
