-- subject: service
-- needs: drill = reconnect
-- claim: In the first outage, the attempts were one chain with the stated base, cap and jitter
-- examines: waits between attempts
select at_ms, problem from reconnect_waits where outage = 1
