-- claim: Every confirmed event left the pipeline
-- examines: confirmed events
-- failure: confirmed events never arrived
-- degrades: events were not delivered
select
    event_key,
    created_ms as at_ms,
    case
        when fate not in ('lost', 'dropped_late', 'dead_lettered', 'destroyed') then null
        when fate = 'destroyed' then 'it was destroyed'
        when fate = 'dead_lettered' then if(poisoned, null, 'it was parked in ' || coalesce(queue, 'the dead-letter queue'))
        when poisoned then 'it was poison, and was dropped'
        when lacks is not null then 'it never caused `' || array_to_string(lacks, '` or `') || '`'
        when setting('outbox.relays') is not null and arrivals = 0 then 'its row was committed, and never delivered'
        when setting('subject') = 'service'
            then if(arrivals = 0, 'its publish returned, and it was never delivered', 'the service took it, and no output came')
        when arrivals = 0 then 'the transport confirmed it and never delivered it'
        when order_inputs = 0 then 'it reached the pipeline, but never the order stage'
        else 'it entered the order stage and never left'
    end as problem,
    case
        when fate = 'dropped_late' then 'late, under the drop policy'
        when fate = 'destroyed' then 'in the queue that the fault deleted'
        when fate = 'dead_lettered' then 'parked, and can be sent again'
        when poisoned and event_key in (select event_key from raw.steps join raw.shapes using (shape) where step = 'deliver' and 'no_dead_letters' in marks)
            then 'poison, in a queue that keeps no dead letters'
    end as excuse,
    case when fate = 'stuck' and cut_off() then 'it was on its way when the run was cut off' end as doubt
from fate_rows
left join raw.places using (event_key)
where confirmed
