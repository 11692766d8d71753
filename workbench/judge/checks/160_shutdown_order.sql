-- claim: Shutdown went through every phase in order, each within its deadline
-- examines: shutdown phases
-- failure: shutdown phases were missed, late or out of order
with planned as (
    select unnest(planned_phases) as phase, generate_subscripts(planned_phases, 1) as planned_step, status from run
)
select
    start_ms as at_ms,
    case
        when outcome in ('timed_out', 'failed') then detail
        when step is null and status = 'completed' then phase || ' never ran'
        when start_ms < lag(end_ms) over plan or step < lag(step) over plan
            then phase || ' began before ' || lag(phase) over plan || ' had ended'
    end as problem,
    case when end_ms is null then 'the run was cut off before the end of ' || phase end as doubt
from planned
left join shutdown using (phase)
window plan as (order by planned_step)
