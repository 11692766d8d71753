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
    case when settled_ms is null then 'the run ended before it returned or raised' end as doubt
from attempts
