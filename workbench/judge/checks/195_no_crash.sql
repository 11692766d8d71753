-- subject: service
-- needs: contract.crashes
-- claim: No process exited unless a fault made it
-- examines: processes
-- failure: processes exited by themselves
-- degrades: processes exited, and were restarted
-- applies: exists (from replicas where not is_producer)
-- otherwise: no service is under test
select
    at_ms,
    what as problem,
    if(setting('contract.crashes') = 'after_faults', 'after ' || after_fault, null) as excuse
from replicas
left join crashes using (replica)
where not is_producer
