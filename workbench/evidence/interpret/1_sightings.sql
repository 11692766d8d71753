-- What a system's steps mean for each event. Nothing that ran the system decided any of this.
delete from raw.sightings;
delete from raw.repeat_causes;

-- A store that outlives a run may hand out what an earlier run left in it.
create temp table taken as
select
    * replace (regexp_replace(part, '^new ', '') as part),
    -- In an outbox, the publish that matters is the relay's.
    if(setting('outbox.relays') is null, 'output' in marks, part in (select part from replicas where is_relay)) as is_output
from steps
where event_key is not null and (event_key >= 0 or not starts_with(event_id, setting('canary'))
    and not (regexp_full_match(event_id, 'input-[0-9a-f]{6}-(\d{12}|canary\d?)')));

create temp table expected as
select event_key, address, count(*) as times from taken where step = 'expect' group by all;

create temp table outputs as
with
-- After a lost connection, the workbench's own reader gets copies again. Those are not the service's. But such a copy
-- looks like a later one whose first delivery was cut off, so it counts while a publish is unaccounted for.
reads as (
    select
        event_key,
        address,
        position,
        'redelivered' not in marks or position = min(position) over effect as is_fresh,
        max(position) filter ('redelivered' in marks) over effect as last_again
    from taken
    where step = 'effect'
    window effect as (partition by event_key, address)
),
read_again as (
    select position
    from reads
    left join expected using (event_key, address)
    where last_again is not null
    qualify not is_fresh
        and count(*) filter (is_fresh) over (partition by event_key, address)
            + count(*) filter (not is_fresh) over (partition by event_key, address order by position)
            > coalesce(times, (
                select count(*)
                from taken p
                where step = 'publish' and is_output and not lost and p.event_key = reads.event_key and p.position < last_again
            ))
)
select event_key, address, position, at_ms, row_number() over (partition by event_key, address order by position) as nth
from reads
join (select position, at_ms from taken where step = 'effect') using (position)
where position not in (from read_again);

-- With many effects, an input is done when it has had them all, and once more with each extra round of one of them.
-- Rows are read only at the end, so they do not say when that was.
create temp table egress as
with
met as (
    select
        event_key,
        bool_and(position is not null) as has_all,
        max(position) filter (not starts_with(address, 'row ')) as position
    from expected
    left join (select event_key, address, nth as times, position from outputs) using (event_key, address, times)
    group by event_key
),
let_go as (
    select event_key, coalesce(min(position) filter (step = 'ack'), max(position)) as position
    from taken
    where not lost and (step = 'ack' and 'dead' not in marks or step = 'response' and link is null and 'ok' in marks)
    group by event_key
)
select position from outputs where setting('service.effects') is null
union all
select coalesce(met.position, let_go.position)
from let_go
full join met using (event_key)
where setting('service.effects') is not null and coalesce(has_all, true)
    and (met.has_all or event_key not in (select event_key from taken where step = 'poison'))
union all
select min(outputs.position)
from outputs
join expected using (event_key, address)
join met using (event_key)
where has_all and nth > times and not starts_with(address, 'row ')
group by event_key, (nth - 1) // times;

-- A queue that also has a copy of an input that was simply done is no place to park one.
create temp table parkings as
with
done_at_once as (
    select event_key from taken group by event_key
    having bool_or(position in (from egress)) and not bool_or('redelivered' in marks or step in ('reject', 'requeue', 'poison'))
),
ordinary as (
    select address
    from steps
    where step = 'found' and 'dead' not in marks and (event_key in (from done_at_once) or starts_with(event_id, setting('canary')))
)
select event_key, position, address
from taken
where step = 'dead_letter'
    or step = 'ack' and 'dead' in marks and not lost
    or step = 'found' and 'resting' in marks and ('dead' in marks
        or address not in (from ordinary) and event_key in (select event_key from taken where step = 'publish'));

insert into raw.sightings by name
select
    position,
    event_key,
    round(at_ms * 1000) as at_us,
    case
        when position in (from egress) then 'egress'
        when position in (select position from parkings) then 'dead_letter'
        when step = 'deliver' and 'input' in marks then 'ingress'
        when step in ('ack', 'reject', 'requeue') and 'input' in marks then if(step = 'ack', 'ack', 'reject')
        when step in ('publish', 'confirm') and is_output then step
        when step = 'poison' then 'poisoned'
        -- One that the service had in hand, and then acknowledged, was the service's to finish.
        when step = 'destroy' and ('held' not in marks or event_key not in (
            select event_key from taken where step = 'ack' and not lost
        )) then 'destroyed'
    end as point,
    case
        when step = 'deliver' and 'redelivered' in marks then 'redelivery'
        when step = 'requeue' then 'requeue'
        else 'normal'
    end as route
from taken
where point is not null and not lost
order by position;
