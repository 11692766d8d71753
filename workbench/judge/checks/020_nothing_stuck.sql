-- claim: No confirmed event was still waiting when the run ended
-- examines: confirmed events
-- failure: confirmed events were still waiting when the run ended
select
    event_key,
    created_ms as at_ms,
    case when fate = 'stuck' and not cut_off() then 'it had not left when the subject failed to drain' end as problem,
    case when fate = 'stuck' and cut_off() then 'it was on its way when the run was cut off' end as doubt
from fates
where confirmed
