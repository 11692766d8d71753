-- claim: Every confirmed event left the pipeline
-- examines: confirmed events
-- failure: confirmed events never arrived
-- degrades: late events were dropped
select
    event_id,
    created_ms as at_ms,
    case
        when fate not in ('lost', 'dropped_late') then null
        when arrivals = 0 then 'the transport confirmed it and never delivered it'
        when order_inputs = 0 then 'it reached the pipeline, but never the order stage'
        else 'it entered the order stage and never left'
    end as problem,
    case when fate = 'dropped_late' then 'late, under the drop policy' end as excuse
from fates
where confirmed
