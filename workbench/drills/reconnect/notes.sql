-- applies: setting('drill') = 'reconnect'
select 'the waits before the first attempts were ' || string_agg(round(gap_ms / 1000, 2) || ' s', ', ' order by dial)
from (
    select dial, at_ms - coalesce(lag(at_ms) over (order by dial), from_ms) as gap_ms
    from reconnect_dials, (select min(observed_start_ms) as from_ms, min(observed_end_ms + recovery_ms) as until_ms from faults)
    where at_ms between from_ms and coalesce(until_ms, at_ms)
    order by dial
    limit 12
)
having count(*) > 0
