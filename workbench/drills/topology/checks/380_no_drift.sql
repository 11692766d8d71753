-- subject: inspection
-- needs: drill = topology
-- claim: The broker has what is declared, as it is declared, and nothing else
-- examines: exchanges, queues, bindings and policies
select thing || ': ' || problem as problem from inspected where aspect = 'drift'
