-- What a drill or an outbox showed, beside its checks. Each row states a fact.
with
overtaken as (
    select
        count(*) as events,
        count(*) filter (overtaker > event_key) as late,
        count(*) filter (overtaker > event_key and delivered_ms between from_ms and until_ms) as in_deploy,
        max(overtaker - event_key) >> 10 as furthest
    from (
        select *, max(event_key) over (partition by event_key % 1024 order by egress_position) as overtaker from departures
    ), (select min(observed_start_ms) as from_ms, max(observed_end_ms) as until_ms from faults)
    where setting('drill') = 'rolling-deploy'
),
waits as (
    select string_agg(round(gap_ms / 1000, 2) || ' s', ', ' order by dial) as said
    from (
        select dial, at_ms - coalesce(lag(at_ms) over (order by dial), from_ms) as gap_ms
        from dials, (select min(observed_start_ms) as from_ms, min(observed_end_ms + recovery_ms) as until_ms from faults)
        where setting('drill') = 'reconnect' and at_ms between from_ms and coalesce(until_ms, at_ms)
        order by dial
        limit 12
    )
)
select 'order: ' || late || ' of ' || events || ' events were overtaken by a later one, by up to ' || furthest
    || ' places; ' || in_deploy || ' of those during the deploy'
from overtaken where events > 0
union all
select 'the consumers'' prefetch was ' || string_agg(distinct if(prefetch = 0, 'unlimited', prefetch::text), ' and ')
from dials where setting('drill') = 'rolling-deploy' and prefetch is not null having count(*) > 0
union all
select 'the waits before the first attempts were ' || said from waits where said is not null
union all
select if(count(*) = 1, 'a login was', count(*) || ' logins were') || ' refused' from dials where outcome = 'login_refused' having count(*) > 0
union all
select 'the relay published none of ' || count(*) || ' committed rows; a filter or row-level security may hide them from it'
from fate_rows
where confirmed and setting('outbox.relays') is not null and not exists (from raw.sightings where point = 'publish')
having count(*) > 0
order by 1
