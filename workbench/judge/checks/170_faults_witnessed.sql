-- subject: pipeline service imported
-- claim: Every fault really happened
-- examines: fault windows
-- applies: exists (from faults)
-- otherwise: the scenario has no faults
select
    requested_start_ms as at_ms,
    case when not witnessed then fault_name(fault, kind, node_id) || ' was not witnessed: ' || detail end as doubt
from faults
