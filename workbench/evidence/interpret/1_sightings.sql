-- What a system's steps mean for each event. Nothing that ran the system decided any of this.
delete from raw.sightings;
delete from raw.repeat_causes;

-- On a small run, planning is most of the cost. A constant needs none, and prunes what does not apply.
set variable settings = (select map(list(name), list(value)) from settings);
create or replace temp macro setting(wanted) as getvariable('settings')[wanted];

-- Every step. Only those of this run's load, and of ids that nobody knows, keep their `event_key`.
create temp table taken as
select
    position, at_us / 1000 as at_ms, server, link, step, address, detail, marks, lost, serial, amount,
    regexp_replace(client, '^new ', '') as part,
    coalesce(starts_with(event_id, setting('canary')), false) as is_of_the_canary,
    -- A store that outlives a run may hand out what an earlier run left in it.
    if(is_of_the_canary or regexp_full_match(event_id, 'input-[0-9a-f]{6}-(\d{12}|canary\d?)'), null, s.event_key) as event_key,
    -- In an outbox, the publish that matters is the relay's.
    if(setting('outbox.relays') is null, 'output' in marks, part in (select part from replicas where is_relay)) as is_output
from raw.steps s
join raw.shapes using (shape)
left join raw.links using (link)
left join raw.foreign_ids using (event_key);

create temp table expected as
select event_key, address, count(*) as times
from taken
where step = 'expect' and event_key is not null and not ('first_delivery' in marks and event_key in (
    -- If the first delivery never got through, the service cannot have done the work already.
    select event_key from taken where step = 'deliver' and not lost and event_key is not null
    qualify 'redelivered' in marks and row_number() over (partition by event_key, address order by position) > 1
))
group by all;

-- After a lost connection, the workbench's own reader gets copies again. Those are not the service's. But such a copy
-- looks like a later one whose first delivery was cut off, so it counts while a publish is unaccounted for.
create temp table outputs as
with
reads as (
    select
        event_key, address, position, step,
        'redelivered' not in marks or position = min(position) over (partition by event_key, address, step) as is_fresh,
        count(*) filter (step = 'publish') over (partition by event_key order by position) as published
    from taken
    where event_key is not null and (step = 'effect' or step = 'publish' and is_output and not lost)
),
counted as (
    select event_key, address, position
    from reads
    left join expected using (event_key, address)
    where step = 'effect'
    window effect as (partition by event_key, address)
    qualify is_fresh
        or count(*) filter (is_fresh) over effect + count(*) filter (not is_fresh) over (effect order by position)
            <= coalesce(times, max(published) filter (not is_fresh) over effect)
)
select *, row_number() over (partition by event_key, address order by position) as nth from counted;

-- With many effects, an input is done when it has had them all, and once more with each extra round of one of them.
-- Rows are read only at the end, so they do not say when that was.
create temp table egress as
with
rounds as (
    select event_key, address, position, nth, times, starts_with(address, 'row ') as is_a_row
    from expected
    left join outputs using (event_key, address)
    qualify count(distinct address) over (partition by event_key) = count(*) filter (nth = times) over (partition by event_key)
),
met as (
    select
        event_key,
        max(position) filter (not is_a_row) as position,
        max(position) as found_position,
        bool_and(starts_with(address, 'line ')) as is_only_said
    from rounds
    where nth = times
    group by event_key
),
let_go as (
    select
        event_key,
        coalesce(
            min(position) filter (step = 'ack' and 'dead' not in marks),
            max(position) filter (step = 'response' and link is null and 'ok' in marks)
        ) as position,
        bool_or(step = 'poison' or event_key in (select event_key from expected)) as needs_effects,
        bool_or(step = 'reject') as was_rejected
    from taken
    where event_key >= 0 and not lost
    group by event_key
)
select position from outputs where setting('service.effects') is null
union all
select coalesce(met.position, let_go.position, found_position)
from let_go
left join met using (event_key)
where setting('service.effects') is not null and (found_position is not null or not needs_effects and let_go.position is not null)
    -- A line may be logged before the work, and so also for an input that then fails.
    and not (is_only_said is true and let_go.position is null and was_rejected)
union all
select min(position) from rounds where nth > times and not is_a_row group by event_key, (nth - 1) // times;

-- A queue that gets copies in the ordinary way is no place to park an input. It is known by a copy of the canary, of
-- most inputs that were simply done, or of one before any fault. Under a fault, one may be both done and parked.
create temp table parkings as
with
lives as (
    select
        event_key,
        bool_or(position in (from egress)) and not bool_or('redelivered' in marks or step in ('reject', 'requeue', 'poison')) as is_simple,
        bool_or(step = 'publish') as was_published
    from taken
    where event_key is not null
    group by event_key
),
ordinary as (
    select address
    from taken
    left join lives using (event_key)
    where step = 'found' and 'dead' not in marks and (is_of_the_canary or is_simple)
    group by address
    having bool_or(is_of_the_canary) or 2 * count(distinct event_key) > (select count(*) from lives where is_simple)
        or min(position) < (select coalesce(min(start_position), 1e18) from faults)
)
select event_key, position, address
from (from taken where step = 'dead_letter' or step = 'ack' and 'dead' in marks and not lost or step = 'found' and 'resting' in marks)
join lives using (event_key)
where step = 'dead_letter' or 'dead' in marks or was_published and address not in (from ordinary);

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
            select event_key from taken where step = 'ack' and not lost and event_key is not null
        )) then 'destroyed'
    end as point,
    case
        when step = 'deliver' and 'redelivered' in marks then 'redelivery'
        when step = 'requeue' then 'requeue'
        else 'normal'
    end as route
from taken
where event_key is not null and point is not null and not lost
order by position;
