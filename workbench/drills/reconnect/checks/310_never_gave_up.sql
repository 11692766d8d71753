-- subject: service
-- needs: drill = reconnect
-- claim: The service went on trying until it was back, or exited; it never stopped in silence
-- examines: outages
select
    from_ms as at_ms,
    case
        when is_silent and not cut_off_by('running')
        then 'after ' || attempts || if(attempts = 1, ' attempt', ' attempts')
            || ' it made no more that succeeded, and its process stayed up'
    end as problem,
    case when is_silent then 'the run was cut off before the service was back' end as doubt
from (
    select *, back_ms is null and not exists (from replicas where ended_ms between from_ms and until_ms) as is_silent
    from reconnect_outages
)
