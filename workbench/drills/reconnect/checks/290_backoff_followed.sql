-- subject: service
-- needs: drill = reconnect
-- claim: In the first outage, the attempts were one chain with the stated base, cap and jitter
-- examines: waits between attempts
select at_ms, problem, null as doubt from reconnect_waits where outage = 1
union all
-- An interrupt ends the outage early, so a service that came back may not have reached its cap.
select from_ms, null, 'the run was cut off before the second outage, so the first may not be whole'
from reconnect_outages
where outage = 1 and cut_off_by('running') and not exists (from reconnect_outages where outage > 1)
