-- claim: After each fault, the work that it held up moved on
-- examines: witnessed faults
-- failure: faults were not recovered from in time
-- applies: exists (from faults where witnessed)
-- otherwise: no fault was witnessed
select
    observed_end_ms as at_ms,
    case
        when recovery_ms is null and ended then fault_name(fault, kind, node_id) || ' was never recovered from'
        when recovery_ms > setting('contract.recover_within_ms')::double
            then 'recovery from ' || fault_name(fault, kind, node_id) || ' took ' || round(recovery_ms) || ' ms'
    end as problem,
    case when recovery_ms is null and not ended then 'the run was cut off before recovery' end as doubt
from faults, (select status = 'completed' as ended from run)
where witnessed
