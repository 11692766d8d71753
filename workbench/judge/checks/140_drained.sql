-- claim: Each shutdown phase finished its pending work
-- examines: shutdown phases
-- failure: pieces of work outlasted their shutdown phase
select
    null::bigint as event_key,
    end_ms as at_ms,
    case when unfinished > 0 then phase || ' ended with ' || unfinished || ' still pending' end as problem,
    case
        when end_ms is null then phase || ' never ended'
        when outcome <> 'completed' and cut_off() then 'the run was cut off before ' || phase || ' had finished'
    end as doubt
from shutdown
union all
select null, null, null, 'the run was cut off, and ' || phase || ' never began'
from (select unnest(planned_phases) as phase from run)
where cut_off() and phase not in (select phase from shutdown)
union all
-- A real process would have exited by now.
select event_key, at_us / 1000, 'it left after its stage had been closed', null
from raw.sightings
where point = 'egress' and position >= (select start_position from shutdown where phase = 'evidence_finalizing')
