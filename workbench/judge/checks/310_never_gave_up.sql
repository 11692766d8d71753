-- subject: service
-- needs: drill = reconnect
-- claim: The service went on trying until it was back, or exited; it never stopped in silence
-- examines: outages
select
    from_ms as at_ms,
    case
        when back_ms is null and not exists (from replicas where ended_ms between from_ms and until_ms)
        then 'after ' || attempts || if(attempts = 1, ' attempt', ' attempts')
            || ' it made no more that succeeded, and its process stayed up'
    end as problem
from reconnect_outages
