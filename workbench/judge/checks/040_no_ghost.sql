-- claim: No refused event was delivered
-- examines: events whose every attempt was refused
-- failure: refused events were delivered
-- applies: exists (from fate_rows where fate in ('refused', 'ghost'))
-- otherwise: no event was refused
select
    event_key,
    delivered_ms as at_ms,
    case when fate = 'ghost' then 'every attempt was refused, yet it was delivered' end as problem,
    case when fate = 'refused' and cut_off() and not drained_after('running')
        then 'the run was cut off while it could still have been delivered' end as doubt
from fate_rows
where fate in ('refused', 'ghost')
