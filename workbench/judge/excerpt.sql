-- What the processes said from just before the first finding or the fault that led to it. $1 is that finding's time.
with
moment as (
    select coalesce(
        (select min(at_ms) from crashes where after_fault is null),
        (select max(observed_start_ms) from faults where witnessed and observed_start_ms <= $1),
        (select min(observed_start_ms) from faults where witnessed),
        $1
    ) as from_ms
),
said as (
    select
        if((select count(distinct part) from replicas) > 1, part || ': ', '') || line as line,
        log_lines.rowid as number,
        at_ms >= from_ms - if(exists (from crashes where after_fault is null), 300, 0) as is_after
    from log_lines
    join replicas using (replica)
    cross join moment
    where at_ms < coalesce((select start_ms from shutdown where phase = 'service_stopping'), 'infinity'::double)
),
-- The end of a traceback says more than its middle.
shown as (
    from said
    where is_after
    qualify count(*) over () <= 15 or count(*) filter (regexp_matches(line, '^(\S+: )?\s')) over (order by number rows between current row and 2 following) < 3
)
select line
from ((from said where not is_after order by number desc limit 2) union all (from shown order by number limit 15))
order by number
