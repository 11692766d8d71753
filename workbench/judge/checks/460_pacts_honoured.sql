-- subject: service
-- needs: service.pacts
-- claim: What the service published is as its pacts say, and each interaction met a message
-- examines: results of pact interactions
select
    case when severity = 'violation' then message end as problem,
    case when severity = 'doubt' then message end as doubt
from pact_findings
where kind <> 'uncovered'
