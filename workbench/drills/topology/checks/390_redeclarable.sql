-- subject: inspection
-- needs: drill = topology
-- claim: Declaring again what the broker has would not be refused
-- examines: exchanges and queues that the broker has
-- applies: exists (from inspected where aspect = 'redeclare')
-- otherwise: the broker has none of the declared exchanges and queues
select thing || ' would get PRECONDITION_FAILED: ' || problem as problem from inspected where aspect = 'redeclare'
