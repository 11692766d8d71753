-- subject: service
-- claim: Each publish of the producer returned or raised within its deadline
-- examines: publishes
-- failure: publishes neither returned nor raised in time
-- applies: setting('contract.publish_within_ms') is not null
-- otherwise: no producer is under test
select
    event_id,
    at_ms,
    case
        when settled_ms - at_ms > setting('contract.publish_within_ms')::double
        then 'it took at least ' || round(settled_ms - at_ms)::bigint || ' ms'
    end as problem,
    case
        -- Stopping the producer settles the call that it was in.
        when settled_ms is null or outcome = 'unknown' and cut_off()
            and settled_ms >= (select end_ms from shutdown where phase = 'ingress_stopping' and outcome <> 'completed')
        then 'the run ended before it returned or raised'
    end as doubt
from attempts
