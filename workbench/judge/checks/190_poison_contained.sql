-- subject: service
-- claim: A poison message was set aside, and did not loop
-- examines: poison messages
-- failure: poison messages looped
-- applies: exists (from raw.sightings where point = 'poisoned')
-- otherwise: no poison message was sent
select
    event_id,
    created_ms as at_ms,
    case when arrivals > setting('contract.max_deliveries')::integer then 'it was delivered ' || arrivals || ' times' end
        as problem,
    case when fate in ('stuck', 'unresolved') and cut_off() then 'the run was cut off before it was set aside' end as doubt
from fates
where poisoned
