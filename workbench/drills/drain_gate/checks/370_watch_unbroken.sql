-- subject: service inspection
-- needs: gate.watch_ms
-- claim: The samples cover the whole quiet period, with no gap
-- examines: samples
select
    at_ms,
    case
        when not answered then 'a sample failed'
        when gap_ms > 2 * setting('gate.every_ms')::double + 2000 then 'there was no sample for ' || round(gap_ms)::bigint || ' ms'
        when gap_ms is null and covered_ms < setting('gate.watch_ms')::double
            then 'the samples cover only ' || round(covered_ms)::bigint || ' ms'
    end as doubt
from (
    select *, at_ms - lag(at_ms) over (order by sample) as gap_ms, max(at_ms) over () - min(at_ms) over () as covered_ms
    from gate_samples
    where queue is null
)
