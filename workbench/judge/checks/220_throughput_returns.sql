-- subject: service
-- claim: After the last fault, throughput returned to its earlier level
-- examines: comparisons of before and after
-- applies: exists (from calm)
-- otherwise: it needs 3 s and 50 events of load before the first fault, and again after the last and recover_within
select
    from_ms as at_ms,
    case
        when not cut_off_by('running') and done_after / sent_after < 0.7 * (done_before / sent_before)
        then 'after the faults it did ' || done_after || ' of ' || sent_after || ' events; before them, '
            || done_before || ' of ' || sent_before
    end as problem,
    case when cut_off_by('running') then 'the run was cut off before the end of its load' end as doubt
from calm
