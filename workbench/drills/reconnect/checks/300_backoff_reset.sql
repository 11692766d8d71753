-- subject: service
-- needs: drill = reconnect
-- claim: After a success, the back-off began again from its base
-- examines: waits between attempts
select at_ms, problem from reconnect_waits where outage > 1
