-- applies: setting('drill') = 'rolling-deploy'
with overtaken as (
    select
        count(*) as events,
        count(*) filter (overtaker > event_key) as late,
        count(*) filter (overtaker > event_key and delivered_ms between from_ms and until_ms) as in_deploy,
        max(overtaker - event_key) >> 10 as furthest
    from (
        select *, max(event_key) over (partition by event_key % 1024 order by egress_position) as overtaker from departures
    ), (select min(observed_start_ms) as from_ms, max(observed_end_ms) as until_ms from faults)
)
select 'order: ' || late || ' of ' || events || ' events were overtaken by a later one, by up to ' || furthest
    || ' places; ' || in_deploy || ' of those during the deploy'
from overtaken where events > 0
union all
select 'the consumers'' prefetch was ' || string_agg(distinct if(prefetch = 0, 'unlimited', prefetch::text), ' and ')
from dials where prefetch is not null having count(*) > 0
order by 1
