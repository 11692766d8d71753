-- claim: Every confirmed event left the pipeline
-- examines: confirmed events
-- failure: confirmed events never arrived
-- degrades: events were dropped as late, or dead-lettered as poison
select
    event_id,
    created_ms as at_ms,
    case
        when fate not in ('lost', 'dropped_late', 'dead_lettered') then null
        when fate = 'dead_lettered' then 'it went to the dead-letter queue'
        when setting('subject') = 'service'
            then if(arrivals = 0, 'it left the queue, and the service never got it', 'the service took it, and no output came')
        when arrivals = 0 then 'the transport confirmed it and never delivered it'
        when order_inputs = 0 then 'it reached the pipeline, but never the order stage'
        else 'it entered the order stage and never left'
    end as problem,
    case
        when fate = 'dropped_late' then 'late, under the drop policy'
        when fate = 'dead_lettered' and poisoned then 'it was poison'
    end as excuse
from fates
where confirmed
