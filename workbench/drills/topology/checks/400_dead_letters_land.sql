-- subject: inspection
-- needs: drill = topology
-- claim: Each dead-letter exchange exists, and leads to a queue
-- examines: queues with a dead-letter exchange
-- applies: exists (from inspected where aspect = 'dead_letters')
-- otherwise: no queue has a dead-letter exchange
select thing || ' ' || problem as problem from inspected where aspect = 'dead_letters'
