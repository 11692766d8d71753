-- claim: Nothing left the pipeline that was never offered to it
-- examines: events at egress
-- failure: events left the pipeline that were never offered to it
-- applies: exists (from fate_rows where copies > 0) or not exists (from raw.shapes where step = 'probe')
-- otherwise: every input was set aside
select
    event_key,
    delivered_ms as at_ms,
    case when fate = 'phantom' then 'it was never offered' end as problem
from fate_rows
where copies > 0
