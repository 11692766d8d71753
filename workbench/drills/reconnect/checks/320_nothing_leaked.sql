-- subject: service
-- needs: drill = reconnect
-- claim: After the outages, the service held no more connections, channels or consumers than before them
-- examines: kinds of resource
with counts as (
    select
        name,
        max(value) filter (at_ms < (select min(from_ms) from reconnect_outages))::bigint as before,
        arg_max(value, at_ms) filter (at_ms < (select max(until_ms) from reconnect_outages))::bigint as after
    from gauges
    where name like 'open %'
    group by name
)
select
    case when after > before then 'its ' || name || ' rose from ' || before || ' to ' || after end as problem,
    case
        when before is null then 'its ' || name || ' were not counted before an outage'
        when cut_off_by('running') then 'the run was cut off before its ' || name || ' were counted after the outages'
    end as doubt
from counts
