-- claim: No confirmed event was still waiting, or held without an ack, when the run ended
-- examines: confirmed events
-- failure: confirmed events were still waiting or unacknowledged when the run ended
select
    event_key,
    created_ms as at_ms,
    case
        -- Poison that loops is not waited for, and has a check of its own.
        when cut_off() or poisoned and arrivals > setting('contract.max_deliveries')::integer then null
        when place = 'held' then 'it was delivered from ' || queue || ', and never acknowledged'
            || if(copies > 0, ', though it had its effect', '')
        when place = 'waiting' then 'it was still waiting in ' || queue
        when place = 'delayed' then 'it never got out of ' || queue
        when fate = 'stuck' then 'it had not left when the subject failed to drain'
    end as problem,
    case when (fate = 'stuck' or place = 'held') and cut_off() then 'it was on its way when the run was cut off' end as doubt
from fate_rows
left join raw.places using (event_key)
where confirmed
