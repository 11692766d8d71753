-- claim: No refused event was delivered
-- examines: events whose every attempt was refused
-- failure: refused events were delivered
-- applies: exists (from fates where fate in ('refused', 'ghost'))
-- otherwise: no event was refused
select
    event_key,
    delivered_ms as at_ms,
    case when fate = 'ghost' then 'every attempt was refused, yet it was delivered' end as problem
from fates
where fate in ('refused', 'ghost')
