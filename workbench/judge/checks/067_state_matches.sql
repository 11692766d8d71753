-- subject: service
-- needs: service.state
-- claim: Each `state` query ended as it does in a clean run
-- examines: state queries
-- applies: exists (from states where matches is not null)
-- otherwise: it needs a `state` query, and a run in which every input was seen through
select case when not matches then '`' || query || '` gives ' || left(result, 200) || ', and ' || left(expected, 200) || ' in a clean run' end as problem
from states
where matches is not null
