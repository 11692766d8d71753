-- subject: pipeline
-- claim: The transport made no callback after stop() returned
-- examines: transport callbacks
-- failure: transport callbacks came after stop() had returned
select
    event_key,
    at_ms,
    case when point = 'after_stop' then 'it was delivered after stop() returned' end as problem,
    null::text as doubt
from sightings
where point in ('ingress', 'after_stop')
union all
select null, at_ms, case when after_stop then kind || ' (' || detail || ') came after stop() returned' end, null
from callbacks
union all
select null, null, null, case
    when not exists (from shutdown where phase = 'transport_stopping' and outcome = 'completed')
        then 'stop() did not return, so there was no barrier to watch'
    when cut_off() and not exists (from shutdown where phase = 'evidence_finalizing' and outcome = 'completed')
        then 'the run was cut off before the watch for late callbacks had ended'
end as unwatched
where unwatched is not null
