-- claim: Every event left within ten minutes of its creation
-- examines: delivered events
-- failure: events took over ten minutes
select
    event_id,
    delivered_ms as at_ms,
    case when latency_ms > 600000 then 'it took ' || round(latency_ms / 1000) || ' s' end as problem
from fates
where copies > 0
