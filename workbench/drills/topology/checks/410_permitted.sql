-- subject: inspection
-- needs: drill = topology
-- claim: The user's permissions allow each declaration
-- examines: declarations
-- applies: setting('topology.user') <> ''
-- otherwise: no user was named
select thing || ' ' || problem as problem from inspected where aspect = 'permissions'
